"""Score pairs of texts, in input order. With no --model, use the pretrained model.

Examples:
  smd score "Where is my parcel?" "Where has my package got to?"
  smd score --model=model --data=pairs.csv --out=scores.csv
  smd score --data='pairs/*.parquet' --out=scores --scheduler=tcp://127.0.0.1:8786
"""

import codecs
import collections
import json
import shutil
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from absl import flags

from launch import cluster_flags, data_flags, loading, runner
from smd_jax.base import InputError, heap

_MODEL = flags.DEFINE_string("model", None, loading.MODEL_HELP)
_DATA = flags.DEFINE_string(
    "data", None, "A file of pairs, shards, - for standard input, or a set or folder's test split."
)
_OUT = flags.DEFINE_string(
    "out",
    None,
    "A .csv, .tsv, .jsonl, .json, .xlsx or .parquet file to write; .gz compresses. "
    "For shards, a folder.",
)
_KEEP_COLUMNS = flags.DEFINE_bool(
    "keep_columns", False, "Copy the file's other columns, such as ids, after the score and label."
)
_PRECISION = flags.DEFINE_enum(
    "precision",
    "float32",
    ["float32", "bfloat16", "int8"],
    "What matrix products multiply: bfloat16 on a GPU or TPU, or int8 in an encoder on a CPU.",
)
_JSON = flags.DEFINE_bool("json", False, "Print the scores and labels as one JSON object.")
_SCHEDULER = loading.scheduler_flag()

Row = tuple[Any, ...]  # The texts, the score, any label, and any other cells.


def main(words: list[str]) -> None:
    if len(words) != (0 if _DATA.value else 2):
        raise InputError("Give either two texts, each in quotes, or --data=FILE.")
    if _JSON.value and _OUT.value == "-":
        raise InputError("--json and --out=- would both write to standard output. Give one.")
    heap.share_one()
    if _SCHEDULER.value is not None and (words or cluster_flags.are_given()):
        raise InputError("--scheduler shares out the files of --data, and needs no other process.")
    writes = cluster_flags.join(_DATA.value)

    from smd_jax import data
    from smd_jax.api.score_files import PAIRS_AT_ONCE, Scoring
    from smd_jax.data import shards
    from smd_jax.inference.predictor import gives_classes
    from smd_jax.tables import writing
    from smd_jax.text import input_warnings

    source, scheduler = _DATA.value, _SCHEDULER.value
    if (folder := shards.is_folder(_OUT.value, source, scheduler)) and _JSON.value:
        raise InputError("--json prints one object. Leave it out, or give --out a file's name.")
    if folder and cluster_flags.are_given():
        raise InputError("To share shards among several machines, give --scheduler instead.")
    if _OUT.value and not folder:
        writing.check_format(_OUT.value)
    int8, layout = _PRECISION.value == "int8", data_flags.layout()
    model = loading.by_name(_MODEL.value, "int8" if int8 else "float32")
    scoring = Scoring(model, layout, _KEEP_COLUMNS.value, "float32" if int8 else _PRECISION.value)
    if source and _OUT.value and folder:
        scoring.write(source, _OUT.value, scheduler)
        return
    if not source:
        header, rows = scoring.lines(
            iter([data.Chunk(data.Pairs([(words[0], words[1])]), [], [[]])])
        )
    elif scheduler is not None or shards.are_shards(source):
        header, rows = scoring.joined(source, scheduler)
    else:
        options = {"seed": loading.seed_of(scoring.scorer), "chunk_size": PAIRS_AT_ONCE}
        chunks = data.iter_split(source, "test", layout, **options, whole=_KEEP_COLUMNS.value)
        header, rows = scoring.lines(chunks)

    with input_warnings.gathered():
        if not writes:
            collections.deque(rows, 0)
        elif _JSON.value:
            _print_json(header, rows, gives_classes(scoring.scorer))
        elif _OUT.value or source:
            writing.write_table(_OUT.value, header, rows)
        else:
            [(_, _, score, *label)] = rows
            shown = (str(name) if str(name).isprintable() else ascii(name) for name in label)
            print(f"{score:.4f}", *shown, sep="\t")


def _print_json(header: list[str], rows: Iterable[Row], has_labels: bool) -> None:
    """The two lists wait in files, so that memory stays flat and a failure prints nothing."""
    from smd_jax.storage import scratch
    from smd_jax.tables import writing

    with scratch.file() as scores, scratch.file() as labels:

        def noted() -> Iterator[Row]:
            for i, row in enumerate(rows):
                scores.write(b", " * bool(i) + json.dumps(row[2]).encode())
                labels.write(b", " * bool(i) + json.dumps(row[3]).encode() if has_labels else b"")
                yield row

        if _OUT.value:
            writing.write_table(_OUT.value, header, noted())
        else:
            collections.deque(noted(), 0)
        scores.flush()
        labels.flush()
        between, end = ('], "labels": [', "]}") if has_labels else ('], "labels": null', "}")
        for before, values in (('{"scores": [', scores), (between, labels)):
            values.seek(0)
            sys.stdout.write(before)
            shutil.copyfileobj(codecs.getreader("ascii")(values), sys.stdout)
        print(end)


if __name__ == "__main__":
    runner.run(main)
