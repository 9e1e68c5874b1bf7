"""Tables held by other libraries: data frames, Hugging Face datasets, records and dicts of columns.

They are known by their attributes, or by Arrow's stream interface, so none of those libraries is
imported.
"""

import collections
import dataclasses
import logging
import math
import numbers
import sys
from collections.abc import Callable, Iterable, Mapping, Set, Sized
from typing import Any

import numpy as np

from smd_jax.base import InputError
from smd_jax.data import nesting
from smd_jax.data.columns import Columns, find_columns, record
from smd_jax.tables import names
from smd_jax.tables.layout import Layout, each_of
from smd_jax.tables.rows import SAMPLE_ROWS, Table

_log = logging.getLogger(__name__)

SOURCE = "the table"
_UNLABELLED = -1  # As Hugging Face's datasets have it.


@dataclasses.dataclass(frozen=True)
class LabelColumn:
    """Labels in their own type, None where missing, and the names that whole numbers stand for."""

    values: list[Any]
    names: list[str] | None = None

    def named(self) -> list[Any]:
        if self.names is None:
            return self.values
        return [None if value is None else self.names[value] for value in self.values]


@dataclasses.dataclass(frozen=True)
class _Frame:
    header: list[Any]
    column: Callable[[int], Any]
    features: Mapping[str, Any] | None = None


def is_table(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(row, Mapping) for row in value)
    if _is_stream(value):  # It may be read only once. A lone column has chunks, or one type.
        return not any(hasattr(type(value), x) for x in ("chunks", "dtype"))
    if hasattr(type(value), "collect_schema"):
        raise InputError("This table is lazy, so it has no rows yet. Call its `collect` first.")
    has_columns = hasattr(value, "column_names") or hasattr(value, "columns")
    return isinstance(value, Mapping) or (has_columns and getattr(value, "ndim", 2) == 2)


def has_splits(value: Any) -> bool:
    """Whether it is a `DatasetDict`, or any other dict of tables."""
    return isinstance(value, Mapping) and bool(value) and all(map(is_table, value.values()))


def train_and_dev(splits: Mapping[str, Any]) -> tuple[Any, Any | None]:
    """Those two tables of a `DatasetDict`."""
    if "train" not in splits:
        raise InputError(f"The data set has no 'train' split. Choose one of {list(splits)}.")
    names = ("validation", "dev", "val", "valid", "validation_matched")
    return splits["train"], next((splits[name] for name in names if name in splits), None)


def read_table(
    table: Any, *, labelled: bool = True, prefer_scores: bool = False, triplets: bool = False
) -> tuple[list[tuple[str, str]], LabelColumn | None]:
    """The pairs in their order, whatever the index says, and their labels if there are any.

    With `triplets`, a column named `positive` and any named `negative` give labelled pairs.
    """
    frame = _frame(table)
    columns = [frame.column(i) for i in range(len(frame.header))]
    _check_lengths(columns)
    if not any(map(len, columns)):
        return [], None
    if flat := _flattened(frame, columns):
        frame, columns = flat, list(map(flat.column, range(len(flat.header))))
    found = _find(frame.header, columns, labelled, prefer_scores)

    def read(side: list[int]) -> list[str]:
        if len(side) > 1:
            return _records(frame, side)
        return _texts(_plain(columns[side[0]]), frame.header[side[0]])

    left = read(found.left)
    texts = list(zip(left, read(found.right), strict=True))
    if labelled and triplets and found.negatives is not None:
        wrong = (zip(left, read([i]), strict=True) for i in found.negatives)
        texts += (pair for some in wrong for pair in some if pair[1].strip())
        return texts, LabelColumn([1] * len(left) + [0] * (len(texts) - len(left)))
    if found.label is None:
        return texts, None
    feature = (frame.features or {}).get(frame.header[found.label])
    return texts, _label_column(_plain(columns[found.label]), feature)


def has_text_pairs(table: Any) -> bool:
    """Whether two of its columns are named as a pair of texts."""
    return names.text_columns(list(map(str, _frame(table).header))) is not None


