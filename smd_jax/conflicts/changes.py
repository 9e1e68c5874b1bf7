"""The parts in which two long texts differ. All the rest needs no accounting."""

import collections
import itertools
import re
from collections.abc import Sequence

from smd_jax.conflicts import foreign, lexicon
from smd_jax.conflicts.english import FUNCTION_WORDS
from smd_jax.conflicts.items import spelt_out
from smd_jax.conflicts.kinds import MOVED, ORDER, Conflict
from smd_jax.conflicts.moving import MOST_TRIES
from smd_jax.conflicts.spelling import slip
from smd_jax.text import passages

_PARAGRAPH = 120  # Characters. A shorter line may be a value, which must not move by itself.
# Not a unit, nor a part of an address or a code.
_WORD = re.compile(
    r"(?<![\w./@])(?<!\d[ -])[^\W\d_]{2,}(?![\w/@]|[.-]\d|\.[a-z])|(?<=\d )[^\W\d_]{5,}\b"
)
_FAR_RARER = 6  # A real word is a typo of one that is this many times commoner, as a power of 2.
_REAL = lexicon.WORD | lexicon.COMMON | lexicon.NAME | lexicon.FOREIGN


def changes(left: str, right: str) -> tuple[list[tuple[str, str]], Conflict | None]:
    """Each stretch that differs, beside a like one that follows the same passage in the other text.

    The stretches that have no such counterpart come last, as one. A whole paragraph may have moved,
    but a passage that has is a conflict.
    """
    paragraphs = list(map(_paragraphs, (left, right)))
    own = _own([[spelt_out(x).lower() for x in side] for side in paragraphs])
    texts = ["\n".join(itertools.compress(*both)) for both in zip(paragraphs, own, strict=True)]
    parts = [[text[slice(*span)] for span in passages.cut(text)] for text in texts]
    own = _own(keys := [[spelt_out(x).lower() for x in side] for side in parts])
    ours, theirs = map(_stretches, parts, keys, own)
    alike = [after for after in ours if _are_alike(ours[after], theirs.get(after, ""))]
    found = [(ours.pop(after), theirs.pop(after)) for after in alike]
    found += [(" ".join(ours.values()), " ".join(theirs.values()))] * bool(ours or theirs)
    shared = ([i for i, is_own in enumerate(side) if not is_own] for side in own)
    for i, j in zip(*shared, strict=True):
        if keys[0][i] != keys[1][j]:  # Two that are alike have traded their values.
            a, b = parts[0][i], parts[1][j]
            return found, Conflict(ORDER if _are_alike(a, b) else MOVED, a, b)
    return found, None


def are_reordered(left: str, right: str) -> bool:
    """Whether the paragraphs that both have stand in another order."""
    ours, theirs = ([x for x in y.splitlines() if len(x) >= _PARAGRAPH] for y in (left, right))
    both = set(ours) & set(theirs)
    return [x for x in ours if x in both] != [x for x in theirs if x in both]


def without_typos(change: tuple[str, str], wholes: tuple[str, str]) -> tuple[str, str]:
    """In texts that share so much, one slip that makes no likely word is a typo.

    The right spelling must be known or, for a name, stand elsewhere in the text that has the slip.
    A known word is a typo only of a far commoner one.
    """
    ours, theirs = (collections.Counter(_WORD.findall(text)) for text in change)
    own, mended = [[*x][:MOST_TRIES] for x in (ours - theirs, theirs - ours)], list(change)
    for side in 0, 1:
        for word, right in itertools.product(own[side], own[1 - side]):
            if slip(word.lower(), right.lower()) and _is_typo(word, right, wholes[side]):
                mended[side] = re.sub(rf"\b{word}\b", right, mended[side])
    return mended[0], mended[1]


def _is_typo(word: str, right: str, whole: str) -> bool:
    """A slip that a text makes again is its own spelling, as another party's name would be."""
    plain, meant = word.lower(), right.lower()
    (facts, low), (known, high) = map(lexicon.look_up, (plain, meant))
    is_name = not word.islower() and meant not in FUNCTION_WORDS
    uses = [len(re.findall(rf"\b{x}\b", whole)) for x in (word, right)]
    prefixed = plain[1:] == meant and plain[0] != meant[0]  # As `async` and `afebrile` are.
    if uses[0] > 1 or prefixed or word[1:].isupper() or lexicon.has(lexicon.OPPOSITE, plain, meant):
        return False
    if facts & lexicon.FOREIGN and foreign.is_foreign(whole[: passages.LONG]):
        return False
    if is_name and uses[1] > bool(facts & _REAL):
        return plain not in FUNCTION_WORDS
    # With another letter in the place of one, a part of a longer name may be another party's.
    replaced = is_name and len(word) == len(right) and sorted(plain) != sorted(meant)
    if replaced and re.search(rf"\b[A-Z]\w*\.? {word}\b|\b{word} [A-Z]", whole):
        return False
    if facts & (lexicon.WORD | lexicon.COMMON | lexicon.NAME * is_name):
        return high - low >= _FAR_RARER and not facts & lexicon.NAME * is_name
    return bool(known & _REAL) and high > low


def _are_alike(left: str, right: str) -> bool:
    ours, theirs = (set(text.split()) for text in (left, right))
    return len(ours & theirs) > len(ours ^ theirs) / 2


def _paragraphs(text: str) -> list[str]:
    """A short line, and one that leads up to something, goes with the next."""
    found = [list[str]()]
    for line in text.splitlines():
        found[-1].append(line)
        found += [[]] * (len(line) >= _PARAGRAPH and not line.rstrip().endswith((":", "?")))
    return ["\n".join(lines) for lines in found]


def _own(keys: Sequence[Sequence[str]]) -> list[list[bool]]:
    """For each side, which keys have no equal of their own in the other. A blank has none."""
    found = []
    for ours, theirs in keys, keys[::-1]:
        room, own = collections.Counter(filter(None, theirs)), []
        for key in ours:
            own.append(room[key] <= 0)
            room[key] -= 1
        found.append(own)
    return found


def _stretches(parts: Sequence[str], keys: Sequence[str], own: Sequence[bool]) -> dict[str, str]:
    """By the shared passage before each."""
    found, last = collections.defaultdict[str, list[str]](list), ""
    for part, key, is_own in zip(parts, keys, own, strict=True):
        if is_own:
            found[last].append(part)
        else:
            last = key
    return {after: " ".join(some) for after, some in found.items()}
