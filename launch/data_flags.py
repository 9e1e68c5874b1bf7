"""The flags that say how to read a table, for when it cannot be told from the file."""

from typing import TYPE_CHECKING

from absl import flags

if TYPE_CHECKING:
    from smd_jax.data import Layout

_LEFT = flags.DEFINE_string("left_column", None, "The first text's column: a name, or 1, 2, ...")
_RIGHT = flags.DEFINE_string("right_column", None, "The second text's column.")
_LABEL = flags.DEFINE_string("label_column", None, "The column of classes or scores.")
_SEPARATOR = flags.DEFINE_string(
    "separator", None, "One character, or tab, comma, semicolon, pipe or space. Detected if unset."
)
_ENCODING = flags.DEFINE_string("encoding", None, "Such as utf-8 or cp1252. Detected if unset.")
_HEADER = flags.DEFINE_bool("header", None, "The first row names the columns. Detected if unset.")
_QUOTED = flags.DEFINE_bool(
    "quoted", None, "Double quotes enclose fields, and are not text. Detected if unset."
)
_SHEET = flags.DEFINE_string("sheet", None, "A workbook's sheet: a name, or 1, 2, ...")
_SKIP_BAD_ROWS = flags.DEFINE_bool(
    "skip_bad_rows", False, "Leave out and count rows with too many or too few fields."
)


def layout() -> "Layout":
    from smd_jax.data import Layout  # Not at the top: it imports NumPy, and --help must not wait.

    return Layout(
        left=_LEFT.value,
        right=_RIGHT.value,
        label=_LABEL.value,
        separator=_SEPARATOR.value,
        encoding=_ENCODING.value,
        header=_HEADER.value,
        quoted=_QUOTED.value,
        skip_bad_rows=_SKIP_BAD_ROWS.value,
        sheet=_SHEET.value,
    )
