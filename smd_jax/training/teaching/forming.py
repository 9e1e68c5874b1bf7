"""Forms new pairs from a user's texts: neighbours, recombinations and small edits."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence

from smd_jax.data.overlap import text_key
from smd_jax.inference.neighbours import nearest
from smd_jax.models.encoders.head import unit
from smd_jax.models.encoders.static import builtin_embedder
from smd_jax.training.teaching.edits import Editor

Pair = tuple[str, str]

_NEIGHBOURS, _MOST_TEXTS = 12, 200_000
_TRIES = 1000  # This many repeats in a row mean that a few texts have given all that they can.


def allowed(pairs: Iterable[Pair], held_out: Collection[str]) -> list[Pair]:
    """The pairs with no blank text, and none whose `text_key` is `held_out`."""
    return [pair for pair in pairs if all(x.strip() and text_key(x) not in held_out for x in pair)]


def form_pairs(
    pairs: Sequence[Pair], texts: Iterable[str], held_out: Collection[str]
) -> Iterator[Pair]:
    """Yields different pairs, none of them among `pairs`, for as long as new ones come.

    The order is fixed, so a larger budget starts with the pairs of a smaller one. No text that is
    `held_out` is used or yielded.
    """
    every = dict.fromkeys([*(text for pair in pairs for text in pair), *texts])
    usable = [text for text, _ in allowed(((text, text) for text in every), held_out)]
    if not usable:
        return
    former = _Former(allowed(pairs, held_out), usable)
    seen, misses = {frozenset(pair) for pair in pairs}, 0
    while misses < _TRIES:
        pair, misses = former.draw(), misses + 1
        if pair[0] != pair[1] and frozenset(pair) not in seen and allowed([pair], held_out):
            seen.add(frozenset(pair))
            misses = 0
            yield pair


class _Former:
    def __init__(self, pairs: list[Pair], texts: list[str]) -> None:
        self._rng = random.Random(0)
        self._pairs, self._texts = pairs, self._rng.sample(texts, min(len(texts), _MOST_TEXTS))
        self._editor = Editor(self._texts, self._rng)
        vectors = unit(builtin_embedder()(self._texts))
        self._near = nearest(vectors, vectors, min(_NEIGHBOURS + 1, len(vectors)))[1]
        # Given pairs show best what the user's pairs are like, so they count for more than a text.
        loose_texts = max(len(texts) - 2 * len(pairs), 0)
        self._share_of_given = 4 * len(pairs) / (4 * len(pairs) + loose_texts + 1)
        self._kinds = {
            self._neighbours: 2.5,
            self._strangers: 0.2,
            self._edited_pair: 3,
            self._reworded_pair: 1.5,
            self._edited_copy: 1.3,
            self._recombined: 1.5,
        }

    def draw(self) -> Pair:
        [kind] = self._rng.choices(list(self._kinds), list(self._kinds.values()))
        return self._shuffled(kind())

    def _neighbours(self) -> Pair:
        row = self._rng.randrange(len(self._texts))
        rank = min(1 + int(self._rng.expovariate(0.3)), self._near.shape[1] - 1)
        return self._texts[row], self._texts[self._near[row, rank]]

    def _strangers(self) -> Pair:
        return self._rng.choice(self._texts), self._rng.choice(self._texts)

    def _related(self) -> Pair:
        given = self._rng.random() < 0.85 * self._share_of_given
        return self._rng.choice(self._pairs) if given else self._neighbours()

    def _edited_pair(self) -> Pair:
        left, right = self._related()
        edit_left, edit_right = self._rng.choice([(True, False), (False, True), (True, True)])
        left = self._editor.edit(left, 2) if edit_left else left
        return left, self._editor.edit(right, 2) if edit_right else right

    def _reworded_pair(self) -> Pair:
        return self._editor.reword_both(*self._related())

    def _edited_copy(self) -> Pair:
        text = self._rng.choice(self._texts)
        left = self._editor.edit(text, 2) if self._rng.random() < 0.5 else text
        return left, self._editor.edit(text, 4)

    def _recombined(self) -> Pair:
        left, right = self._shuffled(self._related())
        return self._rng.choice([left, right]), self._editor.splice(left, right)

    def _shuffled(self, pair: Pair) -> Pair:
        return pair if self._rng.random() < 0.5 else (pair[1], pair[0])
