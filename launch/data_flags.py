"""The flags that say how to read a table, for when it cannot be told from the file."""

from absl import flags

from smd_jax.tables.layout import Layout

_LEFT = flags.DEFINE_multi_string(
    "left_column", None, "The first text's column, by name or from 1. Several form one record"
)
_RIGHT = flags.DEFINE_multi_string("right_column", None, "Likewise for the second text")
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


def layout(*, prefer_scores: bool = False) -> Layout:
    given = (_LEFT, _RIGHT, _LABEL, _SEPARATOR, _ENCODING, _HEADER, _QUOTED, _SHEET, _SKIP_BAD_ROWS)
    fields = {flag.name.removesuffix("_column"): flag.value for flag in given}
    fields |= {key: x[0] for key, x in fields.items() if isinstance(x, list) and len(x) == 1}
    return Layout(**fields, prefer_scores=prefer_scores)  # type: ignore[arg-type]
