"""Tells titles, the header and data apart at the top of a separated file."""

import dataclasses
import statistics
from collections.abc import Sequence

from smd_jax.data import names
from smd_jax.data.layout import Layout
from smd_jax.data.rows import MAX_COLUMNS
from smd_jax.data.spelling import clean_label, number, polarity

_MAX_TITLES = 20

Cells = Sequence[str]


@dataclasses.dataclass(frozen=True)
class Top:
    """The number of title rows, whether a header follows, and whether that is only a guess."""

    titles: int
    header: bool
    guessed: bool = False


def find_top(rows: Sequence[Cells], layout: Layout) -> Top:
    """Reads the first rows that are not blank."""
    if layout.header is False:
        return Top(0, False)
    rows = list(map(_shortened, rows))
    if (position := find_named_header(rows, layout)) is not None:
        return Top(position, True)
    titles = 0
    if statistics.median_high(map(_filled, rows)) > 1:
        while titles < _MAX_TITLES and _filled(rows[titles]) == 1:
            titles += 1
    first, body = rows[titles], rows[titles + 1 :]
    if layout.header:
        return Top(titles, True)
    verdict = _judge(first, body)
    if verdict:
        return Top(titles, True, guessed=not any(map(_is_surely_name, first)))
    titles = next((i for i in range(titles) if _may_be_pair(rows[i], first)), titles)
    return Top(titles, False, guessed=verdict is None)


def find_named_header(rows: Sequence[Cells], layout: Layout) -> int | None:
    """The position of a row that names the columns we look for, with only titles above it."""
    chosen = (layout.left, layout.right, layout.label)
    wanted = {names.name_key(c) for c in chosen if isinstance(c, str) and not c.isdecimal()}
    for position, row in enumerate(map(_shortened, rows[:_MAX_TITLES])):
        asked_for = bool(wanted) and wanted <= set(map(names.name_key, row)) and len(row) > 1
        known = names.text_columns(row) and not _holds_label(row)
        if (asked_for or known) and all(_is_title(above, row) for above in rows[:position]):
            return position
    return None


def _shortened(row: Cells) -> Cells:
    """The two ends of a huge cell say as much as all of it."""
    return [cell if len(cell) <= 400 else cell[:300] + cell[-100:] for cell in row[:MAX_COLUMNS]]


def _holds_label(row: Cells) -> bool:
    """`left,right,0` is a pair of words, whereas `left,right,label,2024` is a header."""
    return any(map(_is_value, row)) and not any(map(names.is_label_name, row))


def _is_title(row: Cells, header: Cells) -> bool:
    return _filled(row) < _filled(header) or row[0].startswith("#") or row[0].endswith(":")


def _judge(first: Cells, body: Sequence[Cells]) -> bool | None:
    """Whether a row of unfamiliar words is a header, or None if nothing tells."""
    filled = [cell.strip() for cell in first if cell.strip()]
    if len(filled) > 1 and filled == [str(i) for i in range(len(filled))]:
        return True  # How pandas names columns that have no names.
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
    wordy = [c for c in columns if c and statistics.median(len(cell.split()) for cell in c) > 3]
    return True if wordy else None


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
