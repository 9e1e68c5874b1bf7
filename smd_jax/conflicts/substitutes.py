"""One word in the place of another, where a model would misjudge the two."""

import collections
import functools
import re
from collections.abc import Iterator, Mapping

from smd_jax.conflicts import english, lexicon
from smd_jax.conflicts.items import is_common
from smd_jax.conflicts.kinds import GRAMMAR, NAME, NUMBER, OPPOSITE, UNIT, WORD
from smd_jax.conflicts.moving import MOST_TRIES, Side
from smd_jax.conflicts.spelling import slip

SYNONYM = "synonym"  # Which is no conflict.

_QUESTION = re.compile(r"(?i)^(?:how|what|which|why|where|who)\b[^.]*$|^[^.]*\?|\?$")


def substitutes(left: Side, right: Side, prose: bool) -> Iterator[tuple[str, int, int]]:
    """Words with no partner that stand beside the same word: what they are, and their places."""
    if not (left.unmoved and right.unmoved):
        return
    rivals, taken = collections.defaultdict(list), set()
    for place, item in right.unmoved.items():
        for beside in _beside(right, place) if item.kind in (WORD, NAME) else ():
            rivals[beside].append(place)
    if not rivals:
        return
    texts = left.reading.text, right.reading.text
    asks = texts[0].endswith("?") or any(map(_QUESTION.search, texts))
    senses = english.IN_QUESTIONS if asks else english.IN_STATEMENTS
    for here in left.unmoved:
        before, after = _beside(left, here)
        for there in rivals[before][:MOST_TRIES] + rivals[after][:MOST_TRIES]:
            if there not in taken and (kind := _kind(left, here, right, there, prose, senses)):
                taken.add(there)
                yield kind, here, there
                break


@functools.lru_cache(maxsize=16_384)
def relation(a: str, b: str, prose: bool) -> str | None:
    """The kind of conflict of one word in the place of another, or `SYNONYM`, if that is known.

    A model takes `trail` for a typo of `trial`, and a tenant for much the same as a landlord.
    """
    if a in english.NEGATIONS or b in english.NEGATIONS:
        return None
    short, long = sorted((a, b), key=len)
    prefix, facts = long.removesuffix(short), lexicon.look_up(a, b).facts
    if facts & lexicon.OPPOSITE or (len(short) > 3 and prefix in english.NEGATING_PREFIXES):
        return OPPOSITE
    if a in english.FUNCTION_WORDS or b in english.FUNCTION_WORDS:
        return None
    parties = lexicon.has(lexicon.PARTY, a) and lexicon.has(lexicon.PARTY, b)
    if facts & lexicon.ALIKE and (prose or not parties):
        return SYNONYM
    return WORD if parties or (len(short) > 3 and slip(a, b)) else None


def _kind(
    left: Side, here: int, right: Side, there: int, prose: bool, senses: Mapping[str, int]
) -> str | None:
    ours, theirs = left.unmoved[here], right.unmoved[there]
    a, b = ours.key, theirs.key
    kind = relation(a, b, prose)
    if kind == OPPOSITE:
        return UNIT if here and left.reading.items[here - 1].kind == NUMBER else kind
    if a in senses and b in senses:
        return GRAMMAR if senses[a] != senses[b] else None
    shown = left.reading.shown(ours) + right.reading.shown(theirs)
    if kind and shown.islower() and ours.kind == theirs.kind == WORD:
        return kind
    # Prose may repeat a name or a rare word freely, but not in the place of another.
    if prose and a in right.said and b in left.said and not (is_common(a) or is_common(b)):
        return ours.kind
    return None


def _beside(side: Side, place: int) -> list[tuple[int, str]]:
    """The word on each side, beyond any article."""
    keys, before, after = side.keys, place - 1, place + 1
    before -= before >= 0 and keys[before] in english.ARTICLES
    after += after < len(keys) and keys[after] in english.ARTICLES
    return [
        (-1, keys[before] if before >= 0 else ""),
        (1, keys[after] if after < len(keys) else ""),
    ]
