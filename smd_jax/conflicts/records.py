"""A row of several columns, and the cells that stand for no value."""

import re
from collections.abc import Iterable
from typing import Any, Self

# As spreadsheets, databases, pandas and R write a missing value. `Nat` and `Nan` are names.
_PLACEHOLDER = re.compile(r"(?i:#?n/a|n\.a\.|null|\(null\))|NA|<NA>|None|NaN|nan|NaT|\\N|[-–—]*")


class Record(str):
    """The text that a model reads of a row, which remembers each column's cell."""

    fields: tuple[str, ...]

    def __new__(cls, fields: Iterable[str]) -> Self:
        fields = tuple("" if is_blank(field) else str(field).strip() for field in fields)
        record = super().__new__(cls, joined(fields))
        record.fields = fields
        return record

    def __reduce__(self) -> tuple[Any, ...]:
        """Its fields are clean already, and many records pass between processes."""
        return _bare, (str(self),), vars(self)

    def __eq__(self, other: object) -> bool:
        return self.fields == other.fields if isinstance(other, Record) else str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def _bare(text: str) -> Record:
    return str.__new__(Record, text)


def joined(fields: Iterable[str]) -> str:
    return ", ".join(filter(None, (field.strip().rstrip(",") for field in fields)))


def is_blank(cell: str) -> bool:
    return _PLACEHOLDER.fullmatch(cell.strip()) is not None


def fields_of(text: str) -> tuple[str, ...]:
    return text.fields if isinstance(text, Record) else (text,)
