"""What people read of a result: pages, tables and pairs to label."""

from typing import TYPE_CHECKING

from smd_jax.base import imports

if TYPE_CHECKING:
    from smd_jax.reports.evaluation_page import write_report

__all__ = ["write_report"]
__getattr__, __dir__ = imports.lazy(__name__, {".evaluation_page": "write_report"})
