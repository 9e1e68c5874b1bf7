"""Inverse document frequencies, counted in a corpus or estimated from word frequencies."""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from jaxtyping import Float

from baselines.corpus.corpus import Corpus
from baselines.corpus.counts import WordCounts
from baselines.tokens import baseline_words
from smd_jax.base import InputError, StrPath
from smd_jax.base.imports import require
from smd_jax.storage import folders

_WORDFREQ_DOCUMENTS = 1_000_000
_WORDS_IN_A_PARAGRAPH = 50


@dataclasses.dataclass(frozen=True, eq=False)
class Idf:
    """`frequencies` gives the number of the `documents` in which each word occurs."""

    KIND = "idf"

    name: str
    documents: int
    frequencies: Mapping[str, int]

    def weights(self, words: Sequence[str]) -> Float[np.ndarray, " words"]:
        """log((documents + 1) / (frequency + 1)), so that an unseen word weighs the most."""
        frequencies = np.array([self.frequencies.get(word, 0) for word in words], float)
        return np.log((self.documents + 1) / (frequencies + 1))

    @classmethod
    def count(cls, corpus: Corpus) -> Self:
        """One paragraph is one document."""
        counter, documents = WordCounts(), 0
        for paragraphs, counts in corpus.map(_document_frequencies, "Counting for idf"):
            documents += paragraphs
            counter.add(counts)
        if documents < 2:
            raise InputError(f"{corpus.name} has under two paragraphs. Give a paragraph a line.")
        return cls(f"idf of {corpus.description}", documents, counter.commonest())

    @classmethod
    def from_wordfreq(cls) -> Self:
        """The counts expected if paragraphs drew their words at random from general English."""
        english = require("wordfreq", "The built-in idf").get_frequency_dict("en")
        frequencies = {
            word: round(_WORDFREQ_DOCUMENTS * -math.expm1(-_WORDS_IN_A_PARAGRAPH * share))
            for word, share in english.items()
        }
        return cls("stand-in idf from wordfreq", _WORDFREQ_DOCUMENTS, frequencies)

    def save(self, path: StrPath) -> None:
        fields = {"name": self.name, "documents": self.documents}
        with folders.write_folder(path, self.KIND, 1, fields) as draft:
            folders.write_json(draft / "frequencies.json", self.frequencies)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        with folders.loading(path, cls.KIND, 1) as manifest:
            frequencies = dict(folders.read_json(Path(path) / "frequencies.json"))
            return cls(manifest["name"], int(manifest["documents"]), frequencies)


def _document_frequencies(paragraphs: list[str]) -> tuple[int, Counter[str]]:
    counts: Counter[str] = Counter()
    for paragraph in paragraphs:
        counts.update(dict.fromkeys(baseline_words(paragraph)).keys())
    return sum(map(bool, paragraphs)), counts
