"""Word Mover's Distance from raw text, beside gensim's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from smd_jax.api.untrained import WordMoversDistance
from smd_jax.base import TextPairs
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.workloads import Workloads, part_of, random_vectors, words_of
from smd_jax.models.settings import Settings
from smd_jax.text import load_vectors
from smd_jax.text.vectors import Vectors

_MOST_PAIRS = 1000


def contests(workloads: Workloads) -> Iterator[Contest]:
    options, name = workloads.options, Path(workloads.dataset.name).name
    if not workloads.has_module("ot", "POT", "Run `pip install pot`."):
        return
    pairs = workloads.test_texts[: options.max_pairs or _MOST_PAIRS]
    # gensim drops unknown words and we do not, so every word gets a vector.
    vectors = random_vectors(pairs, options.width)
    if options.vectors:
        vectors = _filled_from(load_vectors(options.vectors), pairs)
    scorer = WordMoversDistance(workloads.saved(vectors))
    contenders = [Contender("smd-jax", lambda: [scorer.score(pairs)], role="ours")]
    advice = "Up to Python 3.13, `pip install gensim` adds it."
    if options.peers and workloads.has_module("gensim", "gensim", advice):
        contenders.append(_gensim(vectors, pairs))
    work = Work(
        op="wmd",
        title=f"Word Mover's Distance, {len(pairs):,} pairs of {name}",
        pairs=len(pairs),
        width=vectors.size,
        remark=f"{part_of(name, len(pairs), len(workloads.test_texts))}, on {vectors.name}",
    )
    yield Contest(work, contenders, calls=5)


def _filled_from(given: Vectors, pairs: TextPairs) -> Vectors:
    random = random_vectors(pairs, given.size)
    table, known = given.word_vectors(_words(random))
    return Vectors(given.name, random.tokenizer, np.where(known[:, None], table, random.table))


def _words(vectors: Vectors) -> list[str]:
    return [vectors.tokenizer.spell(token).lstrip() for token in range(len(vectors.table))]


def _gensim(vectors: Vectors, pairs: TextPairs) -> Contender:
    from gensim.models import KeyedVectors

    keyed, most = KeyedVectors(vectors.size), Settings().max_tokens
    keyed.add_vectors(_words(vectors), vectors.table)
    keyed.unit_normalize_all()  # Once, in place of once for each word of each pair.

    def score(left: list[str], right: list[str]) -> float:
        return 1 - keyed.wmdistance(left, right, norm=False) / 2 if left and right else 0

    def run() -> list[np.ndarray]:
        return [np.array([score(words_of(a)[:most], words_of(b)[:most]) for a, b in pairs])]

    return Contender("gensim", run)
