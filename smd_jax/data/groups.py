"""Lists whose rows have a category or a cluster."""

import collections
import logging
from collections.abc import Iterable

from smd_jax.base import InputError, option
from smd_jax.data.pairs import Pairs
from smd_jax.data.text_lists import TextList
from smd_jax.tables.spelling import class_key, clean_label

_log = logging.getLogger(__name__)

_NO_GROUP = "-1"  # As clustering libraries mark a row that is alone.


def group_keys(cells: Iterable[str]) -> list[str | None]:
    """What all spellings of a group share, or None for a row that is in no group."""
    keys = (label and class_key(label) for label in map(clean_label, cells))
    return [None if key == _NO_GROUP else key for key in keys]


def matching_pairs(listed: TextList, column: str) -> Pairs:
    """Each text with the next of its group, in a ring. One that is alone is paired with itself."""
    cells, flag = listed.column(column, option("group_column")), option("group_column")
    if cells == listed.texts:
        raise InputError(f"{flag} and {option('column')} must differ.")
    group_of: dict[str, str] = {}
    blank, clashes = [], []
    for row, (text, key) in enumerate(zip(listed.texts, group_keys(cells), strict=True)):
        if not text.strip() or clean_label(cells[row]) is None:
            blank.append(row)
        elif group_of.setdefault(text, key or f"{_NO_GROUP} {text}") != key and key:
            clashes.append(row)
    for rows, fault in (blank, "no text or no group"), (clashes, "a text that is in another group"):
        if rows:
            message = "%s: left out %s row(s) with %s, such as row %d."
            _log.warning(message, listed.source, f"{len(rows):,}", fault, rows[0])
    members = collections.defaultdict(list)
    for text, key in group_of.items():
        members[key].append(text)
    if len(members) < 2 or len(members) == len(group_of):
        raise InputError(
            f"{listed.source} has {len(group_of):,} different texts in {len(members):,} group(s). "
            f"Training needs two groups, and two texts in one. Is {flag} the right column?"
        )
    rings = (zip(texts, texts[1:] + texts[:1], strict=True) for texts in members.values())
    texts = [pair for ring in rings for pair in ring]
    return Pairs(texts, ["1"] * len(texts), listed.source)
