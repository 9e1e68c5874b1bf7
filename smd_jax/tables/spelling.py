"""How people spell numbers, yes and no, and missing values in a label column."""

import functools
import re
import unicodedata

_NUMBER = re.compile(r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_LARGEST = 1e30  # Anything near float32's limit overflows in a loss.
_MISSING = frozenset({"", "-", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "null", "NULL"})
_MISSING |= {"#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}  # Excel's errors.
_NEGATION = re.compile(r"(?:not|non|no) .")

PLAIN_YES = frozenset({"1", "yes", "y", "true"})
PLAIN_NO = frozenset({"0", "no", "n", "false"})
_YES = PLAIN_YES | {
    *("t", "positive", "pos", "duplicate", "duplicates", "dup", "is duplicate", "paraphrase"),
    *("entailment", "entails", "entailed", "equivalent", "same", "similar", "match", "related"),
    *("relevant", "correct", "ja", "wahr", "oui", "vrai", "sí", "si", "verdadero", "sim"),
}
_NO = PLAIN_NO | {
    *("f", "negative", "neg", "different", "distinct", "unique", "dissimilar", "mismatch"),
    *("unrelated", "irrelevant", "incorrect", "nonduplicate", "nonparaphrase", "nonmatch"),
    *("nein", "falsch", "non", "faux", "falso", "não"),
}


@functools.lru_cache(maxsize=4096)
def clean_label(cell: str) -> str | None:
    """The label without outer spaces and with a decimal point, or None if it is missing."""
    label = cell.strip()
    if label in _MISSING:
        return None
    plain = unicodedata.normalize("NFKC", label).replace("\N{MINUS SIGN}", "-")
    return plain.replace(",", ".") if _NUMBER.fullmatch(plain) else label


def number(cell: str) -> float | None:
    """The finite number that a cell spells, if it spells one."""
    label = clean_label(cell)
    if label and label.endswith("%") and label.count("%") == 1:  # As a spreadsheet shows 0.9.
        percent = number(label[:-1])
        return None if percent is None else percent / 100
    if label is None or not _NUMBER.fullmatch(label):
        return None
    value = float(label)
    return value if abs(value) < _LARGEST else None


@functools.lru_cache(maxsize=4096)
def class_key(label: str) -> str:
    """What all spellings of a class share: `Not_Same` and `not same`, or `1` and `1.0`."""
    value = number(label)
    if value is not None:
        return str(int(value)) if value.is_integer() else repr(value)
    folded = unicodedata.normalize("NFKC", label).casefold()
    return " ".join(re.sub(r"(?<=\w)[-_](?=\w)", " ", folded).split())


def polarity(label: str) -> int:
    """1 for a way of saying yes, -1 for a way of saying no, and 0 for anything else."""
    key = class_key(label)
    if key in _YES:
        return 1
    return -1 if key in _NO or _NEGATION.match(key) else 0


def show(cell: str) -> str:
    """A cell for a message: short, in quotes, and with control characters spelt out."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
