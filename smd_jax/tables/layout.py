"""What a user can say about a table when it cannot be told from the file."""

import dataclasses
from collections.abc import Sequence

from smd_jax.base import InputError, option

_SEPARATORS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}

Chosen = str | int | Sequence[str | int] | None  # One column, several, or none.


def each_of(chosen: Chosen) -> list[str | int]:
    if isinstance(chosen, Sequence) and not isinstance(chosen, str):
        return list(chosen)
    return [] if chosen is None else [chosen]


@dataclasses.dataclass(frozen=True)
class Layout:
    """Overrides for reading a table. Whatever is left as None is detected.

    Attributes:
        left: The first text's column, by name or by number from 1. Several form one record.
        right: Likewise for the second text.
        label: The column of classes or scores.
        separator: One character, or `tab`, `comma`, `semicolon`, `pipe` or `space`.
        encoding: Any text encoding that Python knows.
        header: Whether the first row names the columns.
        quoted: Whether double quotes enclose fields, as opposed to being text.
        skip_bad_rows: Leave out rows with the wrong number of fields, with a warning.
        prefer_scores: Where a file has both classes and scores, take the scores.
        sheet: A workbook's sheet, by name or by number from 1.
    """

    left: Chosen = None
    right: Chosen = None
    label: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | None = None
    quoted: bool | None = None
    skip_bad_rows: bool = False
    prefer_scores: bool = False
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            separator = _SEPARATORS.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or separator in '"\r\n':
                raise InputError(
                    f"{option('Layout.separator', self.separator)} cannot be used. Give one "
                    "character, or tab, comma, semicolon, pipe or space."
                )
            object.__setattr__(self, "separator", separator)
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                given = option("Layout.encoding", self.encoding)
                raise InputError(f"{given} is not a known encoding. Try utf-8 or cp1252.") from None


DETECT = Layout()
