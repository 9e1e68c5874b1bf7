"""Find each row's best matches in a second list. With no --model, use the pretrained model.

Prints a line for each match, with the columns of both rows. Rows count from 0, after any header.

Examples:
  smd match --data=questions.csv --against=faq.csv --top_k=3
  smd match --data=test.csv --against=train.csv --overlap --out=leaks.csv
  smd match --data=test.csv --against=train.csv --overlap --drop --out=clean.csv
  smd match --data=ours.csv --against=theirs.csv --column=title --column=brand --one_to_one
  smd match --data=ours.csv --against=theirs.csv --confidence=0.5 --must_agree=country
  smd match --data=questions.csv --top_k=1 --threshold=0.8 --keep_unmatched
"""

import json
import logging
from typing import Any

from absl import flags

from launch import list_flags, loading, report, runner
from smd_jax.base import heap
from smd_jax.base.errors import InputError, naming_flags
from smd_jax.tables.layout import Layout

_AGAINST = flags.DEFINE_string(
    "against", None, "The list or the index to look in. If unset, the other rows of --data."
)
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
_AGAINST_NAMES = {f"Layout.{name}": flag.name for name, flag in _AGAINST_LAYOUT.items()}
_TOP_K = flags.DEFINE_integer("top_k", 3, "The most matches for each row.", lower_bound=1)
_THRESHOLD = flags.DEFINE_float("threshold", None, "Leave out matches that score below this.")
_ONE_TO_ONE = flags.DEFINE_bool("one_to_one", False, "Use each row of either list at most once.")
_KEEP_UNMATCHED = flags.DEFINE_bool(
    "keep_unmatched", False, "Give a row with no match a line too, as a left join does."
)
_OVERLAP = flags.DEFINE_bool(
    "overlap", False, "Find the rows that share passages, and say how much is shared and where."
)
_DROP = flags.DEFINE_bool("drop", False, "Write --data without the rows that have a match.")
_JSON = flags.DEFINE_bool("json", False, "Print the matches and their scores as one JSON object.")

_log = logging.getLogger("launch.match")


def main() -> None:
    source, column = list_flags.DATA.value, list_flags.COLUMN.value
    if not source or _AGAINST.value == "":
        raise InputError("Give both lists: --data=FILE and --against=FILE.")
    if source == _AGAINST.value == "-":
        raise InputError("Only one of --data and --against can be standard input.")
    if _ONE_TO_ONE.value and _TOP_K.present and _TOP_K.value > 1:
        raise InputError("--one_to_one gives a row one match at most. Leave --top_k out.")
    unused = list_flags.GUARDS, list_flags.PARTS, list_flags.PRECISION
    if _OVERLAP.value and (given := [flag.name for flag in unused if flag.present]):
        raise InputError(f"--overlap goes by shared words alone. Leave --{given[0]} out.")
    if _DROP.value:
        _check_drop()
    heap.share_one()
    writes_table = list_flags.check_outputs(_JSON.value, _DROP.value)

    from smd_jax.data.datasets import read_list_in_parts
    from smd_jax.matching import match, store
    from smd_jax.matching.calls import match_job
    from smd_jax.matching.scorer import ListScorer

    layout, truth, chosen = list_flags.layout(), list_flags.TRUTH.value, _AGAINST_COLUMN.value
    with naming_flags(_AGAINST_NAMES):
        own = {name: flag.value for name, flag in _AGAINST_LAYOUT.items()}
        its_layout = Layout(**own, skip_bad_rows=layout.skip_bad_rows)
    model: Any = list_flags.MODEL.value
    positive, folder = list_flags.POSITIVE.value, list_flags.folder()
    if not _OVERLAP.value:
        model = ListScorer.of(loading.by_name(model, list_flags.PRECISION.value), positive)
    passed: list[Any] = [_TOP_K, _THRESHOLD, _ONE_TO_ONE, _KEEP_UNMATCHED, _OVERLAP]
    passed += list_flags.NEIGHBOURS, list_flags.GUARDS, list_flags.TRUTH, list_flags.REVIEW
    options = {flag.name: flag.value for flag in passed} | list_flags.rules()
    right: Any = _AGAINST.value
    settings = column, chosen, layout, its_layout, list_flags.PARTS.value
    scorer, scheduler = None if _OVERLAP.value else model, list_flags.SCHEDULER.value
    job = match_job(source, right, scorer, options, scheduler, folder, *settings, drop=_DROP.value)

    saved = bool(right) and store.is_index(right)
    usual = store.columns(right) if saved else None
    left = list_flags.read(
        job, source, column, layout, or_else=usual, besides=truth, original=_DROP.value
    )
    if _DROP.value and not folder:
        left.check_path(list_flags.OUT.value)
    with naming_flags(_AGAINST_NAMES):
        names = {"argument": "against_column", "or_else": column}
        if right and not saved and _OVERLAP.value:
            right = (job.read_in_parts if job.files(right) else read_list_in_parts)(
                right, chosen, its_layout, **names
            )
        elif right and not saved:
            right = list_flags.read(job, right, chosen, its_layout, besides=truth, **names)

    with naming_flags(_AGAINST_NAMES if _OVERLAP.value else {}):  # That list is yet to be read.
        found = match(left, right, model, against_column=chosen, positive=positive, **options)
    if _DROP.value and folder:
        job.write_without([row for row, some in enumerate(found.rows) if some])
    elif _DROP.value:
        left.write(list_flags.OUT.value, [row for row, some in enumerate(found.rows) if not some])
    elif writes_table:
        _write(found, job if folder else None)
    (_show_overlaps if _OVERLAP.value else _show)(found)
    matched, what = sum(map(bool, found.rows)), "overlap" if _OVERLAP.value else "have a match"
    _log.info("%s of %s rows %s.", f"{matched:,}", f"{len(found.rows):,}", what)


def _check_drop() -> None:
    if _KEEP_UNMATCHED.value:
        raise InputError("--drop writes only the rows with no match. Leave --keep_unmatched out.")
    if not _AGAINST.value:
        raise InputError("--drop needs --against. For one list, use `smd dedupe --drop`.")
    if not _OVERLAP.value and _THRESHOLD.value is None and list_flags.CONFIDENCE.value is None:
        raise InputError(
            "With no cut, every row has a match. Give --overlap, --threshold or --confidence too."
        )


def _write(found: Any, shards: Any) -> None:
    from smd_jax.reports import lines
    from smd_jax.tables import writing

    parts = list_flags.PARTS.value
    table = lines.of_overlaps(found) if _OVERLAP.value else lines.of_matches(found, parts)
    if shards:
        shards.write_lines(table)
    else:
        writing.write_table(list_flags.OUT.value, *table.filled())


def _show_overlaps(found: Any) -> None:
    if _JSON.value:
        names = "scores", "shares", "match_shares", "spans", "match_spans"
        more = {name: getattr(found, name) for name in names}
        print(json.dumps({"matches": found.rows, **more, "version": 1}))


def _show(found: Any) -> None:
    if _JSON.value:
        more = {key: x for key in ("metrics", "ids") if (x := getattr(found, key)) is not None}
        more |= list_flags.details(found)
        print(json.dumps({"matches": found.rows, "scores": found.scores, **more, "version": 1}))
    elif found.metrics:
        print(report.truth_table(found.metrics))
    if list_flags.CONFIDENCE.value is not None:
        report.log_columns(found.columns)


if __name__ == "__main__":
    runner.run(main)
