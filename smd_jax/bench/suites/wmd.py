"""Word Mover's Distance from raw text, beside gensim's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smd_jax.bench.comparison import Comparison, Contender, Work
from smd_jax.bench.materials import Materials, Texts, part_of, random_vectors, words_of
from smd_jax.settings import Settings
from smd_jax.text import load_vectors
from smd_jax.text.vectors import Vectors
from smd_jax.untrained import WordMoversDistance

_MOST_PAIRS = 1000


def comparisons(materials: Materials) -> Iterator[Comparison]:
    options, name = materials.options, Path(materials.dataset.name).name
    if not materials.has_module("ot", "POT", "Run `pip install pot`."):
        return
    pairs = materials.test_texts[: options.max_pairs or _MOST_PAIRS]
    # gensim drops unknown words and we do not, so every word gets a vector.
    vectors = random_vectors(pairs, options.width)
    if options.vectors:
        vectors = _filled_from(load_vectors(options.vectors), pairs)
    scorer = WordMoversDistance(materials.saved(vectors))
    contenders = [Contender("smd-jax", lambda: [scorer.score(pairs)], role="ours")]
    if options.peers and materials.has_module("gensim", "gensim", "Run `pip install gensim`."):
        contenders.append(_gensim(vectors, pairs))
    work = Work(
        op="wmd",
        title=f"Word Mover's Distance, {len(pairs):,} pairs of {name}",
        pairs=len(pairs),
        width=vectors.size,
        remark=f"{part_of(name, len(pairs), len(materials.test_texts))}, on {vectors.name}",
    )
    yield Comparison(work, contenders, calls=5)


def _filled_from(given: Vectors, pairs: Texts) -> Vectors:
    random = random_vectors(pairs, given.size)
    table, known = given.word_vectors(_words(random))
    return Vectors(given.name, random.tokenizer, np.where(known[:, None], table, random.table))


def _words(vectors: Vectors) -> list[str]:
    return [vectors.tokenizer.spell(token).lstrip() for token in range(len(vectors.table))]


def _gensim(vectors: Vectors, pairs: Texts) -> Contender:
    from gensim.models import KeyedVectors

    keyed, most = KeyedVectors(vectors.size), Settings().max_tokens
    keyed.add_vectors(_words(vectors), vectors.table)
    keyed.unit_normalize_all()  # Once, in place of once for each word of each pair.

    def score(left: list[str], right: list[str]) -> float:
        return 1 - keyed.wmdistance(left, right, norm=False) / 2 if left and right else 0

    def run() -> list[np.ndarray]:
        return [np.array([score(words_of(a)[:most], words_of(b)[:most]) for a, b in pairs])]

    return Contender("gensim", run)
