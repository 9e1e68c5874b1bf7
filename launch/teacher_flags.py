"""The flags of `train` that are about a teacher."""

from typing import Any

from absl import flags

from launch import loading
from smd_jax.base import InputError
from smd_jax.base.errors import naming_flags
from smd_jax.models.settings import TEACHER_PAIRS
from smd_jax.tables.layout import Layout

TEACHER = flags.DEFINE_string(
    "teacher",
    None,
    "A slower, better model to learn from, as for `smd score --model`. It scores new pairs that "
    "are formed from your texts. It changes the defaults of `flow`: see docs/training.md.",
)
UNLABELLED = flags.DEFINE_string(
    "unlabelled", None, "More texts for the teacher: a list, as for `smd dedupe`, or pairs."
)
_COLUMN = flags.DEFINE_string(
    "unlabelled_column", None, "Its column of texts: a name, or 1, 2, ... Detected if unset."
)
_ENCODING = flags.DEFINE_string(
    "unlabelled_encoding", None, "As --encoding, which is for the labelled pairs alone."
)
_SEPARATOR = flags.DEFINE_string("unlabelled_separator", None, "Likewise, as --separator.")
_SHEET = flags.DEFINE_string("unlabelled_sheet", None, "Likewise, as --sheet.")
_HEADER = flags.DEFINE_bool("unlabelled_header", None, "Likewise, as --header.")
_PAIRS = flags.DEFINE_integer(
    "teacher_pairs",
    None,
    f"The most pairs that the teacher scores. With no budget given, {TEACHER_PAIRS:,}.",
    lower_bound=1,
)
_MINUTES = flags.DEFINE_float("teacher_minutes", None, "About the longest that it may take.")
_PRECISION = loading.precision_flag("teacher_precision")

_LAYOUT: dict[str, flags.FlagHolder[Any]] = {
    "encoding": _ENCODING,
    "separator": _SEPARATOR,
    "sheet": _SHEET,
    "header": _HEADER,
}


def check() -> None:
    about_texts = [_COLUMN, *_LAYOUT.values()]
    for needed, others in (
        (TEACHER, [UNLABELLED, _PAIRS, _MINUTES, _PRECISION]),
        (UNLABELLED, about_texts),
    ):
        if needed.value is None and (given := [flag.name for flag in others if flag.present]):
            raise InputError(f"--{given[0]} needs --{needed.name}.")


def arguments(skip_bad_rows: bool) -> dict[str, Any]:
    """Those of `PairModel.fit`."""
    from smd_jax.data import unlabelled

    if TEACHER.value is None:
        return {}
    texts = None
    if UNLABELLED.value is not None:
        given = {name: flag.value for name, flag in _LAYOUT.items()}
        with naming_flags({f"Layout.{name}": flag.name for name, flag in _LAYOUT.items()}):
            layout = Layout(**given, skip_bad_rows=skip_bad_rows)
            texts = unlabelled.from_file(UNLABELLED.value, _COLUMN.value, layout)
    return {
        "teacher": loading.load_scorer(TEACHER.value, _PRECISION.value, "teacher"),
        "unlabelled": texts,
        "teacher_pairs": _PAIRS.value,
        "teacher_minutes": _MINUTES.value,
    }