def read_texts(
    data: Any, column: Any, argument: str | None = "column", or_else: Any = None
) -> list[str]:
    """The texts of a sequence, or of a table's column or columns. A missing value is a blank text.

    `argument` is what sets `column`, if anything can. With no `column`, those that are named
    `or_else` come first.
    """
    if is_table(data := collected(data)):
        frame = _frame(data)
        fields = text_columns(frame.header, column, argument, or_else)
        if len(fields) > 1:
            return _records(frame, fields)
        return read_texts(frame.column(fields[0]), None)
    for row, item in enumerate(data):
        if not isinstance(item, str) and not _is_missing(item):
            raise InputError(f"Row {row} holds {item!r:.60} where one text should be.")
    return [str(item) if isinstance(item, str) else "" for item in data]


def collected(data: Any) -> Any:
    """A table or a list that can be read more than once, from any table, sequence or stream."""
    if is_table(data := _from_arrow_stream(data)):
        return data
    if isinstance(data, str | bytes | Set) or not isinstance(data, Iterable):
        raise InputError(f"Expected a list of texts, but got {type(data).__name__}.")
    return _plain(data[:, 0] if isinstance(data, np.ndarray) and data.shape[1:] == (1,) else data)


def text_columns(header: list[Any], column: Any, argument: str | None, or_else: Any) -> list[int]:
    """The positions of those that `read_texts` reads."""
    chosen: list[Any] = each_of(column)
    spelt_as = {str(name): name for name in header}
    if not chosen and all(str(name) in spelt_as for name in each_of(or_else)):
        chosen = [spelt_as[str(name)] for name in each_of(or_else)]
    if not chosen:
        usual = 0 if len(header) == 1 else names.text_column(list(map(str, header)))
        chosen = [None if usual is None else header[usual]]
    counts, places = collections.Counter(header), {x: i for i, x in enumerate(header)}
    for name in chosen:
        if counts[name] != 1:
            fault = "" if name is None else f"There is no one column {name!r}. "
            hint = "Give only the column that holds the texts"
            hint = f"Say which holds the texts with {argument}=" if argument else hint
            raise InputError(f"{fault}{hint}. There are: {header!r:.300}.")
    return [places[name] for name in chosen]


def read_columns(table: Any) -> tuple[list[Any], list[Any]]:
    """The names of a table's columns, and each column as its library holds it."""
    frame = _frame(table)
    columns = [frame.column(i) for i in range(len(frame.header))]
    _check_lengths(columns)
    return frame.header, columns


def read_cells(table: Any) -> tuple[list[str], list[list[str]]]:
    """The names of a table's columns, and each column as a file would spell it."""
    header, columns = read_columns(table)
    return list(map(str, header)), list(map(spelt, columns))


def read_labels(column: Any) -> LabelColumn | None:
    """One column of such a table, which has its own way to mark what is missing. Otherwise None."""
    library = type(column).__module__.partition(".")[0]
    if library not in ("pandas", "polars", "pyarrow", "datasets") or is_table(column):
        return None
    return _label_column(_plain(column), getattr(column, "features", None))


def _check_lengths(columns: list[Any]) -> None:
    for column in columns:
        if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Sized):
            raise InputError(f"Expected each column to be a list, but one is {column!r:.60}.")
    if len(set(map(len, columns))) > 1:
        raise InputError(f"The columns of {SOURCE} differ in length.")


def _is_stream(value: Any) -> bool:
    """Whether Arrow's stream interface is the way to read it. pandas has its own."""
    return hasattr(type(value), "__arrow_c_stream__") and not hasattr(value, "iloc")


def _from_arrow_stream(value: Any) -> Any:
    """An Arrow table or column, if it offers one."""
    if not _is_stream(value) or hasattr(type(value), "column_names"):
        return value
    import pyarrow as pa

    try:
        found = pa.chunked_array(value)
    except pa.ArrowException as error:
        raise InputError(f"Arrow cannot read this table: {error}") from None
    if not pa.types.is_struct(found.type):
        return found
    return pa.Table.from_arrays(found.flatten(), [field.name for field in found.type])


def _frame(table: Any) -> _Frame:
    table = _from_arrow_stream(table)
    if has_splits(table):
        raise InputError(f"Choose one split of the data set, such as data[{next(iter(table))!r}].")
    features = getattr(table, "features", None) if hasattr(table, "with_format") else None
    if hasattr(table, "with_format"):  # A dataset, which may be a stream.
        sized = hasattr(table, "__len__")
        table = table.with_format("arrow")[:] if sized else list(table.with_format(None))
    if isinstance(table, list | tuple):
        keys = list({key: None for row in table for key in row})
        return _Frame(keys, lambda i: [row.get(keys[i]) for row in table], features)
    if isinstance(table, Mapping):
        return _Frame(list(table), list(table.values()).__getitem__)
    if hasattr(table, "column_names"):
        if features is None:  # An Arrow table may have the names that a dataset gave its classes.
            known = names.class_names(getattr(getattr(table, "schema", None), "metadata", None))
            features = {name: LabelColumn([], classes) for name, classes in known.items()}
        return _Frame(list(table.column_names), table.column, features)
    if hasattr(table, "iloc"):  # By position, since pandas lets names repeat.
        return _Frame(list(table.columns), lambda i: table.iloc[:, i])
    return _Frame(list(table.columns), lambda i: table[table.columns[i]])


