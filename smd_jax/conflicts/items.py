"""Reads a text as the items that another text has to account for."""

import functools
import html
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from smd_jax.conflicts import english, foreign, lexicon
from smd_jax.conflicts.foreign import Tongue
from smd_jax.conflicts.kinds import ADDRESS, CODE, MARK, NAME, NUMBER, SYMBOL, WORD
from smd_jax.text import numbers
from smd_jax.text.markup import TAG, TARGET, without_escapes
from smd_jax.text.tokens import normalise
from smd_jax.text.vocabulary import LETTER, UNSPACED

_CURRENCIES = "$€£¥₹₩₽₺₫¢"
_ITEM = re.compile(
    rf"""\ ?(?:
      (?P<plain> (?<!\d) [a-z]{{2,}} (?= [,?]?(?:\ [^\dn]|$) ) )  # Only to be quick.
    | (?P<markup> (?i:{TAG}) | {TARGET} )
    | (?P<address>
          (?<![\w.+-]) (?: [a-zA-Z]{{2,9}}:// | www\. | [\w.+-]{{1,64}}@(?=\w)
            | [\w.-]{{1,64}}\.[a-z]{{2,}}/ ) [^\s<>"]*[\w/=]
        | (?<!\S) (?: [~.]*/ | [A-Za-z]:\\ ) [\w.~/\\-]*[\w/] )
    | (?P<option> (?<!\S) --?[A-Za-z]\b(?![-']) )
    | (?P<numero> \b[Nn]o\.(?=\ ?\d) )
    | (?P<denial> \b(?i:[a-z]+\ ?n't)\b )
    | (?P<date> {numbers.DATE} )
    | (?P<time> {numbers.TIME} )
    | (?P<country> (?<![\w)]) \+\d{{1,3}} (?=[ .(-]+\d(?:[ .()-]*\d){{7}}) )
    | (?P<amount>
        (?P<sign> (?<![\w)\].-])- | (?<=[{UNSPACED}\uac00-\ud7a3])- | (?<=\d[eE])-
          # Accounts put a loss in brackets.
          | ^\((?=[\d,]+\)$) | \((?=(?:[{_CURRENCIES}][\d.,]+|[\d,]+\.\d\d)\))
          | (?:(?<=\bis\ )|(?<=\bwas\ )|(?<=\bof\ )|(?<=[:=]\ ))
            \((?=\d[\d,]{{2,}}\)(?!\ ?\d)) )?
        (?: (?P<currency>[{_CURRENCIES}]) \ ? (?P<inner_sign>-)? )?
        (?P<digits> {numbers.NUMBER} ) (?i:(?:st|nd|rd|th)\b)? (?P<last_sign>-$)? )
    | (?P<word> (?i:'(?:s|re|ve|ll|d|m))\b | {LETTER}+ | [{UNSPACED}] | &(?!&) )
    | (?P<symbol> [<>=!+*/%&|^~:-]=+ | [=-]> | && | \|\| | << | >> | \+\+
        | (?<=\w)--(?![\w\ -]) | (?<!\S)[:;]-?[()DP](?!\S) | \S )
    )""",
    re.VERBOSE,
)
_RAISED = re.compile("[²³¹\u2070-\u207f]+")
_AREA = re.compile(r"(?<![a-z])([ckm]?m|ft|in|yd|mi)\^(?=[23]\b)", re.I)
_OWN_NUMBER = re.compile(r"(?<=\d)(?=[¼-¾\u2080-\u2089\u2150-\u215f\u2460-\u2473])")
_PLAIN_SIGNS = str.maketrans("\u2010\u2011\u2012\u2013\u2014\u2212⁄×÷", "------/*/", "®©\ufe0f")
_EMPHASIS = re.compile(r"(?<![\w*)])(\*{1,3}|`+)(?=\S)([^*`]{1,300}?)(?<=\S)\1(?![\w*(])")
_STRUCK = re.compile(r"~~(?=\S)([^~]{1,300})(?<=\S)~~")
_OPERATION = re.compile(
    r"""[\w)](\ ?)(?:[<>!=]?=|[*+^<>]|&&|\|\|)\1[\w(] | \b[a-z]\+\+ | \+\+[a-z]
      | [a-z][(\[](?!s\))[\w"':-] | [(\[]-?\d+,\ ?-?\d+[)\]]  # A call, an index or an interval.
    """,
    re.VERBOSE,
)
_OF_CODE = re.compile(r"[=*+^<>&|(\[]")
_OPERAND_BEFORE, _OPERAND_AFTER = re.compile(r"(?:\d|\b\w|\)) ?$"), re.compile(r" ?(?:\d|\w\b|\()")
_UNIT = re.compile(rf" ?(?:[%{_CURRENCIES}]|(?:[kmc]?[gml]|lbs?|oz|eur|usd|gbp)\b)", re.I)
_PAUSES = ",;:.?!()[]、。،"
_VERSION = re.compile(r"\b(?:[vw]ers\w+|верси\w+|sürüm\w*|phiên bản|v)\.? ?$", re.I)
_NEXT_WORD = re.compile(r" ?([^\W\d]+)")


