"""Exact repeats: texts that differ in nothing that could change what they mean."""

import collections
import re
from collections.abc import Sequence

from smd_jax.conflicts.english import asks_and_states
from smd_jax.conflicts.items import spelt_out
from smd_jax.conflicts.letter_case import cased_parts, recased
from smd_jax.conflicts.nesting import renested
from smd_jax.conflicts.records import fields_of, is_blank

_SPACE_BEFORE_MARK = re.compile(r" (?=[,.;:?!](?: |$))")
_SPARE_ZEROS = re.compile(r"^(-?\d+)(?:\.0{1,2}|(\.\d*[1-9])0)$")
_MAY_BE_VALUES = "NA", "None"  # Namibia, and no allergy.
_FEW = 4


def repeat_key(text: str) -> str:
    """What exact repeats share: all but their case, spacing, Unicode form and closing marks.

    It is empty for a blank text or a placeholder.
    """
    keys = []
    for field in fields_of(text):
        plain = "" if is_blank(field) else _SPACE_BEFORE_MARK.sub("", spelt_out(field).lower())
        keys.append(plain.rstrip(" .?!。") or plain)
    return "\t".join(keys) if any(keys) else ""


def same_values(cells: Sequence[str]) -> list[int]:
    """A number for each cell, which repeats share, as `500` and `500.00` do. A blank gets -1."""
    repeats, found = Repeats(), {}
    for cell in dict.fromkeys(cells):
        plain = _SPARE_ZEROS.sub(r"\1\2", cell.strip())
        found[cell] = repeats.add(
            plain, plain.lower() if plain in _MAY_BE_VALUES else repeat_key(plain)
        )
    return [found[cell] for cell in cells]


class Repeats:
    """Different texts with their keys, numbered as they come. Some ids differ only in case."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._by_key = collections.defaultdict[str, list[int]](list)
        # Thousands of ids may share a key. Past the first few, they are found by their capitals.
        self._by_case = collections.defaultdict[tuple[str, ...], list[int]](list)

    def add(self, text: str, key: str) -> int:
        """Its repeat's number, or a new one. A blank text gets -1."""
        return x if (x := self.find(text, key)) >= 0 or not key else self.append(text, key)

    def append(self, text: str, key: str) -> int:
        number = len(self.texts)
        self.texts.append(text)
        if len(numbers := self._by_key[key]) < _FEW:
            numbers.append(number)
        else:
            self._by_case[key, *cased_parts(text)].append(number)
        return number

    def find(self, text: str, key: str) -> int:
        numbers = self._by_key.get(key, []) if key else []
        if len(numbers) == _FEW:
            numbers = numbers + self._by_case.get((key, *cased_parts(text)), [])
        for number in numbers:
            both = fields_of(self.texts[number]), fields_of(text)
            if not any(any(map(differ, *both)) for differ in (recased, asks_and_states, renested)):
                return number
        return -1
