"""What the conflicts of two texts mean: for joining them, and for their label."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Bool, Float

from smd_jax.conflicts import english, foreign
from smd_jax.conflicts.accounting import Account, account
from smd_jax.conflicts.changes import are_reordered
from smd_jax.conflicts.items import Reading, is_common, read
from smd_jax.conflicts.kinds import MOVED, NEGATION, NUMBER, OPPOSITE, ORDER, WORDING, Conflict
from smd_jax.conflicts.substitutes import relation
from smd_jax.text import denials, numbers
from smd_jax.text.passages import is_long

Texts = Sequence[tuple[str, str]]
Score = Callable[[list[tuple[str, str]]], Float[np.ndarray, " pairs"]]

LEAST_FOR_SAME = 0.3  # Below this score, even texts with the same items are not taken as copies.

_FEW_WORDS = 4  # That two texts do not share, if they are much the same. A negation takes more.
_ONE_CONFLICT = 4  # The most items in it.
_FEW_SHARED = 4  # Texts in two languages share at most one word in this many.
_CLEAR_RISE = 0.05
_AMOUNT = re.compile(r"-?[\d.]+")
_DENIAL = re.compile(rf"n['’]t$|^(?:{'|'.join(english.NEGATIONS)})$")
_PRONOUN = re.compile(rf"\b({'|'.join(english.AUXILIARIES)}) I ")
_NEVER_PLAIN = {*english.NEGATIONS, *english.CONTRACTIONS, *numbers.NUMERALS}


def objections(accounts: Sequence[Account], score: Score, least: float) -> list[list[Conflict]]:
    """For each account, its conflicts, and its passages that `score` puts below `least`."""
    passages = [(passage.left, passage.right) for x in accounts for passage in x.passages]
    scores = iter(score(passages) if passages else ())
    return [x.conflicts + [one for one in x.passages if next(scores) < least] for x in accounts]


def much_the_same(left: str, right: str) -> bool:
    """Whether they share all but a few words."""
    changed = set(left.lower().split()).symmetric_difference(right.lower().split())
    extra = len(changed) - _FEW_WORDS
    return extra <= 0 or (extra <= 2 and any(map(_DENIAL.search, changed)))


def plainly_reworded(left: str, right: str) -> bool:
    """A quick sign that two questions are no near miss: common words only come or go."""
    if not (left.endswith("?") and right.endswith("?")):
        return False
    ours, theirs = (_PRONOUN.sub(r"\1 i ", x[0].lower() + x[1:-1]).split() for x in (left, right))
    sides = set(ours).difference(theirs), set(theirs).difference(ours)
    if not all(map(_is_plain, changed := sides[0] | sides[1])):
        return False
    if any(relation(a, b, True) for a, b in itertools.product(*sides)):
        return False
    words = [any(word not in english.FUNCTION_WORDS for word in side) for side in sides]
    if any(words):
        return not all(words)
    return [x for x in ours if x not in changed] == [x for x in theirs if x not in changed]


@functools.lru_cache(maxsize=16_384)
def _is_plain(word: str) -> bool:
    decides = word in _NEVER_PLAIN or word in english.IN_QUESTIONS or word == "by"
    return word in ("a", "i") or (len(word) > 1 and is_common(word) and not decides)


def differ_only_in_conflict(found: Account) -> bool:
    """Whether the texts contradict each other, or are the same but for one conflict."""
    kinds = [conflict.kind for conflict in found.conflicts]
    others = found.reworded + kinds.count(WORDING)
    if NEGATION in kinds:  # `Not open` may be `closed`, and `not accepted` may be `declined`.
        return kinds.count(NEGATION) + kinds.count(OPPOSITE) != 2 and others <= 1
    if OPPOSITE in kinds:
        return others <= 2
    if not kinds or WORDING in kinds or (others and not found.swapped):
        return False
    return set(kinds) == {NUMBER} or found.stuck <= _ONE_CONFLICT


def labels(
    pairs: Texts,
    scores: Float[np.ndarray, " pairs"],
    score: Score,
    threshold: float,
    safe: float,
    multilingual: bool = False,
    log_odds: tuple[float, float] | None = None,
) -> Bool[np.ndarray, " pairs"]:
    """Whether each pair reaches the threshold, and is more than a near miss.

    Where one word takes another's place and nothing else changes, the score must be `safe`.
    `multilingual` says that the model reads other languages. If the scores and the threshold are
    probabilities, `log_odds` is the slope and the shift that made those from a similarity.
    """
    if log_odds:
        undo = functools.partial(_similarity, *log_odds)
        cut = float(undo(threshold))
        return labels(pairs, undo(scores), lambda x: undo(score(x)), cut, safe, multilingual)
    chosen, swaps, translated = scores >= threshold, {}, []
    for row in np.flatnonzero(scores >= min(threshold, LEAST_FOR_SAME)).tolist():
        pair, is_safe = pairs[row], scores[row] >= safe
        if multilingual and chosen[row] and _may_be_translated(*pair):
            translated.append(row)
            if foreign.is_foreign(pair[0]) != foreign.is_foreign(pair[1]):
                continue
        elif multilingual and chosen[row] and _denies_within_a_word(*pair):
            translated.append(row)
        if not much_the_same(*pair) or plainly_reworded(*pair):
            continue
        found = account(*pair, multilingual)
        if multilingual and is_safe and _may_be_spelt_out(found, pair):
            continue
        if any(map(is_long, pair)) and _keeps_its_sense(found, pair):
            continue
        if differ_only_in_conflict(found) or (found.swapped and not is_safe):
            chosen[row] = False
        elif found.same:
            chosen[row] = True
        elif found.swapped and found.passages:
            swaps[row] = found
    doubts = objections(list(swaps.values()), score, safe)
    chosen[[row for row, found in zip(swaps, doubts, strict=True) if found]] = False
    chosen[translated] &= _agree([pairs[row] for row in translated], scores[translated], score)
    return chosen


def _similarity(
    slope: float, shift: float, chances: Float[np.ndarray, " pairs"] | float
) -> Float[np.ndarray, " *pairs"]:
    within = np.asarray(chances, "f8").clip(1e-30, 1 - 1e-15)
    return (np.log(within / (1 - within)) - shift) / slope


def _keeps_its_sense(found: Account, pair: tuple[str, str]) -> bool:
    """Whether a long text has only gained something, such as a header, or has been reordered."""
    rest = {x.kind for x in found.conflicts if x.kind == NEGATION or (x.left and x.right)}
    reordered = rest <= {MOVED, ORDER} and (MOVED in rest or are_reordered(*pair))
    return bool(found.conflicts) and (not rest or reordered)


def _agree(
    pairs: Texts, scores: Float[np.ndarray, " pairs"], score: Score
) -> Bool[np.ndarray, " pairs"]:
    """Whether texts that share few words have the same amounts, and both or neither deny."""
    agree = np.array([not _amounts_differ(*pair) for pair in pairs], bool)
    undenied = {row: x for row, pair in enumerate(pairs) if (x := _without_negation(*pair))}
    if rows := list(undenied):
        agree[rows] &= score(list(undenied.values())) < scores[rows] + _CLEAR_RISE
    return agree


def _may_be_translated(left: str, right: str) -> bool:
    """Whether they share few words, and one is not in English."""
    ours, theirs = (set(filter(str.isalpha, text.lower().split())) for text in (left, right))
    few = _FEW_SHARED * len(ours & theirs) <= min(len(ours), len(theirs))
    return few and (foreign.is_foreign(left) or foreign.is_foreign(right))


def _denies_within_a_word(left: str, right: str) -> bool:
    return not (both := left + right).isascii() and denials.WITHIN_WORDS.search(both) is not None


def _amounts_differ(left: str, right: str) -> bool:
    """Whether each text has its own number, or its own unit for one. These need no translation."""
    ours, theirs = _amounts(read(left)), _amounts(read(right))
    if any(relation(ours[x], theirs[x], True) == OPPOSITE for x in ours.keys() & theirs.keys()):
        return True
    # Thousands may be set apart in one text.
    own = ("".join(x for x in a if x not in b) for a, b in ((ours, theirs), (theirs, ours)))
    return all(digits := set(own)) and len(digits) > 1


def _amounts(reading: Reading) -> dict[str, str]:
    """Each number that is in digits, and is no date or time, with what follows it."""
    following = zip(reading.items, [*reading.keys[1:], ""], strict=False)
    return {
        item.key: after
        for item, after in following
        if _AMOUNT.fullmatch(item.key) and reading.shown(item)[-1].isdecimal()
    }


def _without_negation(left: str, right: str) -> tuple[str, str] | None:
    """The pair less its one negation. If that scores higher, the other text has none.

    The rules cannot say so themselves, since an ending may only look like a negation.
    """
    readings = read(left), read(right)
    found = [(x, y.start, y.end) for x in readings for y in x.items if y.key in foreign.NEGATIONS]
    found += ((x, *y.span()) for x in readings for y in denials.WITHIN_WORDS.finditer(x.text))
    if len(found) != 1:
        return None
    [(reading, start, end)] = found
    rest = reading.text[:start] + reading.text[end:]
    return (rest, right) if reading is readings[0] else (left, rest)


def _may_be_spelt_out(found: Account, pair: tuple[str, str]) -> bool:
    """Whether a lone number may be a numeral of the other text, which only the model reads."""
    if len(found.conflicts) != 1 or not found.reworded:
        return False
    kind, left, right, _ = found.conflicts[0]
    return kind == NUMBER and not (left and right) and foreign.is_foreign(pair[bool(left)])