class Item(NamedTuple):
    """A word, a number or a symbol. Items with one `key` are the same.

    Attributes:
        start, end: Its place in `Reading.text`.
        clause: How many commas and the like stand before it.
    """

    key: str
    kind: str
    start: int
    end: int
    clause: int


_item: Any = functools.partial(tuple.__new__, Item)  # Far quicker than `Item` itself.


class Reading(NamedTuple):
    """`prose` says that the text is English sentences, and `code` that it has operators.

    Its `tongue` is that of the whole text or record of which it is a part.
    """

    text: str
    items: list[Item]
    keys: list[str]
    prose: bool
    code: bool
    tongue: Tongue

    @property
    def foreign(self) -> bool:
        return self.tongue.lead > 0

    def shown(self, first: Item, last: Item | None = None) -> str:
        return self.text[first.start : (last or first).end]


def spelt_out(text: str) -> str:
    """As `normalise`, with plain dashes and digits too. But `10²` becomes `10^2`, not `102`."""
    if not text.isascii():
        text = _OWN_NUMBER.sub(" ", _RAISED.sub(r"^\g<0>", text.replace("™", "")))
        text = normalise(text).translate(_PLAIN_SIGNS)
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
    return " ".join((_AREA.sub(r"\1", text) if "^" in text else text).split())


def read(text: str, tongue: Tongue | None = None) -> Reading:
    """`tongue` is that of the record of which the text is a field, if it is one."""
    return _read(text, tongue or foreign.tongue_of(text))


@functools.lru_cache(maxsize=1024)
def _read(text: str, tongue: Tongue) -> Reading:
    text = spelt_out(without_escapes(text))
    text = _EMPHASIS.sub(r"\2", text) if "*" in text or "`" in text else text
    text = _STRUCK.sub(r"<s>\1</s>", text) if "~~" in text else text
    items = _items(text, tongue)
    if not numbers.NUMERALS.keys().isdisjoint(keys := [item[0] for item in items]):
        items = _with_numerals(items, text)
        keys = [item.key for item in items]
    words = [item[0] for item in items if item[1] == WORD]
    return Reading(text, items, keys, _is_prose(text, words), _is_code(text), tongue)


def _is_prose(text: str, words: list[str]) -> bool:
    ends = text.endswith((".", "?", "!"))
    articles = sum(map(english.ARTICLES.__contains__, words))
    if english.OF_SENTENCES.isdisjoint(words) and articles + ends < 2:
        return False
    # One word may be a part of a name, unless the text starts with it.
    small = english.OF_GRAMMAR.__contains__
    is_sentence = ends or small(words[0]) or sum(map(small, words)) > 1
    return is_sentence and 2 * sum(map(is_common, words)) > len(words)


@functools.lru_cache(maxsize=16_384)
def is_common(word: str) -> bool:
    return word in english.FUNCTION_WORDS or lexicon.has(lexicon.COMMON, word)


