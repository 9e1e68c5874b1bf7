"""The score of two long texts: each passage moves to its match, as a word does in short ones.

A passage that both texts have is worth 1. Any other finds its partner by their vectors, and the
word model reads the two only if those are near. The result is the mean, by the passages' lengths.
"""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from smd_jax.base import TextPairs
from smd_jax.batching.encoded import EncodedPairs, in_parts
from smd_jax.text import input_warnings, passages
from smd_jax.text.encoding import IF_CUT, TextReader
from smd_jax.text.passages import Span

Terms = Float[np.ndarray, "pairs terms outputs"]
Vectors = Float[np.ndarray, "passages size"]

NO_PARTNER = -1
_IN_DOUBT = 0.6  # From this cosine up, the word model reads two passages.
# Below it, the score is a line in the cosine. That lies a little under what the model would say,
# since the best of many passages is often alike by chance.
_SLOPE, _LEAST = 0.9, 0.15
_RUN = 4  # Words. A passage is also shared if it is made of such runs of the other text.
_COMPARED = 2048  # A passage is compared with so many, and with those that have its rare words.
_RARE = 8  # Passages.
_CHARACTERS_AT_ONCE, _FOR_A_PAIR = 4_000_000, 100


class Side(NamedTuple):
    """The passages of one text of a pair.

    Attributes:
        spans, masses: Where each lies, and its share of both texts.
        partners: The other text's passage that it moved to, or `NO_PARTNER`.
        shared: Whether the other text has it word for word.
        terms: The model's, for it and its partner.
    """

    spans: list[Span]
    masses: Float[np.ndarray, " passages"]
    partners: Int[np.ndarray, " passages"]
    shared: Bool[np.ndarray, " passages"]
    terms: Float[np.ndarray, "passages terms outputs"]

    @property
    def total(self) -> Float[np.ndarray, "terms outputs"]:
        """What it adds to the pair's terms."""
        return (self.masses[:, None, None] * self.terms).sum(axis=0)


class _Text(NamedTuple):
    """`ids` number its passages, so that equal ones have one number. `places` is the reverse."""

    spans: list[Span]
    ids: Int[np.ndarray, " passages"]
    sizes: Float[np.ndarray, " passages"]
    places: dict[int, list[int]]


