"""Tells titles, the header and data apart at the top of a separated file."""

import dataclasses
import re
import statistics
from collections.abc import Sequence

from smd_jax.tables import names
from smd_jax.tables.layout import Layout, each_of
from smd_jax.tables.rows import MAX_COLUMNS
from smd_jax.tables.spelling import clean_label, number, polarity

MAX_TITLES = 20

Cells = Sequence[str]


@dataclasses.dataclass(frozen=True)
class Top:
    """The number of title rows, whether a header follows, and whether that is only a guess."""

    titles: int
    header: bool
    guessed: bool = False


def find_top(rows: Sequence[Cells], layout: Layout, texts: int) -> Top:
    """Reads the first rows that are not blank."""
    if layout.header is False:
        return Top(0, False)
    rows = list(map(_shortened, rows))
    if (position := find_named_header(rows, layout, texts)) is not None:
        return Top(position, True)
    titles = 0
    if statistics.median_high(map(_filled, rows)) > 1:
        while titles < MAX_TITLES and _filled(rows[titles]) == 1:
            titles += 1
    first, body = rows[titles], rows[titles + 1 :]
    if layout.header:
        return Top(titles, True)
    verdict = _looks_like_header(first, body)
    if verdict:
        return Top(titles, True, guessed=not any(map(_is_surely_name, first)))
    titles = next((i for i in range(titles) if _may_be_pair(rows[i], first)), titles)
    return Top(titles, False, guessed=verdict is None)


def find_top_of_column(rows: Sequence[Cells], layout: Layout, *, guess: bool) -> Top:
    """For a text on each line. With `guess`, a word or two above sentences is a header."""
    if layout.header is not None:
        return Top(0, layout.header)
    if find_named_header(rows[:1], layout, 1) is not None:
        return Top(0, True)
    found = guess and is_short(rows[0][0]) and _is_wordy([cells[0] for cells in rows[1:]])
    return Top(0, found, guessed=found)


def find_named_header(rows: Sequence[Cells], layout: Layout, texts: int = 2) -> int | None:
    """The position of a row that names the columns we look for, with only titles above it."""
    chosen = (*each_of(layout.left), *each_of(layout.right), layout.label)
    wanted = {names.name_key(c) for c in chosen if isinstance(c, str) and not c.isdecimal()}
    for position, row in enumerate(map(_shortened, rows[:MAX_TITLES])):
        above, named = rows[:position], bool(names.text_columns(row)) and not _holds_label(row)
        if texts > 1:
            named |= bool(wanted) and wanted <= set(map(names.name_key, row)) and len(row) > 1
        elif all(len(title) == 1 < len(row) for title in above):
            named |= _names_one_text(row, wanted)
        if named and all(_is_title(title, row) for title in above):
            return position
    return None


def is_short(cell: str) -> bool:
    """A word or two that end no sentence."""
    return 0 < len(cell.split()) <= 2 and not cell.rstrip().endswith(tuple(".?!。？"))


def names_sentences(rows: Sequence[Cells]) -> bool:
    """Whether the first row is of plain names, and a column of sentences is below one of them."""
    first, body = rows[0], rows[1:]
    plain = all(is_short(cell) and not re.search(r"^\W*\d|\d\d|\d\W", cell) for cell in first)
    below = [{row[i] for row in body if i < len(row)} for i in range(len(first))]
    fresh = not any(name in column for name, column in zip(first, below, strict=True))
    return plain and fresh and any(_is_wordy(list(column)) for column in below)


def _names_one_text(row: Cells, wanted: set[str]) -> bool:
    if len(row) == 2 and not row[0] and len(row[1].split()) == 1:  # How pandas saves a series.
        return True
    keys = list(map(names.name_key, row))
    # `No` may number the rows, but it more often starts a sentence.
    ids = [cell for cell, key in zip(row, keys, strict=True) if key not in ("", "no") and row[1:]]
    known = wanted & {*keys} or any(map(names.is_text_name, row)) or any(map(names.is_id_name, ids))
    plain = all(len(cell.split()) <= 4 and not cell.endswith(("?", "!", ".")) for cell in row)
    return bool(known) and plain


def _shortened(row: Cells) -> Cells:
    """The two ends of a huge cell say as much as all of it."""
    return [cell if len(cell) <= 400 else cell[:300] + cell[-100:] for cell in row[:MAX_COLUMNS]]


def _holds_label(row: Cells) -> bool:
    """`left,right,0` is a pair of words, whereas `left,right,label,2024` is a header."""
    return any(map(_is_value, row)) and not any(map(names.is_label_name, row))


def _is_title(row: Cells, header: Cells) -> bool:
    return _filled(row) < _filled(header) or row[0].startswith("#") or row[0].endswith(":")


def _looks_like_header(first: Cells, body: Sequence[Cells]) -> bool | None:
    """Whether a row of unfamiliar words is a header, or None if nothing tells."""
    filled = [cell.strip() for cell in first if cell.strip()]
    if len(filled) > 1 and filled == [str(i) for i in range(len(filled))]:
        return True  # How pandas names columns that have no names.
    stem = filled[0].removesuffix("1") if len(filled) > 2 else ""
    if stem and filled == [f"{stem}{i + 1}" for i in range(len(filled))]:
        return True  # As R does, with `V1`, `V2` and so on.
    if any(number(cell) is not None or _is_sentence(cell) for cell in filled):
        return False
    columns = [[row[i] for row in body if i < len(row)] for i in range(len(first))]
    for name, column in zip(first, columns, strict=True):
        values = [cell for cell in column if clean_label(cell)]
        if name.strip() and name in column and len(set(values)) <= len(values) / 2:
            return False  # One of a few classes.
        if clean_label(name) and values and all(map(_is_value, values)):
            return names.is_label_name(name) or not _is_value(name)
    if any(map(_is_surely_name, filled)):
        return True
    if any(len(cell.split()) > 2 for cell in filled):
        return False
    return any(map(_is_wordy, columns)) or any(map(_names_codes, first, columns)) or None


def _names_codes(name: str, column: Cells) -> bool:
    """Whether a word stands above cells that all have a digit, as ids and dates do."""
    return name.isalpha() and len(column) >= 5 and all(re.search(r"\d", cell) for cell in column)


def _is_wordy(column: Cells) -> bool:
    return bool(column) and statistics.median(len(cell.split()) for cell in column) > 3


def _is_surely_name(cell: str) -> bool:
    """`label` names a column, whereas `duplicate` may also be a class."""
    return names.is_label_name(cell) and not polarity(cell)


def _may_be_pair(row: Cells, data: Cells) -> bool:
    """Whether a row with one filled cell is a pair with gaps, rather than a padded title."""
    return len(row) >= len(data) and (_filled(data) <= 2 or _is_value("".join(row)))


def _is_value(cell: str) -> bool:
    return number(cell) is not None or cell.strip().lower() in ("yes", "no", "true", "false")


def _is_sentence(cell: str) -> bool:
    words = len(cell.split())
    return words > 5 or (words > 2 and cell.endswith((".", "!"))) or cell.endswith(("。", "？"))


def _filled(row: Cells) -> int:
    return sum(bool(cell.strip()) for cell in row)
