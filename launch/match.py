"""Find each row's best matches in a second list. With no --model, use the pretrained model.

Prints a line for each match, with the columns of both rows. Rows count from 0, after any header.

Examples:
  smd match --data=questions.csv --against=faq.csv --top_k=3
  smd match --data=test.csv --against=train.csv --top_k=1 --threshold=0.94 --out=leaks.csv
"""

import json
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from absl import flags

from launch import list_flags, loading, runner
from smd_jax.base.errors import InputError, naming_flags
from smd_jax.tables.layout import Layout

if TYPE_CHECKING:
    from smd_jax.data.text_lists import TextList
    from smd_jax.matching import Matches

_AGAINST = flags.DEFINE_string("against", None, "The list to look in. Required.")
_AGAINST_COLUMN = flags.DEFINE_string(
    "against_column", None, "Its column of texts. If unset, one named as --column, or detected."
)
_OWN = "As --{}, which is for --data alone."
_AGAINST_LAYOUT: dict[str, flags.FlagHolder[Any]] = {
    "separator": flags.DEFINE_string("against_separator", None, _OWN.format("separator")),
    "encoding": flags.DEFINE_string("against_encoding", None, _OWN.format("encoding")),
    "sheet": flags.DEFINE_string("against_sheet", None, _OWN.format("sheet")),
    "header": flags.DEFINE_bool("against_header", None, _OWN.format("header")),
}
_TOP_K = flags.DEFINE_integer("top_k", 3, "The most matches for each row.", lower_bound=1)
_THRESHOLD = flags.DEFINE_float("threshold", None, "Leave out matches that score below this.")
_JSON = flags.DEFINE_bool("json", False, "Print the matches and their scores as one JSON object.")

_log = logging.getLogger("launch.match")


def main() -> None:
    source, out, column = list_flags.DATA.value, list_flags.OUT.value, list_flags.COLUMN.value
    if not source or not _AGAINST.value:
        raise InputError("Give both lists: --data=FILE and --against=FILE.")
    if source == _AGAINST.value == "-":
        raise InputError("Only one of --data and --against can be standard input.")
    if _JSON.value and out == "-":
        raise InputError("--json takes standard output, so give the table a file with --out.")

    from smd_jax.data.text_lists import read_list
    from smd_jax.tables import names, writing

    writing.check_format(out)
    layout = list_flags.layout()
    left = read_list(source, column, layout)
    given = {name: flag.value for name, flag in _AGAINST_LAYOUT.items()}
    with naming_flags({f"Layout.{name}": flag.name for name, flag in _AGAINST_LAYOUT.items()}):
        layout, chosen = Layout(**given, skip_bad_rows=layout.skip_bad_rows), _AGAINST_COLUMN.value
        right = read_list(_AGAINST.value, chosen, layout, argument="against_column", or_else=column)

    from smd_jax.matching import match

    found = match(
        left.texts,
        right.texts,
        loading.load_scorer(list_flags.MODEL.value, list_flags.PRECISION.value),
        top_k=_TOP_K.value,
        threshold=_THRESHOLD.value,
        neighbours=list_flags.NEIGHBOURS.value,
        positive=list_flags.POSITIVE.value,
    )
    if out or not _JSON.value:
        others = [*left.names, *(f"match_{name}" for name in right.names)]
        header = names.beside(["row", "rank", "match_row", "score"], others, str.lower)
        writing.write_table(out, header, _lines(found, left, right))
    if _JSON.value:
        print(json.dumps({"matches": found.rows, "scores": found.scores, "version": 1}))
    matched = sum(map(bool, found.rows))
    _log.info("%s of %s rows have a match.", f"{matched:,}", f"{len(found.rows):,}")


def _lines(found: "Matches", left: "TextList", right: "TextList") -> Iterator[list[Any]]:
    for row, (others, scores) in enumerate(zip(found.rows, found.scores, strict=True)):
        for rank, (other, score) in enumerate(zip(others, scores, strict=True), 1):
            yield [row, rank, other, score, *left.rows[row], *right.rows[other]]


if __name__ == "__main__":
    runner.run(main)
