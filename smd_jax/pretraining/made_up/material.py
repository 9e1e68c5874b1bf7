"""The open names and texts from which lists are made up."""

import collections
import dataclasses
import random
from collections.abc import Collection
from pathlib import Path

from smd_jax.matching.scorer import ListScorer
from smd_jax.pretraining.corpus import WIKIPEDIA, read_corpus
from smd_jax.pretraining.forming import Former
from smd_jax.pretraining.known import KnownPairs
from smd_jax.pretraining.lexicon import Lexicon
from smd_jax.pretraining.names import NamePairs, read_names
from smd_jax.pretraining.paraphrases import STYLES, Group, read_groups, texts_of

_EDITED = 8000  # The texts of each source from which near misses are made.


@dataclasses.dataclass(frozen=True)
class Material:
    """Everything here draws from `rng`.

    Attributes:
        given, surnames: The commonest first.
        names: The names of each kind, in order.
        sentences: Texts that are all different.
        products: The titles of each product, beside those of similar ones.
        paraphrases: Ways to say one thing, with their near misses.
        vary, known: They edit names, and any texts.
    """

    rng: random.Random
    given: list[str]
    surnames: list[str]
    names: dict[str, list[str]]
    sentences: dict[str, list[str]]
    products: list[list[str]]
    paraphrases: list[list[Group]]
    vary: NamePairs
    known: KnownPairs


def read_material(data: Path, wordnet: Path, excluded: Collection[str]) -> Material:
    corpus, groups = read_corpus(data, excluded), read_names(data, excluded)["train"]
    lexicon, embed = Lexicon(wordnet, corpus.counts), ListScorer.of(None).embed
    former = Former({name: texts[:_EDITED] for name, texts in corpus.train.items()}, lexicon, embed)
    sentences = {
        source: [text for _, text in corpus.train[source]]
        for source in (
            WIKIPEDIA,
            "wordnet-glosses",
            "wordnet-examples",
            "stack-overflow-titles",
            "simple-questions",
        )
    }
    products = collections.defaultdict(list)
    for group, title in corpus.train["product-titles"]:
        products[group].append(title)
    vary = NamePairs(groups, sentences[WIKIPEDIA], lexicon, embed, former.rng)
    given, surnames = ([x[0] for x in groups[name]] for name in ("us-given-names", "us-surnames"))
    written = [read_groups(style, excluded)["train"] for style in STYLES]
    known, titles = KnownPairs(former, lexicon, texts_of(*written)), sorted(products.values())
    return Material(
        former.rng, given, surnames, vary.lists(), sentences, titles, written, vary, known
    )
