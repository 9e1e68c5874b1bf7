"""Group the duplicates in one list. With no --model, use the pretrained model.

Prints each group's rows with their scores and their other columns. One row of each group is marked
to keep, and every other is a duplicate of it. Rows count from 0, after any header.

Examples:
  smd dedupe --data=questions.csv --out=groups.csv
  smd dedupe --data=questions.csv --column=title --model=model --drop --out=clean.csv
"""

import json
import logging

from absl import flags

from launch import list_flags, loading, runner
from smd_jax.base import InputError

_THRESHOLD = flags.DEFINE_float(
    "threshold", None, "The lowest score of a duplicate. By default a strict one for the model."
)
_DROP = flags.DEFINE_bool("drop", False, "Write the list without its duplicates, not the groups.")
_GUARDS = flags.DEFINE_bool(
    "guards", True, "Keep apart texts whose numbers conflict, and others that models misjudge."
)
_JSON = flags.DEFINE_bool("json", False, "Print the groups and their scores as one JSON object.")

_log = logging.getLogger("launch.dedupe")


def main() -> None:
    source, out = list_flags.DATA.value, list_flags.OUT.value
    if not source:
        raise InputError("Give the list with --data=FILE.")
    if _JSON.value and (out == "-" or (_DROP.value and not out)):
        raise InputError("--json takes standard output, so give the table a file with --out.")

    from smd_jax.data.text_lists import read_list
    from smd_jax.tables import names, writing

    writing.check_format(out)
    table = read_list(source, list_flags.COLUMN.value, list_flags.layout())

    from smd_jax.matching import find_duplicates

    found = find_duplicates(
        table.texts,
        loading.load_scorer(list_flags.MODEL.value, list_flags.PRECISION.value),
        threshold=_THRESHOLD.value,
        neighbours=list_flags.NEIGHBOURS.value,
        positive=list_flags.POSITIVE.value,
        guards=_GUARDS.value,
    )
    if _DROP.value:
        table.write(out, found.keep)
    elif out or not _JSON.value:
        rows = (
            [number, row, row == found.keepers[number], score, *table.rows[row]]
            for number, (group, scores) in enumerate(zip(found.groups, found.scores, strict=True))
            for row, score in zip(group, scores, strict=True)
        )
        header = names.beside(["group", "row", "keep", "score"], table.names, str.lower)
        writing.write_table(out, header, rows)
    if _JSON.value:
        report = {"groups": found.groups, "keepers": found.keepers, "scores": found.scores}
        print(json.dumps(report | {"threshold": found.threshold, "rows": found.rows, "version": 1}))
    _log.info(
        "%s of %s rows duplicate another, in %s group(s), at --threshold=%g.",
        *(f"{len(found.drop):,}", f"{found.rows:,}", f"{len(found.groups):,}", found.threshold),
    )


if __name__ == "__main__":
    runner.run(main)