def _flattened(frame: _Frame, columns: list[Any]) -> _Frame | None:
    """If the texts lie within lists."""
    first = [_listed(_plain(column[:1])[0]) for column in columns]
    header = list(map(str, frame.header))
    flat = [i for i, value in enumerate(first) if isinstance(value, str)]
    if len(flat) > 1 or not (found := nesting.plan(header, first)):
        return None
    rows: list[Any] = []
    for position, row in enumerate(zip(*map(_plain, columns), strict=True)):
        try:
            rows += found[1](list(map(_listed, row)))
        except ValueError as error:
            raise InputError(f"Row {position} of {SOURCE}: {error}.") from None
    return _Frame(found[0], lambda i: [row[i] for row in rows], frame.features)


def _listed(value: Any) -> Any:
    """pandas holds Parquet's lists as arrays."""
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return value.tolist() if isinstance(value, np.ndarray) else value


def _plain(column: Any) -> list[Any]:
    if type(column).__module__.startswith("datasets.") and isinstance(column, Sized):
        column = column[:]  # type: ignore[index]  # Far quicker than going row by row.
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return list(column)


def spelt(column: Any) -> list[str]:
    """pandas turns whole numbers into floats where one is missing, so 3.0 is spelt 3."""
    return [
        "" if _is_missing(x) else str(x).removesuffix(".0") if isinstance(x, float) else str(x)
        for x in _plain(column)
    ]


def _records(frame: _Frame, fields: list[int]) -> list[str]:
    return list(map(record, zip(*(spelt(frame.column(i)) for i in fields), strict=True)))


def _find(header: list[Any], columns: list[Any], labelled: bool, scores: bool) -> Columns:
    shown = list(map(str, header))
    if len(columns) == 2:
        left, right = names.text_columns(shown) or (0, 1)
        positive = names.name_key(shown[right]) == "positive"
        return Columns([left], [right], None, [] if positive else None)
    sample = [
        [str(cell) if _is_scalar(cell) and not _is_missing(cell) else "" for cell in row]
        for row in zip(*(_plain(column[:SAMPLE_ROWS]) for column in columns), strict=True)
    ]
    numbered = all(isinstance(name, numbers.Integral) for name in header)
    table = Table(SOURCE, None if numbered else shown, sample, iter(()))
    try:
        return find_columns(table, Layout(prefer_scores=scores), labelled=labelled)
    except InputError:  # Its advice is about a `Layout`.
        raise InputError(
            f"Cannot tell which two columns of {SOURCE} hold the texts. Keep only those two, or "
            f"name them text1 and text2. Its columns are {shown!r:.300}."
        ) from None


def _texts(column: list[Any], name: Any) -> list[str]:
    odd = [i for i, text in enumerate(column) if not isinstance(text, str)]
    for i in odd:
        if not _is_missing(column[i]):
            raise InputError(
                f"Column {name!r} holds {column[i]!r:.60} at position {i}, not a string."
            )
    if odd:
        _log.warning(
            "Column %r lacks %s text(s), the first at position %d. They are read as empty.",
            *(name, f"{len(odd):,}", odd[0]),
        )
    return [str(text) if isinstance(text, str) else "" for text in column]


def _label_column(column: list[Any], feature: Any) -> LabelColumn:
    values = [None if _is_missing(value) or not _is_scalar(value) else value for value in column]
    class_names = getattr(feature, "names", None)
    # Beside other plain numbers, `Pairs.labelled` decides what -1 is.
    if class_names or (feature is not None and set(values) == {_UNLABELLED}):
        values = [None if value == _UNLABELLED else value for value in values]
    return LabelColumn(values, class_names)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | numbers.Real | np.bool_)


def _is_missing(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    pandas = sys.modules.get("pandas")
    return any(value is getattr(pandas, name, None) for name in ("NA", "NaT")) or value is None
