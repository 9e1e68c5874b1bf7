"""A folder with `tableA`, `tableB` and files of id pairs, as entity matching has its data."""

import logging
from collections.abc import Callable
from pathlib import Path

from smd_jax.base import option
from smd_jax.data import text_lists
from smd_jax.data.id_pairs import read_id_pairs
from smd_jax.data.pairs import Pairs
from smd_jax.data.text_lists import TextList
from smd_jax.tables import names
from smd_jax.tables.layout import Chosen, Layout
from smd_jax.tables.opening import open_table

_log = logging.getLogger(__name__)


def reader(files: list[Path], layout: Layout) -> tuple[list[Path], Callable[[Path], Pairs]] | None:
    """The files of pairs and a function that reads one, if the two tables are among `files`."""
    stems = {names.name_key(file.name.partition(".")[0]): file for file in files}
    if not (stems.get("tablea") and stems.get("tableb")):
        return None
    tables = stems["tablea"], stems["tableb"]
    left = _records(tables[0], layout.left, layout, "Layout.left")
    right = _records(tables[1], layout.right or layout.left, layout, "Layout.right")

    def read(file: Path) -> Pairs:
        found = read_id_pairs(file, left, right)
        texts = [(left.texts[a], right.texts[b]) for a, b in found.pairs]
        return Pairs(texts, found.labels, found.source, found.lines)

    return [file for file in files if file not in tables], read


def _records(file: Path, chosen: Chosen, layout: Layout, argument: str) -> TextList:
    """Unless some are chosen, a record is all the columns but the ids."""
    if chosen:
        return text_lists.read_file(file, chosen, layout, argument=argument)
    with open_table(file, layout, 1) as table:
        header = table.header or ["text"] * len(table.sample[0])
        fields = [i for i, name in enumerate(header) if not names.is_id_name(name)]
        found = TextList(table.header, text_lists.rows(table), fields, table.source)
    listing = ", ".join(found.names[i] for i in fields)
    _log.info("%s: a record is %s (%s chooses).", file, listing, option(argument))
    return found
