"""Which conflicts keep a pair apart: all at a model's own threshold, and fewer below it."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from smd_jax.conflicts import kinds, verdicts
from smd_jax.conflicts.accounting import Account, account
from smd_jax.conflicts.items import read
from smd_jax.conflicts.kinds import NUMBER, Conflict
from smd_jax.conflicts.records import fields_of
from smd_jax.matching.scorer import ListScorer, Scores
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text import numbers
from smd_jax.text.passages import LONG
from smd_jax.text.postings import IndexPairs, distinct
from smd_jax.text.vocabulary import without_accents

_SLIPS = 0.02  # The share of a long copy by which its length may differ.
_LETTER = re.compile(r"[^\W\d]")
_OF_NEAR_MISSES = NUMBER, kinds.UNIT, kinds.SYMBOL, kinds.NEGATION, kinds.OPPOSITE, kinds.ORDER
_WORD = re.compile(r"\b[^\W\d_]+")
_FORMAT = re.compile(r"[^ -/:-~]|\w\. ")  # A digit, an accent or an abbreviation.


class Guard:
    """Pairs are indices into `texts`. With `remember`, no pair is accounted for twice.

    Attributes:
        apart: The score and the conflicts of each pair that it has kept apart.
    """

    def __init__(self, texts: Sequence[str], scorer: ListScorer, on: bool, remember: bool) -> None:
        self._texts, self._scorer, self._on = texts, scorer, on
        self._account = functools.cache(account) if remember else account
        self._unreadable: dict[int, bool] = {}
        self.apart: dict[tuple[int, int], tuple[float, list[Conflict]]] = {}

    def passes(
        self, pairs: IndexPairs, scores: Scores, threshold: float
    ) -> Bool[np.ndarray, " pairs"]:
        """Whether each pair reaches the threshold, and nothing keeps it apart."""
        scorer, passed = self._scorer, scores >= threshold
        if not (self._on and passed.any()):
            return passed
        chosen = pairs[passed].tolist()
        below = (scorer.own_threshold - threshold) / scorer.repeat_score
        new = [i for i in distinct(pairs[passed].ravel()).tolist() if i not in self._unreadable]
        self._unreadable |= dict.fromkeys(new, False)
        if new and scorer.network and (reader := scorer.network.reader):
            tokens = reader.uncut_tokens([self._texts[i] for i in new])
            self._unreadable |= {new[i]: True for i in reader.unreadable(tokens)}
        # A model that learnt from the user's own groups or records knows how their copies differ.
        if below <= 0 and not scorer.blend:
            accounts = [self._of(a, b, True) for a, b in chosen]
            found = verdicts.objections(accounts, scorer.score_texts, threshold)
        else:
            found = [self._below(a, b, below / scorer.policy.loose) for a, b in chosen]
        for row, (a, b), conflicts in zip(np.flatnonzero(passed), chosen, found, strict=True):
            if conflicts:
                passed[row], self.apart[a, b] = False, (float(scores[row]), conflicts)
        return passed

    def _of(self, first: int, second: int, strict: bool) -> Account:
        readable = not (self._unreadable[first] or self._unreadable[second])
        multilingual = readable and self._scorer.policy.other_languages[strict]
        return self._account(self._texts[first], self._texts[second], multilingual)

    def _below(self, first: int, second: int, allowed: float) -> list[Conflict]:
        """A share of the items is `allowed` to be in conflict, unless the texts are near misses."""
        texts, strict = (self._texts[first], self._texts[second]), allowed <= 0
        if self._scorer.blend:
            allowed = 1
        elif (self._unreadable[first] or self._unreadable[second]) and not self._scorer.pretrained:
            allowed = min(allowed, self._scorer.policy.unreadable_share)
        close = verdicts.much_the_same(*texts)
        if not close and (allowed >= 1 or _changed_share(*texts) <= allowed):
            return []
        found = self._of(first, second, strict)
        near_miss = close and verdicts.differ_only_in_conflict(found)
        if found.stuck > allowed * found.size or (strict and near_miss):
            return found.conflicts
        counted, fields = (kinds.CASE, *_OF_NEAR_MISSES * near_miss), fields_of(texts[0])
        # True copies of a record often disagree on a field of digits, such as a price or a page.
        worded = (x for x in found.conflicts if x.field is None or _LETTER.search(fields[x.field]))
        return [conflict for conflict in worded if conflict.kind in counted]


def are_copies(
    texts: Sequence[str], pairs: IndexPairs, scores: Scores
) -> Bool[np.ndarray, " pairs"]:
    """Whether they say the same, item for item, in formats that the model did not see through."""
    formats = np.array([_FORMAT.search(text) is not None for text in texts], bool)
    found = (scores >= verdicts.LEAST_FOR_SAME) & (scores < SAFE_SCORE) & formats[pairs].any(axis=1)
    for outline in _initials, _digits:  # The quicker one first.
        outlines, needed = np.zeros(len(texts), np.int64), distinct(pairs[found].ravel())
        outlines[needed] = [hash(outline(texts[i])) for i in needed.tolist()]
        found &= np.equal(*outlines[pairs.T])
    found[found] = [account(texts[a], texts[b], False).same for a, b in pairs[found].tolist()]
    return found


def are_long_copies(texts: Sequence[str], pairs: IndexPairs) -> Bool[np.ndarray, " pairs"]:
    """Whether they are long, and differ in nothing but typos, formats and their order."""
    sizes = np.array(list(map(len, texts)), np.int64)[pairs]
    found = (sizes.min(axis=1) > LONG) & (np.ptp(sizes, axis=1) <= _SLIPS * sizes.min(axis=1))
    accounts = (account(texts[a], texts[b], False) for a, b in pairs[found].tolist())
    found[found] = [not (x.conflicts or x.passages or x.reworded) for x in accounts]
    return found


def _changed_share(left: str, right: str) -> float:
    """Of their words. No more than these can be in conflict, and they are far quicker to count."""
    ours, theirs = set(left.split()), set(right.split())
    return len(ours ^ theirs) / max(len(ours) + len(theirs), 1)


def _initials(text: str) -> str:
    """How its words start, which a copy keeps however it is written."""
    initials = "".join([x[0] for x in _WORD.findall(text.lower()) if x not in numbers.WORDS])
    return initials if initials.isascii() else without_accents(initials)


def _digits(text: str) -> str:
    """Likewise, of its numbers."""
    return re.sub("[^1-9]", "", "".join(x.key for x in read(str(text)).items if x.kind == NUMBER))
