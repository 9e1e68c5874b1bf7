"""A list's rows, and its different texts. Exact repeats count as one, and blanks as none."""

import logging
import zlib
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from smd_jax.base import InputError
from smd_jax.conflicts.repeats import Repeats, repeat_key
from smd_jax.data.text_lists import TextList
from smd_jax.tables.stored_rows import Rows
from smd_jax.text.postings import Indices, Postings, distinct
from smd_jax.text.tokens import Tokens

_log = logging.getLogger(__name__)

BLANK, REMOVED = -1, -2


class Records(NamedTuple):
    """Texts are numbered as they come. A row keeps its number for good.

    Attributes:
        table, row_texts: Each row's cells, and the text or the `Record` that is compared.
        of_row: Each row's text, or else `BLANK` or `REMOVED`.
        firsts: Each text's first row.
        repeats: The texts, by a hash of their `repeat_key`.
        source: The list as it was read, while that is all there is.
    """

    table: Rows = Rows()
    row_texts: Sequence[str] = ()
    of_row: Int[np.ndarray, " rows"] = np.zeros(0, np.int64)
    firsts: Int[np.ndarray, " texts"] = np.zeros(0, np.int64)
    repeats: Postings = Postings()
    source: TextList | None = None

    def texts(self, chosen: Indices | slice = slice(None)) -> list[str]:
        rows = self.firsts[chosen].tolist()
        texts = list(self.row_texts) if 4 * len(rows) > len(self.of_row) else self.row_texts
        return [texts[row] for row in rows]

    def find(self, texts: Sequence[str], *, adding: bool = False) -> Indices:
        """Each text's exact repeat, or -1. With `adding`, new ones get the next numbers."""
        keys = {text: repeat_key(text) for text in dict.fromkeys(texts)}
        places, _ = self.repeats.find(hashes(list(keys.values())).ids)
        near, seen = distinct(self.repeats.holders(distinct(places)).ids), Repeats()
        for text in self.texts(near):
            seen.append(text, repeat_key(text))
        found = {x: (seen.add if adding else seen.find)(x, key) for x, key in keys.items()}
        new = len(self.firsts) + np.arange(len(seen.texts) - len(near))
        return np.concatenate([near, new, [BLANK]])[[found[text] for text in texts]]

    def added(self, listed: TextList, numbers: Indices | None = None) -> "Records":
        """With more rows. `numbers` are those of their texts, if they have been found."""
        if numbers is None:
            warn_of_blanks(numbers := self.find(listed.texts, adding=True))
        is_all = not len(self.of_row) and listed.names == listed.table.names
        return self.extended(listed.table, listed.texts, numbers)._replace(
            source=listed if is_all else None
        )

    def extended(self, table: Rows, texts: Sequence[str], numbers: Indices) -> "Records":
        of_row, texts = np.append(self.of_row, numbers), [*self.row_texts, *texts]
        found = Records(self.table + table, texts, of_row, first_rows(of_row))
        keys = list(map(repeat_key, found.texts(slice(old := len(self.firsts), None))))
        return found._replace(repeats=self.repeats.added(hashes, keys, old))

    def listed(self) -> TextList:
        """All of its cells, to find the truth by."""
        if self.source:
            return self.source
        rows = zip(self.table.take(range(len(self.of_row))), self.row_texts, strict=True)
        return TextList([*self.table.names, ""], [[*x, y] for x, y in rows], [-1], "the index")

    def without(self, rows: list[int]) -> tuple["Records", Bool[np.ndarray, " texts"]]:
        """With these rows erased, and which of the texts are left."""
        of_row, texts = self.of_row.copy(), list(self.row_texts)
        for row in rows:
            if isinstance(row, bool) or not (isinstance(row, Integral) and 0 <= row < len(texts)):
                raise InputError(f"The index has no row {row!r:.60}. Give rows by their numbers.")
            of_row[row], texts[row] = REMOVED, ""
        kept = np.bincount(of_row[of_row >= 0], minlength=len(self.firsts)) > 0
        of_row = np.append(np.cumsum(kept) - 1, [REMOVED, BLANK])[of_row]
        table = self.table.erased(np.array(rows))
        return Records(table, texts, of_row, first_rows(of_row), self.repeats.only(kept)), kept


def first_rows(of_row: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " texts"]:
    texts, rows = np.unique(of_row, return_index=True)
    return rows[texts >= 0]


def warn_of_blanks(of_row: Int[np.ndarray, " rows"]) -> None:
    if len(blank := np.flatnonzero(of_row == BLANK)):
        _log.warning(
            "%s row(s) have no text or only a placeholder, such as row %d. They match nothing.",
            *(f"{len(blank):,}", blank[0]),
        )


def hashes(keys: Sequence[str]) -> Tokens:
    found = np.array([zlib.crc32(key.encode(errors="ignore")) for key in keys], np.uint32)
    return Tokens(found, np.arange(len(keys) + 1))
