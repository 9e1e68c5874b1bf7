"""What a list showed of each column, as a table for the terminal and for a page."""

from collections.abc import Mapping
from typing import Any

from smd_jax.explaining.wording import visible

_SHARES, _WEIGHTS = ("same", "near", "different"), ("if_same", "if_different")


def table(columns: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
    """A header, and a row for each column that some likely copies fill."""
    rows = [["column", "pairs", *_SHARES, "adds if same", "if different"]]
    for name, found in columns.items():
        if found["copies"]:
            weights = ("" if found[key] is None else f"{found[key]:+.1f}" for key in _WEIGHTS)
            shares = (f"{found[key]:.0%}" for key in _SHARES)
            rows.append([visible(name, 30), f"{found['copies']:,}", *shares, *weights])
    return rows
