"""Group the duplicates in one list. With no --model, use the pretrained model.

Prints each group's rows with their scores and their other columns. One row of each group is marked
to keep, and every other is a duplicate of it. Rows count from 0, after any header.

Examples:
  smd dedupe --data=questions.csv --out=groups.csv
  smd dedupe --data=questions.csv --column=title --model=model --drop --out=clean.csv
  smd dedupe --data=products.csv --column=title --column=brand --truth=product --report=groups.html
  smd dedupe --data=people.csv --column=name --column=email --confidence=0.5 --merge --out=one.csv
  smd dedupe --data=this-week.csv --index=seen --out=with-ids.csv
  smd dedupe --data=shards --column=text --drop --out=clean --scheduler=tcp://127.0.0.1:8786
"""

import json
import logging
import sys
from typing import TYPE_CHECKING

from absl import flags

from launch import list_flags, loading, report, runner
from smd_jax.base import InputError, heap

if TYPE_CHECKING:
    from smd_jax.data.text_lists import TextList
    from smd_jax.matching import Duplicates
    from smd_jax.matching.jobs import Job

_THRESHOLD = flags.DEFINE_float(
    "threshold", None, "The lowest score of a duplicate. By default a strict one for the model."
)
_DROP = flags.DEFINE_bool("drop", False, "Write the list without its duplicates, not the groups.")
_MERGE = flags.DEFINE_bool(
    "merge", False, "Write the list with one row for each group, its blanks filled from the others."
)
_REPORT = flags.DEFINE_string("report", None, "Also write an HTML page of the groups.")
_INDEX = flags.DEFINE_string(
    "index", None, "A folder of earlier rows to add these to. Each row gets a lasting group id."
)
_JSON = flags.DEFINE_bool("json", False, "Print the groups and their scores as one JSON object.")

_WORTH_COUNTING = 30_000  # In more rows, to count the likely duplicates takes seconds.
_log = logging.getLogger("launch.dedupe")


def main() -> None:
    source, out = list_flags.DATA.value, list_flags.OUT.value
    if not source:
        raise InputError("Give the list with --data=FILE.")
    if _DROP.value and _MERGE.value:
        raise InputError("--merge leaves the duplicates out too. Give it without --drop.")
    heap.share_one()
    writes_table = list_flags.check_outputs(_JSON.value, _DROP.value, _MERGE.value)

    truth, folder = list_flags.TRUTH.value, list_flags.folder()
    column, layout = list_flags.COLUMN.value, list_flags.layout()

    def read(job: "Job | None") -> "TextList":
        table = list_flags.read(job, source, column, layout, besides=truth, original=_DROP.value)
        table.check_path(None if folder else out)
        return table

    # A fault in one file shows before the model has loaded.
    table = None if list_flags.has_job(source) else read(None)

    from smd_jax.matching.calls import dedupe_job, finding
    from smd_jax.matching.rules import Request
    from smd_jax.matching.scorer import ListScorer

    model = loading.by_name(list_flags.MODEL.value, list_flags.PRECISION.value)
    scorer = ListScorer.of(model, list_flags.POSITIVE.value)
    request = Request(
        threshold=_THRESHOLD.value,
        neighbours=list_flags.NEIGHBOURS.value,
        guards=list_flags.GUARDS.value,
        truth=truth,
        review=list_flags.REVIEW.value,
        report=_REPORT.value,
        merge=_MERGE.value,
        **list_flags.rules(),
    )
    given = _INDEX.value, list_flags.SCHEDULER.value, folder, _DROP.value
    job = dedupe_job(source, scorer, request, *given, column, layout, list_flags.PARTS.value)
    with finding(table := table or read(job), scorer, request, _INDEX.value) as found:
        _deliver(found, table, job if folder else None, writes_table)
    _summarise(found)


def _summarise(found: "Duplicates") -> None:
    cuts = {"threshold": found.threshold, "confidence": found.confidence}
    given = [f"at --{name}={cut:g}" for name, cut in cuts.items() if cut is not None]
    rule = "by the strict default" if given[1:] else given[0]
    if found.confidence is not None:
        report.log_columns(found.columns)
    _log.info(
        "%s of %s rows duplicate another, in %s group(s), %s.",
        *(f"{len(found.drop):,}", f"{found.rows:,}", f"{len(found.groups):,}", rule),
    )
    by_default = _THRESHOLD.value is None and not list_flags.MODEL.value and found.threshold
    if not by_default or _INDEX.value:
        return
    if found.rows > _WORTH_COUNTING and found.confidence is None and not _JSON.value:
        _log.info("--confidence=0.5 also joins the rows that are only likely to be duplicates.")
    elif likely := found.likely:
        _log.info(
            "About %s more row(s) are likely duplicates. --confidence=0.5 joins them too, but "
            "may join look-alikes such as relatives. "
            "%s--report=groups.html shows the doubtful ones.",
            f"{round(likely, 2 - len(str(likely))):,}",
            "On one machine, " * bool(list_flags.SCHEDULER.value),
        )


def _deliver(
    found: "Duplicates", table: "TextList", shards: "Job | None", writes_table: bool
) -> None:
    from smd_jax.matching import merging
    from smd_jax.reports import lines
    from smd_jax.tables import writing

    out = list_flags.OUT.value
    if shards and _DROP.value:
        shards.write_without(found.drop)
    elif shards:
        shards.write_lines(lines.of_groups(found, list_flags.PARTS.value))
    elif _DROP.value:
        table.write(out, found.keep)
    elif _MERGE.value:
        writing.write_table(out, *merging.merged(found))
    elif writes_table:
        writing.write_table(out, *lines.of_groups(found, list_flags.PARTS.value).filled())
    if _JSON.value:
        keys = ["groups", "keepers", "scores", "threshold", "rows", "ids"]
        keys += ["metrics"] * bool(found.metrics) + ["merged", "bridges"] * bool(_INDEX.value)
        values = {key: getattr(found, key) for key in (*keys, "confidence", "likely")}
        print(json.dumps(values | list_flags.details(found) | {"version": 1}))
    elif found.metrics:
        print(report.truth_table(found.metrics))
    sys.stdout.flush()  # A full disk or a closed pipe must show before an index is saved.


if __name__ == "__main__":
    runner.run(main)