def _items(text: str, tongue: Tongue) -> list[Item]:
    clause, opens, shouted, last = 0, True, text.isupper(), ""
    items: list[tuple[str, str, int, int, int]] = []
    for found in _ITEM.finditer(text):
        group: Any = found.lastgroup
        (start, end), part = found.span(group), found[group]
        if group == "plain" and part not in english.CONTRACTIONS:
            items.append((part, WORD, start, end, clause))
            opens, last = False, part
            continue
        if group in ("plain", "word"):
            key = english.SHORTENED.get(part.lower(), part) if part[0] in "'&" else part.lower()
            kind = _kind_of_word(text, start, end, opens, shouted)
            for word in english.CONTRACTIONS.get(key, (key,)):
                items.append((word, kind, start, end, clause))
        elif group != "symbol":
            items += [(*x, start, end, clause) for x in _others(found, group, text, tongue)]
        elif of_symbol := _kind_of_symbol(text, start, end):
            key = part.replace("'", '"') if _is_code(text) else part
            items.append((key, of_symbol, start, end, clause))
        elif part in _PAUSES:
            if last.lower() in foreign.NEGATIONS and _may_be_denied(text, end, tongue):
                items.append((",", SYMBOL, start, end, clause))
            clause += not (part == "." and _is_initial(text, start))
        opens, last = (opens and group in ("markup", "symbol")) or part in ".?!:", part
    return list(map(_item, items))


def _may_be_denied(text: str, start: int, tongue: Tongue) -> bool:
    """Whether a pause here keeps a negation from the next word, as in `No, quiero pagar`."""
    word = _NEXT_WORD.match(text, start)
    if word is None:
        return False
    return word[1].lower() not in english.FUNCTION_WORDS or tongue.lead > 0


def _kind_of_word(text: str, start: int, end: int, opens: bool, shouted: bool) -> str:
    """Says whether the word `opens` a sentence, and whether the whole text is in capitals."""
    word, after = text[start:end], text[end : end + 2]
    if word[0] in "'&":
        return WORD
    if len(word) <= 3 and (
        text[start - 1 : start].isdecimal() or after.lstrip("-")[:1].isdecimal()
    ):
        return CODE if word.isascii() else WORD
    if len(word) == 1 and word.isascii():
        is_word = word in "ai" or (word == "A" and (opens or shouted))
        is_word = is_word or (word == "I" and not _follows_name(text, start))
        return WORD if is_word and re.match(r"['?]| [\w\"'$]", after) else CODE
    if shouted or word == word.lower():
        return WORD
    # As in `Correction: ...` and in `Hope Walker`.
    if not (opens and word.istitle()):
        return NAME
    is_small = word.lower() in english.FUNCTION_WORDS
    return NAME if not is_small and re.match(": | [A-Z][a-z]", text[end : end + 3]) else WORD


def _is_initial(text: str, end: int) -> bool:
    return text[end - 1 : end].isalpha() and not text[max(end - 2, 0) : end - 1].isalnum()


def _follows_name(text: str, start: int) -> bool:
    """As the numeral does in `Henry I`, and the pronoun does not in `Can I`."""
    last = re.search(r"(?:-|\b([A-Z]\w+) )$", text[max(start - 30, 0) : start])
    return last is not None and (last[1] or "").lower() not in english.FUNCTION_WORDS


def _kind_of_symbol(text: str, start: int, end: int) -> str | None:
    """None for mere punctuation."""
    symbol, before, after = text[start:end], text[max(start - 3, 0) : start], text[end : end + 3]
    if symbol in "'\":._" and after[:1].strip() and _is_code(text):
        return SYMBOL if before[-1:].strip() else None
    if symbol in ",.?;":
        return None
    if len(symbol) > 1 or symbol in "%@*‰":
        return SYMBOL
    if symbol == "!":
        return SYMBOL if before[-1:] in " (=&|" and re.match(r"[\w(]", after) else None
    if symbol in "-/:":
        if symbol != ":" and _is_code(text):
            return SYMBOL
        between = _OPERAND_BEFORE.search(before) and _OPERAND_AFTER.match(after)
        if between or before[-1:] == after[:1] == " ":
            return MARK
        is_grade = symbol == "-" and re.search(r"\b[A-Z]{1,2}$", before) and not after[:1].strip()
        return SYMBOL if is_grade else None
    if symbol in "'\"":  # Feet and inches.
        return SYMBOL if before[-1:].isdecimal() and text.count(symbol, 0, start) % 2 == 0 else None
    if symbol == "#":
        return SYMBOL if before[-1:].isalpha() or after[:1].isalpha() or _is_code(text) else None
    if symbol in "()[]":
        return SYMBOL if _is_code(text) else None
    return SYMBOL if unicodedata.category(symbol)[0] == "S" and symbol != "`" else None


