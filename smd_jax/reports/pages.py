"""Where a report may be written, and the styles that all reports share."""

from collections.abc import Iterable
from pathlib import Path

from smd_jax.base import InputError, StrPath
from smd_jax.data.overwriting import refuse_overwrite
from smd_jax.explaining import markup
from smd_jax.storage.atomic import atomic_file, check_file

_STYLES = """
.smd .chart{width:100%;max-width:30em;display:block;stroke-linejoin:round}
.smd .chart text{font-family:inherit!important}
.smd .tiles>div,.smd article{background:var(--wash);border:1px solid var(--line);border-radius:8px;
 padding:.6em .9em}
.smd article{margin:.8em 0}
"""


def check_path(path: StrPath, *inputs: str | None) -> None:
    """Refuses, before any work is done, a place where the report cannot or must not go."""
    if Path(path).is_dir() or Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(f"Cannot write the report to '{path}'. Name a file that ends in .html.")
    refuse_overwrite(path, *inputs)
    check_file(path)


def write_page(
    path: StrPath, title: str, body: Iterable[str], styles: str, script: str = ""
) -> None:
    with atomic_file(path) as draft:
        draft.write_text(
            markup.page(title, "".join(body), _STYLES + styles, script), encoding="utf-8"
        )
