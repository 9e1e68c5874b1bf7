"""Group the duplicates in one list. With no --model, use the pretrained model.

Prints each group's rows with their scores and their other columns. One row of each group is marked
to keep, and every other is a duplicate of it. Rows count from 0, after any header.

Examples:
  smd dedupe --data=questions.csv --out=groups.csv
  smd dedupe --data=questions.csv --column=title --model=model --drop --out=clean.csv
  smd dedupe --data=products.csv --column=title --column=brand --truth=product --report=groups.html
  smd dedupe --data=this-week.csv --index=seen --out=with-ids.csv
"""

import json
import logging
import sys
from typing import TYPE_CHECKING

from absl import flags

from launch import list_flags, loading, report, runner
from smd_jax.base import InputError

if TYPE_CHECKING:
    from smd_jax.data.text_lists import TextList
    from smd_jax.matching import Duplicates

_THRESHOLD = flags.DEFINE_float(
    "threshold", None, "The lowest score of a duplicate. By default a strict one for the model."
)
_DROP = flags.DEFINE_bool("drop", False, "Write the list without its duplicates, not the groups.")
_REPORT = flags.DEFINE_string("report", None, "Also write an HTML page of the groups.")
_INDEX = flags.DEFINE_string(
    "index", None, "A folder of earlier rows to add these to. Each row gets a lasting group id."
)
_JSON = flags.DEFINE_bool("json", False, "Print the groups and their scores as one JSON object.")

_log = logging.getLogger("launch.dedupe")


def main() -> None:
    source, out = list_flags.DATA.value, list_flags.OUT.value
    if not source:
        raise InputError("Give the list with --data=FILE.")
    writes_table = list_flags.check_outputs(_JSON.value, _DROP.value)

    from smd_jax.data.datasets import read_list

    truth = list_flags.TRUTH.value
    column, layout = list_flags.COLUMN.value, list_flags.layout()
    table = read_list(source, column, layout, besides=truth, original=_DROP.value)
    table.check_path(out)

    from smd_jax.matching.calls import finding
    from smd_jax.matching.duplicates import Request
    from smd_jax.matching.scorer import ListScorer

    model = loading.load_scorer(list_flags.MODEL.value, list_flags.PRECISION.value)
    scorer = ListScorer.of(model, list_flags.POSITIVE.value)
    request = Request(
        threshold=_THRESHOLD.value,
        neighbours=list_flags.NEIGHBOURS.value,
        guards=list_flags.GUARDS.value,
        truth=truth,
        review=list_flags.REVIEW.value,
        report=_REPORT.value,
    )
    with finding(table, scorer, request, _INDEX.value) as found:
        _deliver(found, table, writes_table)
    _log.info(
        "%s of %s rows duplicate another, in %s group(s), at --threshold=%g.",
        *(f"{len(found.drop):,}", f"{found.rows:,}", f"{len(found.groups):,}", found.threshold),
    )


def _deliver(found: "Duplicates", table: "TextList", writes_table: bool) -> None:
    from smd_jax.reports import lines
    from smd_jax.tables import writing

    out = list_flags.OUT.value
    if _DROP.value:
        table.write(out, found.keep)
    elif writes_table:
        writing.write_table(out, *lines.of_groups(found, list_flags.PARTS.value))
    if _JSON.value:
        keys = ["groups", "keepers", "scores", "threshold", "rows", "ids"]
        keys += ["metrics"] * bool(found.metrics) + ["merged", "bridges"] * bool(_INDEX.value)
        keys += ["parts"] * list_flags.PARTS.value
        print(json.dumps({key: getattr(found, key) for key in keys} | {"version": 1}))
    elif found.metrics:
        print(report.truth_table(found.metrics))
    sys.stdout.flush()  # A full disk or a closed pipe must show before an index is saved.


if __name__ == "__main__":
    runner.run(main)
