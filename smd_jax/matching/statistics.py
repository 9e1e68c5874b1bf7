"""What a list shows: which spellings are rare, what is boilerplate, and whether it is prose."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from smd_jax.matching import boilerplate, work
from smd_jax.matching.keywords import Keywords
from smd_jax.matching.spelling import Spellings, pieces
from smd_jax.matching.work import Held
from smd_jax.models.policy import Policy, Weights
from smd_jax.text.postings import Postings, tally
from smd_jax.text.vocabulary import split

_SAMPLE = 2000
_LARGE = 400_000  # Texts. To know which of more have each spelling takes gigabytes.


class _Once:
    """A value that is made when it is first asked for. It does not travel with its maker."""

    def __init__(self, make: Callable[[], Spellings]) -> None:
        self.get = functools.cache(make)

    def __reduce__(self) -> tuple[Any, ...]:
        return Spellings, ()


class Statistics(NamedTuple):
    """Of a list's `size` different texts. `prose` runs from 0 for records to 1."""

    spelt: Spellings | _Once = Spellings()
    runs: Postings = Postings()
    prose: float = 1.0
    keywords: Keywords = Keywords([].__getitem__, 0)
    size: int = 0

    @property
    def spellings(self) -> Spellings:
        return self.spelt.get() if isinstance(self.spelt, _Once) else self.spelt

    def changed(
        self, texts: Sequence[str], kept: Bool[np.ndarray, " earlier"], policy: Policy
    ) -> "Statistics":
        """Those of `texts`, which are the `kept` earlier ones and then any new ones."""
        spelt, runs, first = self.spellings.postings, self.runs, int(kept.sum())
        if first < len(kept):
            spelt, runs = spelt.only(kept), runs.only(kept)
        if new := texts[first:]:
            runs = runs.added(functools.partial(boilerplate.runs, policy=policy), new, first)
            spelt = spelt.added(pieces, new, first)
        keywords = Keywords(texts.__getitem__, len(texts))
        spellings = Spellings.of(spelt, len(texts), policy)
        return Statistics(spellings, runs, _prose(texts, policy), keywords, len(texts))

    @classmethod
    def counted(cls, texts: Held, policy: Policy) -> "Statistics":
        """Summed over blocks, for one job. They take less time and room, but cannot change."""
        plain = dataclasses.replace(policy, vocabulary=None, least_cosine=None)
        runs = functools.partial(tally, functools.partial(boilerplate.runs, policy=plain))
        common = Postings.summed(work.by_blocks(runs, texts, light=True), policy.run_texts)
        keywords = Keywords(functools.partial(work.taken, texts), len(texts))
        if work.of(texts) is not work.HERE and keywords.say:
            keywords.counted()
        spelt = _Once(functools.partial(_spellings, texts, policy))
        return cls(spelt, common, _prose(texts, policy), keywords, len(texts))

    def weights(self, policy: Policy) -> Weights:
        """A short list shows too little to go by."""
        say = float(np.interp(self.size, policy.list_sizes, [0, 1]))
        kinds = zip(Weights(), policy.in_prose, policy.in_records, strict=True)
        mixed = ((x, self.prose * y + (1 - self.prose) * z) for x, y, z in kinds)
        found, wordy = [(1 - say) * alone + say * x for alone, x in mixed], self.keywords.say
        both = zip(found, policy.in_wordy, strict=True)
        return Weights(*((1 - wordy) * x + wordy * y for x, y in both))


def _spellings(texts: Held, policy: Policy) -> Spellings:
    if work.of(texts) is work.HERE and len(texts) <= _LARGE:
        return Spellings.of(Postings().added(pieces, texts, 0), len(texts), policy)
    tallies = work.by_blocks(functools.partial(tally, pieces), texts, light=True)
    return Spellings(Postings.summed(tallies), size=len(texts))


def _prose(texts: Sequence[str], policy: Policy) -> float:
    if (vocabulary := policy.vocabulary) is None:
        return 1.0
    some = [" ".join(text.lower().split()) for text in texts[:: len(texts) // _SAMPLE + 1]]
    found = split(some, vocabulary.words_of)
    words, numbers = (
        np.array([test(word[-1]) for word in found.words], bool)[found.tokens.ids]
        for test in (str.isalnum, str.isdecimal)
    )
    values = np.where(numbers, -2, vocabulary.commonest(policy.common_words, found))
    return float(np.interp(values @ words / max(words.sum(), 1), policy.wordiness, [0, 1]))
