"""Results for people to read: aligned columns, Markdown tables and image files."""

import contextlib
from collections.abc import Container, Iterator, Sequence
from typing import Any

from smd_jax.base import StrPath
from smd_jax.storage.atomic import atomic_file


def printable(text: object) -> str:
    """Spells out the characters that a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def aligned(rows: Sequence[Sequence[str]], text_columns: Container[int]) -> list[str]:
    """Pads by width on the screen, where an ideograph or an emoji takes two cells."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return cell + gap if column in text_columns else gap + cell

    return ["  ".join(pad(*cell) for cell in enumerate(row)).rstrip() for row in rows]


def markdown(rows: Sequence[Sequence[str]], rule: Sequence[str] = ()) -> str:
    lines = [rows[0], rule or ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@contextlib.contextmanager
def figure(path: StrPath, width: float, height: float) -> Iterator[Any]:
    """Yields a figure to draw on, and then saves it. pyplot would set a global back end."""
    from matplotlib.figure import Figure

    yield (drawing := Figure((width, height), dpi=110, layout="constrained"))
    with atomic_file(path) as draft:
        drawing.savefig(draft)
