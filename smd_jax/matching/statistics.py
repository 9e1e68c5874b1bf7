"""What a list shows: which spellings are rare, what is boilerplate, and whether it is prose."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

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


class Statistics(NamedTuple):
    """Of a list's different texts. `prose` runs from 0 for records to 1."""

    spellings: Spellings = Spellings()
    runs: Postings = Postings()
    prose: float = 1.0
    keywords: Keywords = Keywords([].__getitem__, 0)

    @property
    def size(self) -> int:
        return self.spellings.size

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
        return Statistics(spellings, runs, _prose(texts, policy), keywords)

    @classmethod
    def counted(cls, texts: Held, policy: Policy) -> "Statistics":
        """Summed over blocks, with only the counts. That takes little room, but cannot change."""
        runs = functools.partial(tally, functools.partial(boilerplate.runs, policy=policy))
        common = Postings.summed(work.by_blocks(runs, texts), policy.run_texts)
        spelt = Postings.summed(work.by_blocks(functools.partial(tally, pieces), texts))
        keywords = Keywords(functools.partial(work.taken, texts), len(texts))
        if work.of(texts) is not work.HERE and keywords.say:
            keywords.counted()
        return cls(Spellings.of(spelt, len(texts), policy), common, _prose(texts, policy), keywords)

    def weights(self, policy: Policy) -> Weights:
        """A short list shows too little to go by."""
        say = float(np.interp(self.size, policy.list_sizes, [0, 1]))
        kinds = zip(Weights(), policy.in_prose, policy.in_records, strict=True)
        mixed = ((x, self.prose * y + (1 - self.prose) * z) for x, y, z in kinds)
        found, wordy = [(1 - say) * alone + say * x for alone, x in mixed], self.keywords.say
        both = zip(found, policy.in_wordy, strict=True)
        return Weights(*((1 - wordy) * x + wordy * y for x, y in both))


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
