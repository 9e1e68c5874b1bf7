"""Which conflicts keep a pair apart: all at a model's own threshold, and fewer below it."""

import functools
import re
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from smd_jax.base import parallel
from smd_jax.base.progress import Advance
from smd_jax.conflicts import kinds, verdicts
from smd_jax.conflicts.accounting import MANY_PAIRS, Account, account
from smd_jax.conflicts.items import read
from smd_jax.conflicts.kinds import NUMBER, Conflict
from smd_jax.conflicts.records import fields_of
from smd_jax.matching import work
from smd_jax.matching.scorer import ListScorer, Scores
from smd_jax.matching.work import Held
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.text import numbers
from smd_jax.text.passages import LONG
from smd_jax.text.postings import IndexPairs, distinct
from smd_jax.text.vocabulary import without_accents

_PAIRS_AT_ONCE = 65_536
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

    def __init__(self, texts: Held, scorer: ListScorer, on: bool, remember: bool) -> None:
        self._texts, self._scorer, self._on = texts, scorer, on
        self._known = _Known() if remember else None
        self.apart: dict[tuple[int, int], tuple[float, list[Conflict]]] = {}

    def passes(
        self, pairs: IndexPairs, scores: Scores, threshold: float
    ) -> Bool[np.ndarray, " pairs"]:
        """Whether each pair reaches the threshold, and nothing keeps it apart."""
        passed = scores >= threshold
        if not (self._on and passed.any()):
            return passed
        function = functools.partial(_objections, self._scorer, self._known, threshold)
        rows = np.flatnonzero(passed)
        found = work.by_pairs("Checking", function, self._texts, pairs[rows], most=_PAIRS_AT_ONCE)
        passed[rows] = [not conflicts for conflicts in found]
        apart = rows[~passed[rows]]
        values = zip(scores[apart].tolist(), filter(None, found), strict=True)
        self.apart.update(zip(map(tuple, pairs[apart].tolist()), values, strict=True))
        return passed


class _Known:
    """What has been worked out of some texts, and of pairs of them."""

    def __init__(self) -> None:
        self.accounts: dict[tuple[str, str, bool], Account] = {}
        self.unreadable: dict[str, bool] = {}
        self.sameness = functools.cache(_sameness)

    def read(self, scorer: ListScorer, texts: list[str]) -> None:
        new = [text for text in texts if text not in self.unreadable]
        self.unreadable |= dict.fromkeys(new, False)
        if new and scorer.network and (reader := scorer.network.reader):
            self.unreadable |= {new[i]: True for i in reader.unreadable(reader.uncut_tokens(new))}

    def account(self, pairs: list[tuple[str, str]], other_languages: bool) -> list[Account]:
        """Those are left to the model, if it can read both texts."""
        unreadable = self.unreadable
        asked = [(a, b, other_languages and not (unreadable[a] or unreadable[b])) for a, b in pairs]
        new = [one for one in asked if one not in self.accounts]
        self.accounts.update(zip(new, parallel.in_processes(account, new, MANY_PAIRS), strict=True))
        return [self.accounts[one] for one in asked]


def _objections(
    scorer: ListScorer,
    known: _Known | None,
    threshold: float,
    texts: list[str],
    pairs: IndexPairs,
    advance: Advance,
) -> list[list[Conflict]]:
    known, policy = known or _Known(), scorer.policy
    both = [(texts[a], texts[b]) for a, b in pairs.tolist()]
    allowed = (scorer.own_threshold - threshold) / scorer.repeat_score / policy.loose
    other_languages = policy.other_languages[strict := allowed <= 0]
    if other_languages or not scorer.pretrained:
        known.read(scorer, texts)
    # A model that learnt from the user's own groups or records knows how their copies differ.
    if strict and not scorer.blend:
        accounts = known.account(both, other_languages)
        advance(len(both))
        return verdicts.objections(accounts, scorer.score_texts, threshold)
    limits, doubtful = np.full(len(both), 1.0 if scorer.blend else allowed), []
    if not (scorer.blend or scorer.pretrained):
        unreadable = np.array([known.unreadable[text] for text in texts])[pairs].any(axis=1)
        limits[unreadable] = min(allowed, policy.unreadable_share)
    for row, (pair, limit) in enumerate(zip(both, limits.tolist(), strict=True)):
        close, changed = known.sameness(*pair)
        if close or limit < min(changed, 1):
            doubtful.append((row, close, limit))
    found: list[list[Conflict]] = [[]] * len(both)
    accounts = known.account([both[row] for row, *_ in doubtful], other_languages)
    for (row, close, limit), one in zip(doubtful, accounts, strict=True):
        found[row] = _below(one, both[row][0], close, limit, strict)
    advance(len(both))
    return found


def _below(found: Account, left: str, close: bool, allowed: float, strict: bool) -> list[Conflict]:
    """A share of the items is `allowed` to be in conflict, unless the texts are near misses."""
    near_miss = close and verdicts.differ_only_in_conflict(found)
    if found.stuck > allowed * found.size or (strict and near_miss):
        return found.conflicts
    counted, fields = (kinds.CASE, *_OF_NEAR_MISSES * near_miss), fields_of(left)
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


def _sameness(left: str, right: str) -> tuple[bool, float]:
    """Whether they are much the same, and the share of their words that changed.

    No more than those can be in conflict, and they are far quicker to count.
    """
    ours, theirs = set(left.split()), set(right.split())
    return verdicts.much_the_same(left, right), len(ours ^ theirs) / max(len(ours) + len(theirs), 1)


def _initials(text: str) -> str:
    """How its words start, which a copy keeps however it is written."""
    initials = "".join([x[0] for x in _WORD.findall(text.lower()) if x not in numbers.WORDS])
    return initials if initials.isascii() else without_accents(initials)


def _digits(text: str) -> str:
    """Likewise, of its numbers."""
    return re.sub("[^1-9]", "", "".join(x.key for x in read(str(text)).items if x.kind == NUMBER))