def are_long(reader: TextReader, texts: Sequence[str]) -> Bool[np.ndarray, " texts"]:
    """Whether the model takes each of these by its passages."""
    found = np.zeros(len(texts), bool)
    if reader.reading.passages:
        for row in (row for row, text in enumerate(texts) if len(text) > passages.LONG // 4):
            passages.check_length(texts[row])
            found[row] = passages.is_long(texts[row])
    if reader.reading.passages == IF_CUT and len(rows := np.flatnonzero(found)):
        found[rows] = reader.uncut_tokens([texts[i] for i in rows.tolist()]).lengths > reader.room
    return found


def long_pairs(reader: TextReader, pairs: TextPairs) -> Bool[np.ndarray, " pairs"]:
    return np.logical_or(*are_long(reader, [x for pair in pairs for x in pair]).reshape(-1, 2).T)


def of_texts(
    reader: TextReader,
    pairs: TextPairs,
    of_short: Callable[[TextPairs], np.ndarray],
    of_long: Callable[[list[str], Int[np.ndarray, "pairs 2"]], np.ndarray],
) -> np.ndarray:
    """The results of the one or the other for each pair. The second takes indices into texts."""
    if not (long := long_pairs(reader, pairs)).any():
        return of_short(pairs)
    numbers: dict[str, int] = collections.defaultdict(lambda: len(numbers))
    chosen = np.array([[numbers[x] for x in pairs[i]] for i in np.flatnonzero(long).tolist()])
    reader.encode([reader.prepare(text[: passages.LONG]) for text in numbers])  # For its warnings.
    parts = [of_long(list(numbers), chosen)]
    if short := [pairs[i] for i in np.flatnonzero(~long).tolist()]:
        parts.append(of_short(short))
    return np.concatenate(parts)[np.argsort(np.argsort(~long, kind="stable"))]


@dataclasses.dataclass(frozen=True)
class PassageFlow:
    """Pairs are indices into some texts.

    Attributes:
        table, start: The model's word vectors, and its layer from a score to its first term.
        of_words: Gives the terms of short pairs.
        topic: Whether the second term is a score too, and no correction.
    """

    reader: TextReader
    table: Float[np.ndarray, "ids size"]
    start: tuple[Float[np.ndarray, "1 outputs"], Float[np.ndarray, " outputs"]]
    of_words: Callable[[EncodedPairs], Terms]
    topic: bool = False

    def terms(
        self,
        texts: Sequence[str],
        pairs: Int[np.ndarray, "pairs 2"],
        advance: Callable[[float], None] = lambda _: None,
    ) -> Terms:
        # A text that is in many pairs is read once for each part, so it counts once.
        (used, firsts), found = np.unique(pairs, return_index=True), list[np.ndarray]()
        new = np.bincount(firsts // 2, [len(texts[i]) for i in used.tolist()], len(pairs))
        for rows in in_parts(new + _FOR_A_PAIR, _CHARACTERS_AT_ONCE):
            found += (left.total + right.total for left, right in self.sides(texts, pairs[rows]))
            advance(len(rows))
        return np.array(found)

    def sides(
        self, texts: Sequence[str], pairs: Int[np.ndarray, "pairs 2"]
    ) -> list[tuple[Side, Side]]:
        numbers: dict[str, int] = collections.defaultdict(lambda: len(numbers))
        read = {i: self._read(texts[i], numbers) for i in np.unique(pairs).tolist()}
        both, forms = [(read[a], read[b]) for a, b in pairs.tolist()], list(numbers)
        found = [self._unmoved(*two, forms) for two in both]

        # Only the passages that have no equal are tokenised, and each of them once.
        free = [[np.flatnonzero(side.partners == NO_PARTNER) for side in two] for two in found]
        ids = [
            [x.ids[y] for x, y in zip(*two, strict=True)] for two in zip(both, free, strict=True)
        ]
        wanted = np.unique(np.concatenate([x for two in ids for x in two]))
        words, vectors = self._embedded([forms[i] for i in wanted.tolist()])
        doubts, waiting = [pairs[:0]], []
        for sides, places, own in zip(found, free, ids, strict=True):
            rows = [wanted.searchsorted(x) for x in own]
            for this, that in ((0, 1), (1, 0)) if all(map(len, rows)) else ():
                near, cosines = _nearest(rows[this], rows[that], vectors, words)
                side, moving = sides[this], places[this]
                side.partners[moving] = np.where(
                    cosines < _IN_DOUBT, NO_PARTNER, places[that][near]
                )
                unshared = ~side.shared[moving]
                side.terms[moving[unshared]] = self._plain(
                    _SLOPE * (cosines[unshared] - _LEAST).clip(0)
                )
                doubted = unshared & (cosines >= _IN_DOUBT)
                links = np.stack([rows[this], rows[that][near]], axis=1)[doubted]
                doubts.append(links[:, [this, that]])
                waiting.append((side, moving[doubted]))
        if sum(map(len, doubts)):
            judged = self.of_words(words.with_pairs(np.concatenate(doubts)))
            parts = np.split(judged, np.cumsum([len(x) for x in doubts[1:-1]], dtype=int))
            for (side, chosen), terms in zip(waiting, parts, strict=True):
                side.terms[chosen] = terms
        return found

    def _unmoved(self, left: _Text, right: _Text, forms: list[str]) -> tuple[Side, Side]:
        """The shared passages have their partners and their worth, and the others neither."""
        equal, total = (
            [_equal(left, right), _equal(right, left)],
            left.sizes.sum() + right.sizes.sum(),
        )
        parts = zip((left, right), equal, _shared((left, right), equal, forms), strict=True)
        first, second = (
            Side(text.spans, text.sizes / total, partners, shared, self._plain(shared))
            for text, partners, shared in parts
        )
        return first, second

    def _embedded(self, forms: list[str]) -> tuple[EncodedPairs, Vectors]:
        with input_warnings.gathered(silent=True):
            encoded = self.reader.encode(forms)
        words = EncodedPairs(encoded, np.zeros((0, 2), np.int64)).whole_words(self.table)
        assert words.vectors is not None
        sums = encoded.tokens.sums(words.vectors[:, : self.table.shape[1]])
        return words, sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)

    def _read(self, text: str, numbers: dict[str, int]) -> _Text:
        forms = {span: self.reader.prepare(text[slice(*span)]) for span in passages.cut(text)}
        forms = {span: form for span, form in forms.items() if form}
        ids = [numbers[form] for form in forms.values()]
        sizes = np.array([len(x) if x.isascii() else passages.size(x) for x in forms.values()])
        places: dict[int, list[int]] = {}
        for place, number in enumerate(ids):
            places.setdefault(number, []).append(place)
        return _Text(list(forms), np.array(ids, np.int64), sizes, places)

    def _plain(self, scores: Float[np.ndarray, " passages"]) -> Terms:
        """The terms of passages that the word model did not read."""
        terms = np.empty((len(scores), 2, len(self.start[1])))
        terms[:, 0] = scores[:, None] * self.start[0] + self.start[1]
        terms[:, 1] = scores[:, None] * self.topic
        return terms


def _equal(text: _Text, other: _Text) -> Int[np.ndarray, " passages"]:
    """Each passage's equal in the other text. Those that recur are paired in their order."""
    found = np.full(len(text.ids), NO_PARTNER)
    for number in text.places.keys() & other.places.keys():
        ours, theirs = text.places[number], other.places[number]
        found[ours] = theirs[: len(ours)] + theirs[-1:] * (len(ours) - len(theirs))
    return found


def _shared(
    two: Sequence[_Text], equal: Sequence[np.ndarray], forms: list[str]
) -> list[Bool[np.ndarray, " passages"]]:
    """Where a paragraph has moved, one passage may hold the ends of two of the other text."""
    found = [partners != NO_PARTNER for partners in equal]
    if not found[0].any():
        return found
    free = [np.flatnonzero(~x).tolist() for x in found]
    words = [[forms[x.ids[i]].split() for i in y] for x, y in zip(two, free, strict=True)]
    for side in 0, 1:
        known = set(_runs([word for passage in words[1 - side] for word in passage]))
        for place, passage in zip(free[side], words[side], strict=True):
            met = np.array([run in known for run in _runs(passage)])
            found[side][place] = len(met) > 0 and np.convolve(met, np.ones(_RUN)).all()
    return found


def _runs(words: list[str]) -> Iterator[tuple[str, ...]]:
    return zip(*(words[start:] for start in range(_RUN)), strict=False)


def _nearest(
    ours: np.ndarray, theirs: np.ndarray, vectors: Vectors, words: EncodedPairs
) -> tuple[Int[np.ndarray, " passages"], Float[np.ndarray, " passages"]]:
    """For each of our passages: the place of the nearest among theirs, and its cosine."""
    step = -(-len(theirs) // _COMPARED)
    own, sample = vectors[ours], vectors[theirs[::step]]
    blocks = (own[at : at + _COMPARED] for at in range(0, len(own), _COMPARED))
    choices = [step * np.concatenate([(x @ sample.T).argmax(axis=1) for x in blocks])]
    if step > 1:
        choices.append(_by_rare_words(words, ours, theirs))
    cosines = np.array([np.einsum("ij,ij->i", own, vectors[theirs[x]]) for x in choices])
    return np.choose(cosines.argmax(axis=0), choices), cosines.max(axis=0)


def _by_rare_words(
    words: EncodedPairs, ours: np.ndarray, theirs: np.ndarray
) -> Int[np.ndarray, " passages"]:
    """The passage that shares most pairs of neighbouring words, of those that few passages have."""
    from scipy.sparse import csr_array

    def pairs_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        texts = words.of_texts(rows).texts
        hashes = texts.words.astype(np.int64)
        return np.roll(hashes, 1) * 0x9E3779B1 + hashes, texts.tokens.offsets

    (asked, offsets), (held, other_offsets) = map(pairs_of, (ours, theirs))
    keys, columns = np.unique(np.append(asked, held), return_inverse=True)
    counts = np.bincount(columns[len(asked) :], minlength=len(keys))
    weights = (counts <= _RARE) / counts.clip(1)
    first, second = (
        csr_array((weights[x], x, y), (len(y) - 1, len(keys)))
        for x, y in zip(np.split(columns, [len(asked)]), (offsets, other_offsets), strict=True)
    )
    second.eliminate_zeros()
    return np.ravel((first @ second.T).argmax(axis=1))