@functools.lru_cache(maxsize=1)
def _is_code(text: str) -> bool:
    return bool(_OF_CODE.search(text) and _OPERATION.search(re.sub(TAG, " ", text)))


def _others(
    found: re.Match[str], group: str, text: str, tongue: Tongue
) -> Iterator[tuple[str, str]]:
    """The key and the kind of each item in a match that is no plain word or symbol."""
    part = found[group]
    if group == "amount":
        measured = bool(found["currency"] or _UNIT.match(text, found.end()))
        sign = "-" * bool(found["sign"] or found["inner_sign"] or found["last_sign"])
        is_version = _VERSION.search(text, max(found.start(group) - 12, 0), found.start(group))
        yield (
            sign + foreign.number(found["digits"], Tongue() if is_version else tongue, measured),
            NUMBER,
        )
        yield from [(found["currency"], SYMBOL)] if found["currency"] else ()
    elif group in ("date", "time"):
        yield numbers.date(part) if group == "date" else numbers.time(part), NUMBER
    elif group == "denial":
        verb = part[:-3].strip().lower()
        yield from ((english.SHORTENED.get(verb, verb), WORD), ("not", WORD))
    elif group == "address":
        [(host, path)] = re.findall(r"^(?:\w+://)?(?:www\.)?([^/?#]*)(.*)", part, re.I)
        yield host.lower() + (path.rstrip("/") if host else path), ADDRESS
    elif group == "option":
        yield part, SYMBOL
    elif tag := re.match(r"<(\w+)", part.lower()):
        target = re.search(r"""(?:href|src)\s*=\s*["']?([^"'\s>]+)""", html.unescape(part))
        if tag[1] in ("s", "del") and tag[1] in _closed_tags(text):  # It takes back its words.
            yield "~~" + text[found.end() : found.end() + 300].lower().partition("</")[0], SYMBOL
        elif tag[1] in ("br", "hr", "img") or part.endswith("/>") or tag[1] in _closed_tags(text):
            yield f"<{target[1] if target else tag[1]}>", MARK
        else:  # A tag that nothing closes formats nothing, so the text is about it.
            yield tag[1], CODE
    elif group == "country":
        yield part, MARK
    elif part.startswith("]("):
        yield f"<{part[2:-1]}>", MARK


@functools.lru_cache(maxsize=1)
def _closed_tags(text: str) -> set[str]:
    return set(re.findall(r"</(\w+)", text.lower()))


def _with_numerals(items: list[Item], text: str) -> list[Item]:
    """Numerals in letters become numbers, and `two hundred and six` becomes one."""
    found: list[Item] = []
    for item in items:
        if item.key not in numbers.NUMERALS:
            found.append(item)
            continue
        after_and = len(found) > 1 and found[-1].key == "and" and found[-2].key.endswith("00")
        last = found[-1 - after_and] if found else item
        so_far = "1" if last.key == "a" else last.key
        goes_on = item.key in numbers.SCALES or text[last.end - 1].isalpha()
        if (
            goes_on
            and last.clause == item.clause
            and item.key not in numbers.ROMAN
            and so_far.isdecimal()
            and len(so_far) < 13
            and (value := numbers.continued(int(so_far), numbers.NUMERALS[item.key]))
        ):
            found[-1 - after_and :] = [last._replace(key=str(value), kind=NUMBER, end=item.end)]
        else:
            found.append(item._replace(key=str(numbers.NUMERALS[item.key]), kind=NUMBER))
    return found
