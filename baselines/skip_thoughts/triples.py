"""The training examples, three sentences in a row, kept on disk and read in a shuffled order."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Int

from baselines.corpus.corpus import Corpus
from baselines.corpus.counts import WordCounts
from baselines.tokens import sentence_words, sentences
from smd_jax.base import InputError

PADDING, END, UNKNOWN = range(3)
SPECIAL_WORDS = ("<pad>", "<eos>", "UNK")
_ID = np.dtype(np.int32)
_SHORTEST_SENTENCE = 4  # Anything shorter is mostly a heading or a list item.


@dataclasses.dataclass(frozen=True)
class Triples:
    """`file` has `length` ids for each sentence, and a row of padding after each document."""

    file: Path
    length: int
    words: list[str]
    counts: Int[np.ndarray, " words"]
    total: int

    def batches(self, size: int, seed: int) -> Generator[Int[np.ndarray, "3 length size"]]:
        """Endless batches, which use every triple once before any twice."""
        with self.file.open("rb", buffering=0) as file:
            stream = self._shuffled(file, seed)
            while True:
                yield np.stack(list(itertools.islice(stream, size)), axis=-1)

    def _shuffled(self, file: IO[bytes], seed: int) -> Iterator[Int[np.ndarray, "3 length"]]:
        row_bytes = self.length * _ID.itemsize
        starts = self.file.stat().st_size // row_bytes - 2
        random = np.random.default_rng(seed)
        while True:
            # A stride coprime to the count visits every row, with no list of rows to shuffle.
            first, stride = (int(n) for n in random.integers(starts, size=2))
            if math.gcd(stride, starts) > 1:
                continue
            for step in range(starts):
                file.seek((first + step * stride) % starts * row_bytes)
                triple = np.frombuffer(file.read(3 * row_bytes), _ID).reshape(3, -1)
                if triple[:, 0].all():
                    yield triple


def write_triples(corpus: Corpus, folder: Path, *, vocabulary: int, length: int) -> Triples:
    """Keeps the `vocabulary` commonest words, and the first `length` words of each sentence."""
    counter, text = WordCounts(), folder / "sentences.txt"
    with text.open("w", encoding="utf-8") as out:
        for lines, counts in corpus.map(_split, "Finding sentences"):
            out.write(lines)
            counter.add(counts)
    known = [word for word in counter.commonest(vocabulary) if word not in SPECIAL_WORDS]
    words = [*SPECIAL_WORDS, *known]
    index = {word: i for i, word in enumerate(known, len(SPECIAL_WORDS))}
    file, frequencies, total, run = folder / "ids", np.zeros(len(words), np.int64), 0, 0
    with text.open(encoding="utf-8") as source, file.open("wb") as ids:
        while chunk := list(itertools.islice(source, 10_000)):
            rows = _rows(chunk, index, length)
            ids.write(rows.tobytes())
            frequencies += np.bincount(rows[rows > 0], minlength=len(words))
            for first_id in rows[:, 0].tolist():
                run = run + 1 if first_id else 0
                total += run >= 3
    text.unlink()
    if not total:
        raise InputError(
            f"{corpus.name} has no three sentences in a row, from which skip-thoughts learn. "
            "An empty line ends a document, so leave none between the sentences of one."
        )
    return Triples(file, length, words, frequencies, total)


def _split(paragraphs: list[str]) -> tuple[str, Counter[str]]:
    lines = []
    for paragraph in paragraphs:
        if not paragraph:
            lines.append("\n")
        for sentence in sentences(paragraph):
            if len(words := sentence_words(sentence)) >= _SHORTEST_SENTENCE:
                lines.append(" ".join(words).lower() + "\n")
    text = "".join(lines)
    return text, Counter(text.split())


def _rows(lines: list[str], index: Mapping[str, int], length: int) -> Int[np.ndarray, "n length"]:
    rows = np.zeros((len(lines), length), _ID)
    for row, line in zip(rows, lines, strict=True):
        if words := line.split()[:length]:
            ids = [*(index.get(word, UNKNOWN) for word in words), END][:length]
            row[: len(ids)] = ids
    return rows
