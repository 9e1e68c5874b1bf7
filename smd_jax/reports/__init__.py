"""A scorer's results on labelled pairs, as one self-contained page."""

from smd_jax.reports.evaluation_page import write_report

__all__ = ["write_report"]
