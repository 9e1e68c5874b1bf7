"""Texts without labels, for a teacher: a list of them, or pairs."""

import dataclasses
import logging
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, StrPath, option
from smd_jax.data import columns, in_memory, text_lists
from smd_jax.data.datasets import load_split
from smd_jax.data.named import NAMED
from smd_jax.data.pairs import Pairs
from smd_jax.tables.layout import DETECT, Layout
from smd_jax.tables.opening import open_table

_log = logging.getLogger(__name__)


class Unlabelled(NamedTuple):
    texts: list[str]
    pairs: list[tuple[str, str]]


def from_python(given: Any) -> Unlabelled:
    """Takes what `read_texts` or `Pairs.of` does, and tells which of the two it is."""
    if isinstance(given, Unlabelled):
        return given
    if isinstance(given, str | os.PathLike):
        return from_file(given)
    if isinstance(given, Iterable) and not hasattr(given, "__len__"):
        given = list(given)
    if isinstance(given, Pairs):
        paired = True
    elif in_memory.is_table(given):
        paired = in_memory.has_text_pairs(given)
    else:
        first = next(iter(given), None) if isinstance(given, Iterable) else None
        paired = isinstance(first, list | tuple | np.ndarray) and len(first) == 2
    if paired:
        return Unlabelled([], Pairs.of(given).texts)
    return Unlabelled(in_memory.read_texts(given, None, None), [])


def from_file(path: StrPath, column: str | None = None, layout: Layout = DETECT) -> Unlabelled:
    """A list, a table of pairs, or the training pairs of a named set or a folder."""
    if (isinstance(path, str) and path in NAMED) or os.path.isdir(path):
        return Unlabelled([], load_split(path, "train", layout).texts)
    flag = option("unlabelled_column")
    with open_table(path, dataclasses.replace(layout, left=column), 1) as table:
        both = None if column else columns.text_pair(table)
        if both is None:
            [position] = text_lists.text_columns(table, column, flag)
            texts = [str(row[position]) for row in text_lists.rows(table, position)]
            if not any(text.strip() for text in texts):
                name = columns.describe(table, position)
                raise InputError(f"{table.source}: {name} has no text. Choose another with {flag}.")
            return Unlabelled(texts, [])
        left, right = (columns.describe(table, position) for position in both)
        _log.info("%s: the pairs are %s and %s (%s chooses one).", table.source, left, right, flag)
        rows = text_lists.rows(table, *both)
        return Unlabelled([], [(str(row[both[0]]), str(row[both[1]])) for row in rows])
