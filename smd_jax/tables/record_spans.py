"""Removes records from JSON text, and leaves every other character as it is."""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from smd_jax.tables.records import ARRAY, DECODER, unwrap

_GAP = re.compile(r"[\s\ufeff,:]*")
_LINE_END = re.compile(r"[ \t]*(?:\r\n?|\n)?")

Span = tuple[int, int]


class _Member(NamedTuple):
    key: str | int
    start: int  # Of its key, if it is in an object.
    value: int
    end: int


def without_records(text: str, rows: int, dropped: Collection[int]) -> str:
    """`text` is one that was read as a list of so many `rows`, and `dropped` are some of those."""
    pieces, position = [], 0
    for start, end in sorted(_spans(text, rows, dropped)):
        pieces.append(text[position:start])
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _spans(text: str, rows: int, dropped: Collection[int]) -> Iterator[Span]:
    top = _members(text, 0, keyed=False)
    arrays = [_inside(text, member) for member in top] if ARRAY.match(text) else None
    records = list(itertools.chain(*arrays)) if arrays else top
    if len(records) == 1:
        found, paths = unwrap(DECODER.raw_decode(text, records[0].value)[0], texts=1)
        if paths:
            outer = _inside(text, records[0])
            by_key = {member.key: member for member in outer}
            parts = [outer if key is None else _inside(text, by_key[key]) for key in paths]
            keys = list(dict.fromkeys(member.key for member in parts[0]))[len(found) - rows :]
            gone = {keys[row] for row in dropped}
            for part in parts:
                yield from _with_commas(part, [member.key in gone for member in part])
            return
    starts = {records[len(records) - rows + row].start for row in dropped}  # After any header.
    for part in arrays or ():
        yield from _with_commas(part, [member.start in starts for member in part])
    if not arrays:
        yield from (_with_line(text, member) for member in top if member.start in starts)


def _inside(text: str, member: _Member) -> list[_Member]:
    return _members(text, member.value + 1, keyed=text[member.value] == "{")


def _members(text: str, position: int, *, keyed: bool) -> list[_Member]:
    """The values from here to the closing bracket, or to the end of the text."""
    members: list[_Member] = []
    while (start := _after(_GAP, text, position)) < len(text) and text[start] not in "]}":
        key, position = DECODER.raw_decode(text, start) if keyed else (len(members), start)
        value = _after(_GAP, text, position)
        position = DECODER.raw_decode(text, value)[1]
        members.append(_Member(key, start, value, position))
    return members


def _with_commas(members: list[_Member], gone: list[bool]) -> Iterator[Span]:
    """Each takes the comma after it or, if none of those that follow stays, the one before."""
    last = max((i for i, goes in enumerate(gone) if not goes), default=-1)
    for i in itertools.compress(range(len(members)), gone):
        if i < last:
            yield members[i].start, members[i + 1].start
        else:
            yield members[i - 1].end if i else members[i].start, members[i].end


def _with_line(text: str, member: _Member) -> Span:
    start = member.start
    while start and text[start - 1] in " \t":
        start -= 1
    return start, _after(_LINE_END, text, member.end)


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
