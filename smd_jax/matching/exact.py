"""Exact repeats: texts that differ in nothing that could change what they mean."""

import collections
import functools
import re
import unicodedata
from collections.abc import Iterable

from smd_jax.text.tokens import normalise

_SPACE_BEFORE_MARK = re.compile(r" (?=[,.;:?!](?: |$))")
# Raised, lowered and circled characters, and fractions. `normalise` makes plain ones of them.
_SHIFTED = "²³¹¼-¾\u2070-\u209c\u2150-\u215f\u2460-\u2473"
_SHIFTED_NUMBER = re.compile(rf"\w+[{_SHIFTED}]+")
_SAME_IF_PLAIN = re.compile(r"\d*(?:[ckm]?m|ft|in|yd|mi)[²³]|\d*(?:[a-z][₀-₉]*)+")  # m², H₂O
_ADDRESS = re.compile(r"(?:\w\.[A-Za-z]{2,}(?::\d+)?|(?<!\S)[~.]*)(/[^\s<>\"]*[A-Za-z0-9])")
_CODE = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_AMOUNT = re.compile(r"\d+(?:x\d+)*-?[a-z]{1,4}")  # 16GB, 5000mAh
_SHORTEST_ID = 4


def repeat_key(text: str) -> str:
    """What exact repeats share: all but their case, spacing, Unicode form and closing marks."""
    plain = _SPACE_BEFORE_MARK.sub("", normalise(text).lower())
    return plain.rstrip(" .?!。") or plain


def differ_in_form(left: str, right: str) -> bool:
    """Whether they differ in a way that `repeat_key` and the models overlook, and that matters.

    That is `10²` against `102`, or an id or the path of an address in another case.
    """
    if left == right:
        return False
    if not (left.isascii() and right.isascii()) and (
        _lose_shift(left, right) or _lose_shift(right, left)
    ):
        return True
    ours, theirs = _cased_parts(left), _cased_parts(right)
    recased = [
        (a, b) for key in ours.keys() & theirs.keys() if (a := ours[key]) != (b := theirs[key])
    ]
    if not recased:
        return False
    if any(a[0] == "/" or _mixed_differently(a, b) for a, b in recased):
        return True
    # A code in capitals is the same code, if the words around it have changed their case too.
    codes = [(a, b) for a, b in recased if _is_code(a)]
    return len(codes) == len(recased)


class Repeats:
    """Different texts, numbered as they come, among which to find a text's exact repeat."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = list(texts)
        self._by_key = collections.defaultdict[str, list[int]](list)
        for number, text in enumerate(self.texts):
            self._by_key[repeat_key(text)].append(number)

    def find(self, text: str) -> int:
        """Its repeat's number, or -1."""
        return self._among(self._by_key.get(repeat_key(text), []), text)

    def add(self, text: str) -> int:
        """Its repeat's number, or a new one. A blank text gets -1."""
        if not (key := repeat_key(text)):
            return -1
        if (number := self._among(self._by_key[key], text)) < 0:
            self._by_key[key].append(number := len(self.texts))
            self.texts.append(text)
        return number

    def _among(self, numbers: list[int], text: str) -> int:
        for number in numbers:
            if not differ_in_form(self.texts[number], text):
                return number
        return -1


def _lose_shift(text: str, other: str) -> bool:
    """Whether `other` has a shifted number of `text` only in plain or otherwise shifted form."""
    composed, plain = unicodedata.normalize("NFC", other).lower(), normalise(other).lower()
    found = _SHIFTED_NUMBER.findall(unicodedata.normalize("NFC", text).lower())
    return any(
        part not in composed and normalise(part) in plain and not _SAME_IF_PLAIN.fullmatch(part)
        for part in found
    )


@functools.lru_cache(maxsize=32_768)
def _cased_parts(text: str) -> dict[str, str]:
    """Its words, codes and paths, by their spelling in lower case."""
    text = normalise(text)
    paths = _ADDRESS.findall(text) if "/" in text else []
    return {part.lower(): part for part in (*_CODE.findall(text), *paths)}


def _is_code(word: str) -> bool:
    has_digit = any(map(str.isdecimal, word))
    return has_digit and len(word) >= _SHORTEST_ID and not _AMOUNT.fullmatch(word.lower())


def _mixed_differently(first: str, second: str) -> bool:
    """Ids such as `aB3xQ` and `abcXYZ`, as opposed to `iPhone` and `IPHONE`."""
    mixed = [bool(re.search(r"[a-z]\d*[A-Z]|[A-Z]\d*[A-Z]\d*[a-z]", x)) for x in (first, second)]
    if _is_code(first):
        return all(mixed) or (
            any(mixed) and bool(re.search(r"\d[A-Za-z].*\d|\w\d+[a-zA-Z]", first))
        )
    return all(mixed) and first[1:] != second[1:] and first.isalpha()
