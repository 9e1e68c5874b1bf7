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
from smd_jax.matching import work
from smd_jax.matching.work import Held
from smd_jax.tables.stored_rows import Rows, StoredTexts
from smd_jax.text.postings import Indices, Postings, distinct, opens
from smd_jax.text.tokens import Tokens

_log = logging.getLogger(__name__)

BLANK, REMOVED = -1, -2
_ROWS_AT_ONCE = 65_536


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

    def texts(self, chosen: Indices | slice = slice(None)) -> Held:
        rows, texts = self.firsts[chosen], self.row_texts
        many = isinstance(texts, StoredTexts) and 4 * len(rows) > len(self.of_row)
        return work.taken(list(texts) if many else texts, rows)

    def find(self, texts: Held, *, adding: bool = False) -> Indices:
        """Each text's exact repeat, or -1. With `adding`, new ones get the next numbers."""
        return self._find(texts, _keys(texts), adding)

    def added(self, listed: TextList, numbers: Indices | None = None) -> "Records":
        """With more rows. `numbers` are those of their texts, if they have been found."""
        keys = _keys(listed.texts)
        if numbers is None:
            warn_of_blanks(numbers := self._find(listed.texts, keys, True), listed.source)
        is_all = not len(self.of_row) and listed.names == listed.table.names
        found = self.extended(listed.table, listed.texts, numbers, keys)
        return found._replace(source=listed if is_all else None)

    def extended(
        self, table: Rows, texts: Held, numbers: Indices, keys: Indices | None = None
    ) -> "Records":
        of_row, keys = np.append(self.of_row, numbers), _keys(texts) if keys is None else keys
        firsts, old = first_rows(of_row), len(self.firsts)
        keys = keys[firsts[old:] - len(self.of_row)].astype(np.uint32)
        repeats = self.repeats.added(_each, keys, old)  # type: ignore[arg-type]
        if len(self.of_row):
            table, texts = self.table + table, [*self.row_texts, *texts]
        return Records(table, texts, of_row, firsts, repeats)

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

    def _find(self, texts: Held, keys: Indices, adding: bool) -> Indices:
        """Only texts that share their key, with the list or with each other, are read again."""
        rows = np.flatnonzero(keys >= 0)
        rows = rows[np.argsort(keys[rows], kind="stable")]
        places, known = self.repeats.find(keys[rows].astype(np.uint32))
        starts = np.append(opens(keys[rows]), True)
        shared = (known > 0) | (adding & ~(starts[:-1] & starts[1:]))
        first = np.full(len(keys), BLANK)  # A text of the list, or after those one of these.
        first[rows] = len(self.firsts) + rows if adding else BLANK
        rows, places, cuts = rows[shared], places[shared], np.flatnonzero(starts[:-1][shared])
        cuts = cuts[opens(cuts // _ROWS_AT_ONCE)][1:]
        near = [distinct(self.repeats.holders(distinct(x)).ids) for x in np.split(places, cuts)]
        parts, job = list(zip(near, np.split(rows, cuts), strict=True)), work.of(texts)
        calls = (
            job.call(_repeats, job.take(self.row_texts, self.firsts[x]), job.take(texts, y), adding)
            for x, y in parts
        )
        for (old, new), found in zip(parts, job.results(calls), strict=True):
            first[new] = np.concatenate([old, len(self.firsts) + new, [BLANK]])[found]
        is_new = first == len(self.firsts) + np.arange(len(keys))
        later = first >= len(self.firsts)
        first[later] = len(self.firsts) + (np.cumsum(is_new) - 1)[first[later] - len(self.firsts)]
        return first


def _repeats(known: list[str], texts: list[str], adding: bool) -> Indices:
    """The place of each text's first repeat among the `known` and the `texts`, or -1."""
    seen, places, found = Repeats(), list(range(len(known))), dict[str, int]()
    for text in known:
        seen.append(text, repeat_key(text))
    for place, text in enumerate(texts, len(known)):
        if text not in found:
            number = (seen.add if adding else seen.find)(text, repeat_key(text))
            places += [place] * (number == len(places))
            found[text] = places[number] if number >= 0 else BLANK
    return np.array([found[text] for text in texts], np.int64)


def _keys(texts: Held) -> Indices:
    """The hash of each text's `repeat_key`, or -1 for a blank."""
    return np.concatenate(list(work.by_blocks(_keys_of, texts)))


def _keys_of(texts: list[str]) -> Indices:
    keys = list(map(repeat_key, texts))
    return np.where(list(map(bool, keys)), hashes(keys).ids.astype(np.int64), BLANK)


def _each(keys: np.ndarray) -> Tokens:
    return Tokens(keys, np.arange(len(keys) + 1))


def first_rows(of_row: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " texts"]:
    texts, rows = np.unique(of_row, return_index=True)
    return rows[texts >= 0]


def warn_of_blanks(of_row: Int[np.ndarray, " rows"], source: str) -> None:
    if len(blank := np.flatnonzero(of_row == BLANK)):
        _log.warning(
            "In %s, %s row(s) have no text or only a placeholder, such as row %d. They match "
            "nothing.",
            *(source, f"{len(blank):,}", blank[0]),
        )


def hashes(keys: Sequence[str]) -> Tokens:
    return _each(np.array([zlib.crc32(key.encode(errors="ignore")) for key in keys], np.uint32))
