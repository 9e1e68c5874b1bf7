"""Find each row's best matches in a second list. With no --model, use the pretrained model.

Prints a line for each match, with the columns of both rows. Rows count from 0, after any header.

Examples:
  smd match --data=questions.csv --against=faq.csv --top_k=3
  smd match --data=test.csv --against=train.csv --top_k=1 --threshold=0.94 --out=leaks.csv
  smd match --data=ours.csv --against=theirs.csv --column=title --column=brand --one_to_one
"""

import json
import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from absl import flags

from launch import list_flags, loading, report, runner
from smd_jax.base.errors import InputError, naming_flags
from smd_jax.tables.layout import Layout

if TYPE_CHECKING:
    from smd_jax.data.text_lists import TextList
    from smd_jax.matching import Matches

_AGAINST = flags.DEFINE_string("against", None, "The list or the index to look in. Required.")
_AGAINST_COLUMN = flags.DEFINE_multi_string(
    "against_column", None, "Its column or columns. If unset, those named as --column, or detected"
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
_ONE_TO_ONE = flags.DEFINE_bool("one_to_one", False, "Use each row of either list at most once.")
_JSON = flags.DEFINE_bool("json", False, "Print the matches and their scores as one JSON object.")

_log = logging.getLogger("launch.match")


def main() -> None:
    source, out, column = list_flags.DATA.value, list_flags.OUT.value, list_flags.COLUMN.value
    if not source or not _AGAINST.value:
        raise InputError("Give both lists: --data=FILE and --against=FILE.")
    if source == _AGAINST.value == "-":
        raise InputError("Only one of --data and --against can be standard input.")
    if _ONE_TO_ONE.value and _TOP_K.present and _TOP_K.value > 1:
        raise InputError("--one_to_one gives a row one match at most. Leave --top_k out.")
    writes_table = list_flags.check_outputs(_JSON.value)

    from smd_jax.data.datasets import read_list
    from smd_jax.matching import index, match
    from smd_jax.tables import names, writing

    layout, truth, chosen = list_flags.layout(), list_flags.TRUTH.value, _AGAINST_COLUMN.value
    left = read_list(source, column, layout, besides=truth)
    saved = index.read(_AGAINST.value) if index.is_index(_AGAINST.value) else None
    given = {name: flag.value for name, flag in _AGAINST_LAYOUT.items()}
    with naming_flags({f"Layout.{name}": flag.name for name, flag in _AGAINST_LAYOUT.items()}):
        layout = Layout(**given, skip_bad_rows=layout.skip_bad_rows)
        options: dict[str, Any] = {
            "argument": "against_column",
            "or_else": column,
            "besides": truth,
        }
        right = saved.table if saved else read_list(_AGAINST.value, chosen, layout, **options)

    found = match(
        left,
        saved or right,
        loading.load_scorer(list_flags.MODEL.value, list_flags.PRECISION.value),
        top_k=_TOP_K.value,
        against_column=chosen,
        threshold=_THRESHOLD.value,
        neighbours=list_flags.NEIGHBOURS.value,
        positive=list_flags.POSITIVE.value,
        one_to_one=_ONE_TO_ONE.value,
        guards=list_flags.GUARDS.value,
        truth=truth,
        review=list_flags.REVIEW.value,
    )
    if writes_table:
        theirs = right.names[:-1] if saved else right.names  # An index adds a column of texts.
        others = [*left.names, *(f"match_{name}" for name in theirs)]
        ours = ["row", "rank", "match_row", "score", *["match_group"] * bool(saved)]
        header = names.beside(ours, others, str.lower)
        writing.write_table(
            out, header, _lines(found, left, saved.row if saved else right.rows.__getitem__)
        )
    if _JSON.value:
        more = {key: x for key in ("metrics", "ids") if (x := getattr(found, key)) is not None}
        print(json.dumps({"matches": found.rows, "scores": found.scores, **more, "version": 1}))
    elif found.metrics:
        print(report.truth_table(found.metrics))
    matched = sum(map(bool, found.rows))
    _log.info("%s of %s rows have a match.", f"{matched:,}", f"{len(found.rows):,}")


def _lines(
    found: "Matches", left: "TextList", right: Callable[[int], list[str]]
) -> Iterator[list[Any]]:
    for row, (others, scores) in enumerate(zip(found.rows, found.scores, strict=True)):
        for rank, (other, score) in enumerate(zip(others, scores, strict=True), 1):
            group = [found.ids[row][rank - 1]] if found.ids else []
            yield [row, rank, other, score, *group, *left.rows[row], *right(other)]


if __name__ == "__main__":
    runner.run(main)
