"""The flags that `dedupe` and `match` share."""

from typing import Any

from absl import flags

from launch import data_flags, loading
from smd_jax.base import InputError
from smd_jax.tables.layout import Layout

DATA = flags.DEFINE_string(
    "data",
    None,
    "A table, a text on each line, a folder or pattern of shards, or - for input. Required.",
)
COLUMN = flags.DEFINE_multi_string(
    "column", None, "The column of texts, by name or from 1. Several form one record"
)
MODEL = flags.DEFINE_string("model", None, loading.MODEL_HELP)
PRECISION = loading.precision_flag()
POSITIVE = flags.DEFINE_string(
    "positive", None, "The model's class that means a match, if its name does not say so."
)
NEIGHBOURS = flags.DEFINE_integer(
    "neighbours", None, "The most candidates to score for each text (usually 32).", lower_bound=1
)
GUARDS = flags.DEFINE_bool(
    "guards", True, "Keep apart texts with a difference that nothing accounts for, such as a name."
)
TRUTH = flags.DEFINE_string(
    "truth", None, "Measure against a column of true groups, or a file of true or labelled pairs."
)
REVIEW = flags.DEFINE_string(
    "review", None, "Write about 200 pairs to label, the most doubtful first, for --labels."
)
LABELS = flags.DEFINE_string(
    "labels", None, "A filled-in review. Its pairs are obeyed, and the confidence learns from them."
)
CONFIDENCE = flags.DEFINE_float(
    "confidence", None, "Keep the links whose probability is at least this. 0.5 errs least."
)
MUST_AGREE = flags.DEFINE_multi_string(
    "must_agree", None, "A column. Rows that hold different values there are never joined"
)
PARTS = flags.DEFINE_bool("parts", False, "Also give the parts of each score and confidence.")
OUT = flags.DEFINE_string(
    "out",
    None,
    "A file to write: .csv, .tsv, .jsonl, .json, .xlsx or .parquet. For shards, a folder.",
)
SCHEDULER = loading.scheduler_flag()

_PAIR_FLAGS = [flags.FLAGS[name] for name in ("left_column", "right_column", "label_column")]
for _flag in _PAIR_FLAGS:  # They say nothing of a list, so --help leaves them out.
    flags.FLAGS.flags_by_module_dict()[data_flags.__name__].remove(_flag)


def layout() -> Layout:
    if given := [flag.name for flag in _PAIR_FLAGS if flag.present]:
        raise InputError(f"--{given[0]} is for pairs. Choose a list's texts with --column.")
    return data_flags.layout()


def rules() -> dict[str, Any]:
    return {flag.name: flag.value for flag in (CONFIDENCE, MUST_AGREE, LABELS)}


def details(found: Any) -> dict[str, Any]:
    """What --json tells of the confidence, and the --parts."""
    keys = ["confidences", "columns", *["parts"] * PARTS.value]
    keys += ["evidence"] * (PARTS.value or CONFIDENCE.value is not None)
    return {key: getattr(found, key) for key in keys}


def folder() -> str | None:
    """--out, if it is to hold shards."""
    from smd_jax.data.shards import is_folder

    return OUT.value if is_folder(OUT.value, DATA.value, SCHEDULER.value) else None


def has_job(*sources: str | None) -> bool:
    """Whether the lists are shards, or go to a cluster."""
    from smd_jax.data.shards import are_shards

    return SCHEDULER.value is not None or any(map(are_shards, sources))


def read(job: Any, source: str, column: Any, layout: Layout, **options: Any) -> Any:
    """Through the `job`, if there is one."""
    from smd_jax.data.datasets import read_list

    if job and job.files(source):
        options.pop("original", None)
        return job.read(source, column, layout, **options)
    listed = read_list(source, column, layout, **options)
    return job.placed(listed) if job else listed


def check_outputs(json: bool, drop: bool = False, merge: bool = False) -> bool:
    """Whether to write the table. Without --out, it gives way to the JSON and to the metrics."""
    from smd_jax.tables import writing

    if not (drop or folder()):  # Which writes any kind of file that it has read.
        writing.check_format(OUT.value)
    if drop and SCHEDULER.value is not None and not folder():
        raise InputError("With --scheduler, --drop writes shards. Give a folder as --out.")
    taken = "--json" if json else "--truth" if TRUTH.value else None
    if taken and (OUT.value == "-" or ((drop or merge) and not OUT.value)):
        raise InputError(f"{taken} takes standard output, so give the table a file with --out.")
    return bool(OUT.value or not taken)
