"""Reads partners off a matrix of word pairs, and puts words in order of how much they matter."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from smd_jax.explaining.alignment import Word

Matrix = Float[np.ndarray, "words other_words"]

# Every word's mass must go somewhere. Where it went is a partner only if the two are alike: a
# little if that word has no closer match, and otherwise much, and not far less than that match.
_LEAST_IF_CLOSEST, _LEAST_OTHERWISE, _LEAST_SHARE_OF_CLOSEST = 0.2, 0.5, 0.65
_TOP_WORDS = 3  # The words on each side that decide which way the pull is stronger.


def by_flow(moves: Matrix, cosines: Matrix) -> list[tuple[int | None, float | None]]:
    """For each word, where most of its mass went, if that is a partner, and their cosine."""
    if not moves.size:
        return [(None, None)] * len(moves)
    # A repeated word shares the mass evenly. The one whose neighbours match too is shown.
    around = np.pad(cosines, 1)
    rows, columns = (np.linspace(0, 1, size) for size in moves.shape)
    fit = around[:-2, :-2] + around[2:, 2:] - np.abs(rows[:, None] - columns) / 4
    chosen = np.argmax(moves * (1 + 1e-4 * fit), axis=1)
    met = cosines[np.arange(len(moves)), chosen]
    closest = cosines.max(axis=0)[chosen]
    otherwise = np.maximum(_LEAST_OTHERWISE, _LEAST_SHARE_OF_CLOSEST * closest)
    close = met >= np.where(met >= closest - 1e-6, _LEAST_IF_CLOSEST, otherwise)
    return [
        (int(partner) if found else None, float(cosine))
        for partner, found, cosine in zip(chosen, close, met, strict=True)
    ]


def by_contributions(contributions: Matrix) -> list[tuple[int | None, float | None]]:
    """Partners add more together than their row and column lead one to expect, and most so."""
    if not contributions.size:
        return [(None, None)] * len(contributions)
    together = contributions - contributions.mean(axis=0)
    together -= together.mean(axis=1, keepdims=True)
    there, back = together.argmax(axis=1), together.argmax(axis=0)
    return [
        (int(j) if back[j] == i and together[i, j] > 0 else None, None) for i, j in enumerate(there)
    ]


def rank(words: Sequence[Word], score_without: Callable[[float], float]) -> tuple[Word, ...]:
    """First the words that pull the stronger way, up or down, then the rest: each by its effect.

    So any first few matter together, where by size alone those that pull apart would cancel. For
    the same reason a word that raises the output stands for its partner too.
    `score_without` maps an effect to the score that is left, which may be near its limit one way.
    """
    by_size = sorted(words, key=lambda word: -abs(word.effect))
    up: list[Word] = []
    spoken_for = set()
    for word in by_size:
        if word.effect > 0 and (word.side, word.index) not in spoken_for:
            up.append(word)
            spoken_for.add((1 - word.side, word.partner))
    down = [word for word in by_size if word.effect < 0]

    def pull(side: list[Word]) -> float:
        return abs(score_without(sum(word.effect for word in side[:_TOP_WORDS])) - score_without(0))

    return tuple(dict.fromkeys(max(up, down, key=pull) + by_size))
