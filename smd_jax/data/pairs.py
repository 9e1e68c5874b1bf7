"""Pairs of texts, with their labels and the places they came from."""

import collections
import dataclasses
import logging
import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from smd_jax.base import InputError, TextPairs, option
from smd_jax.data import in_memory
from smd_jax.tables.spelling import class_key, clean_label, number

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, repr=False)
class Pairs:
    """Pairs of texts. Make them with `read_pairs`, `load_dataset` or `Pairs.of`.

    Attributes:
        texts: The left and right text of each pair.
        labels: Each label as it was spelt, or None where it was blank. None with no label column.
        source: The file or data set, for messages.
        lines: The line on which each pair starts.
        groups: The set that each pair came from, where several files were joined.
        label_column: The name of the column that the labels are from.
        class_names: If the file holds class numbers and names them, those names, from class 0 on.
    """

    texts: list[tuple[str, str]]
    labels: list[str | None] | None = None
    source: str = "the input"
    lines: list[int] | None = None
    groups: list[str] | None = None
    label_column: str | None = dataclasses.field(default=None, compare=False)
    class_names: tuple[str, ...] | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        for name in ("labels", "lines", "groups"):
            values = getattr(self, name)
            if values is not None and len(values) != len(self):
                raise InputError(f"There are {len(self):,} pairs but {len(values):,} {name}.")

    @classmethod
    def of(
        cls,
        texts: "Iterable[Any] | Pairs",
        labels: Iterable[Any] | None = None,
        *,
        prefer_scores: bool = False,
    ) -> "Pairs":
        """Checks pairs given in Python: a list, an array, a data frame or a Hugging Face dataset.

        Args:
            texts: The pairs. A table's columns are found as a file's are.
            labels: Strings, numbers or booleans, in place of any in the table. None is blank.
            prefer_scores: As in `Layout`.

        >>> Pairs.of([("A dog runs", "A dog is running")], [True]).labels
        ['True']
        """
        column = None
        if isinstance(texts, Pairs):
            pairs = texts
        elif in_memory.is_table(texts):
            found, column = in_memory.read_table(
                texts, labelled=labels is None, prefer_scores=prefer_scores
            )
            pairs = cls(found, source=in_memory.SOURCE)
        else:
            pairs = cls([_pair(item, i) for i, item in enumerate(_items(texts, "pairs of texts"))])
        if column := column or in_memory.read_labels(labels):
            labels = column.named()
        if labels is None:
            return pairs
        spelt = [_label(item, i) for i, item in enumerate(_items(labels, "labels"))]
        return dataclasses.replace(pairs, labels=spelt, label_column=None, class_names=None)

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"<{len(self):,} pairs from {self.source}>"

    def take(self, indices: Iterable[int]) -> "Pairs":
        """The pairs at these positions, in this order."""
        chosen = [int(i) for i in indices]

        def pick(values: list[Any] | None) -> Any:
            return None if values is None else [values[i] for i in chosen]

        lists = {name: pick(getattr(self, name)) for name in ("texts", "labels", "lines", "groups")}
        return dataclasses.replace(self, **lists)

    def labelled(self, *, keep_minus_one: bool = False) -> "Pairs":
        """The pairs that have a label. Warns of those left out, and refuses to leave none.

        Among classes, -1 marks a pair that has none, unless `keep_minus_one` is set.
        """
        if self.labels is None:
            column = f"Name their column with {option('Layout.label')}."
            hint = column if self.lines else "Pass them."
            hint += " If every pair is a match, label them all 1."
            hint += f" To train on a list with categories, give {option('group_column')}."
            raise InputError(f"Found no labels in {self.source}. {hint}")
        labels = self.labels if keep_minus_one else without_marks(self.labels)
        kept = [i for i, label in enumerate(labels) if label is not None]
        if not kept:
            raise InputError(f"No pair in {self.source} has a label.")
        if len(kept) == len(self):
            return self
        _log.warning(
            "Left out %s of %s pairs for having no label%s (the first: %s).",
            *(f"{len(self) - len(kept):,}", f"{len(self):,}"),
            *(", as -1 says" * (labels != self.labels), self.where(labels.index(None))),
        )
        return self.take(kept)

    def where(self, index: int) -> str:
        """A pair's place, for a message: `pairs.csv, line 4`."""
        source = f"{self.source} ({self.groups[index]})" if self.groups else self.source
        return f"{source}, line {self.lines[index]}" if self.lines else f"{source}, index {index}"


