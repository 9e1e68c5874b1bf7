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
_SHIFTED_NUMBER = re.compile(rf"(?:\b\w+?|[)\]])(?:[{_SHIFTED}]+|\^-?\d+)")
# Such as m² and H₂O.
_SAME_IF_PLAIN = re.compile(r"\d*(?:(?:[ckm]?m|ft|in|yd|mi)(?:[²³]|\^[23])|[a-z]+[₀-₉]+)")
_PLAIN_MARKS = str.maketrans("−⁄", "-/", "^")
_PATH = re.compile(
    r"""(?: ://[^\s/?#]+ | \w\.[a-z]{2,}(?::\d+)?(?=/)  # After a host,
          | (?<!\S)[~.]*(?=/) | \w(?=/\S{,200}\.[a-z]))   # from the root, or up to a file's suffix.
        ([/?#][^\s<>"]*[A-Za-z0-9])""",
    re.VERBOSE,
)
_WORD = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_UNIT = re.compile(r"\d ?([mM](?:Wh?|V|J|Pa|Hz)|[KMGT][bB](?:ps)?)\b")  # A milliwatt, a megabit.
# Unlike `covid-19`, `16gb` and a UUID, whose case says nothing.
_CODE = re.compile(r"(?=.{6})(?!\d+(?:x\d+)*-?[a-z]{1,4}$|[0-9a-f-]{36}$).*(?:\d\d\d|\d[a-z])")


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
    if _loses_shift(left, right) or _loses_shift(right, left):
        return True
    ours, theirs = _cased_parts(left), _cased_parts(right)
    recased = [
        (a, b) for key in ours.keys() & theirs.keys() if (a := ours[key]) != (b := theirs[key])
    ]
    if not recased:
        return False
    if any(a[0] in "/?#" or _are_ids(a, b) for a, b in recased):
        return True
    # A code or a unit is still the same, if the words around it have changed their case too.
    units = [_UNIT.findall(text) for text in (left, right)]
    if len(units[0]) == len(units[1]) and sum(map(str.__ne__, *units)) >= len(recased):
        return True
    return all(_CODE.match(a.lower()) for a, _ in recased)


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


def _loses_shift(text: str, other: str) -> bool:
    """Whether `other` has a power or a fraction of `text` only in another form."""
    if text.isascii() and "^" not in text:
        return False
    composed, plain = unicodedata.normalize("NFC", other).lower(), normalise(other).lower()
    plain = plain.replace("−", "-")
    for part in _SHIFTED_NUMBER.findall(unicodedata.normalize("NFC", text).lower()):
        lost = part not in composed and normalise(part).translate(_PLAIN_MARKS) in plain
        raised = "^" in part and re.search("[²³¹\u2070-\u207f]", composed)  # 10^2 is 10².
        if lost and not raised and not _SAME_IF_PLAIN.fullmatch(part):
            return True
    return False


@functools.lru_cache(maxsize=32_768)
def _cased_parts(text: str) -> dict[str, str]:
    """Its words and paths, by their spelling in lower case."""
    text = normalise(text)
    paths = _PATH.findall(text) if "/" in text else []
    return {part.lower(): part for part in (*_WORD.findall(text), *paths)}


def _are_ids(first: str, second: str) -> bool:
    """Two spellings of one word, as `aB3xQ` and `Ab3Xq` are, and `iPhone` and `IPHONE` are not."""
    humps = [len(re.findall(r"[a-z]\d*[A-Z]|[A-Z]\d*[A-Z]\d*[a-z]", x)) for x in (first, second)]
    if 6 <= len(first) <= 4 * max(humps):  # No name changes its case so often.
        return True
    if any(word.islower() or word.isupper() for word in (first, second)):
        return any(humps) and bool(re.search(r"[A-Za-z]\d+[A-Za-z].*\d", first))
    if re.search(r"\d", first):
        return any(humps) and not re.fullmatch(r"[A-Za-z]{4,}\d+|\d+[A-Za-z]{1,4}", first)
    return all(humps) and first[1:] != second[1:] and first.isalpha()
