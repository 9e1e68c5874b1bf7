"""The different texts of a list, and the rows that hold each."""

import dataclasses
import logging
import re
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from jaxtyping import Int

from smd_jax.text.tokens import normalise

_log = logging.getLogger(__name__)
_SPACE_BEFORE_MARK = re.compile(r" (?=[,.;:?!](?: |$))")


def repeat_key(text: str) -> str:
    """What exact repeats share: all but their case, spacing, Unicode form and closing marks."""
    plain = _SPACE_BEFORE_MARK.sub("", normalise(text).lower())
    return plain.rstrip(" .?!。") or plain


@dataclasses.dataclass(frozen=True)
class Distinct:
    """`texts` are in order of first appearance. `of_row` indexes them, or is -1 for a blank row."""

    texts: list[str]
    of_row: Int[np.ndarray, " rows"]

    @property
    def first_rows(self) -> Int[np.ndarray, " texts"]:
        texts, rows = np.unique(self.of_row, return_index=True)
        return rows[texts >= 0]

    @classmethod
    def of(cls, rows: Sequence[str], key: Callable[[str], str]) -> Self:
        """Texts with equal keys count as one, and those with an empty key as blank."""
        texts: list[str] = []
        index, of_row = {"": -1}, []
        for text in rows:
            of_row.append(index.setdefault(key(text), len(texts)))
            if of_row[-1] == len(texts):
                texts.append(text)
        if blank := of_row.count(-1):
            _log.warning(
                "%s row(s) have no text, such as row %d. They match nothing.",
                *(f"{blank:,}", of_row.index(-1)),
            )
        return cls(texts, np.array(of_row, np.int64))