AnyPairs = Pairs | TextPairs


def without_marks(labels: list[str | None]) -> list[str | None]:
    """The labels, with None for -1 if that stands alone or beside classes.

    Beside 1 alone it is a class. So it is beside 0 and 1, if it is about as common as they are.
    """
    counts = collections.Counter(label for label in labels if label is not None)
    marks = {label for label in counts if number(label) == -1}
    keys = {class_key(label) for label in counts.keys() - marks}
    if not marks:
        return labels
    if keys == {"0", "1"}:
        is_mark = not 1 / 4 < sum(map(counts.__getitem__, marks)) / counts.total() <= 1 / 2
    else:
        words = len(keys) != 1 and all(number(key) is None for key in keys)
        is_mark = words or keys in ({"0", "1", "2"}, {"1", "2"}, {"1", "2", "3"})
    return [None if label in marks else label for label in labels] if is_mark else labels


def has_minus_one(labels: Iterable[str | None] | None) -> bool:
    return any(number(label or "") == -1 for label in set(labels or ()))


def with_labels(pairs: Pairs) -> Pairs:
    """As `Pairs.labelled`, but with no warning, and it may leave none."""
    return pairs.take(i for i, label in enumerate(pairs.labels or ()) if label is not None)


def join(sets: Mapping[str, Pairs], source: str) -> Pairs:
    """Several sets as one, with their names as its groups."""
    parts = sets.values()
    labels = [label for part in parts for label in part.labels or [None] * len(part)]
    return Pairs(
        texts=[pair for part in parts for pair in part.texts],
        labels=labels if any(part.labels for part in parts) else None,
        source=source,
        lines=[line for part in parts for line in part.lines or range(1, len(part) + 1)],
        groups=[name for name, part in sets.items() for _ in range(len(part))],
        label_column=next((part.label_column for part in parts if part.label_column), None),
        class_names=next((part.class_names for part in parts if part.class_names), None),
    )


def _items(values: Any, expected: str) -> Iterable[Any]:
    if hasattr(values, "__array__"):
        values = np.asarray(values)
        # Through `tolist`, a float32 0.1 would be spelt 0.10000000149011612.
        values = list(values) if values.ndim == 1 and values.dtype.kind == "f" else values.tolist()
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise InputError(f"Expected a list of {expected}, but got {type(values).__name__}.")
    return values


def _pair(item: Any, index: int) -> tuple[str, str]:
    if type(item) is tuple and len(item) == 2 and type(item[0]) is type(item[1]) is str:
        return item
    if isinstance(item, np.ndarray):
        item = item.tolist()
    if not isinstance(item, list | tuple) or len(item) != 2:
        raise InputError(
            f"Expected pairs of texts, as in [(left, right), ...], but item {index} is "
            f"{item!r:.60}."
        )
    for text in item:
        if not isinstance(text, str):
            raise InputError(f"Pair {index} holds {text!r:.60} where a string should be.")
    return str(item[0]), str(item[1])


def _label(item: Any, index: int) -> str | None:
    if item is None:
        return None
    if isinstance(item, str):
        return clean_label(str(item))
    if not isinstance(item, numbers.Real | np.bool_):
        raise InputError(f"Label {index} is {item!r:.60}. Give one string, number or boolean.")
    if not np.isfinite(float(item)):
        raise InputError(f"Label {index} is {item}. Use None for a pair that has no label.")
    return str(item)
