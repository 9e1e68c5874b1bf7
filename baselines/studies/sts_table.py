"""The SemEval-2016 table, from a corpus, with skip-thoughts from a random start beside ours."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from baselines.comparison import compare
from baselines.paper import PUBLISHED
from baselines.preparation import prepare
from baselines.reports.table import Table
from baselines.resources import Resources
from baselines.settings import PREPARED, ParagraphSettings, SkipThoughtSettings
from smd_jax.data import Pairs

_log = logging.getLogger(__name__)

_SKIP_THOUGHTS = ("skip-thoughts", "skip-thoughts-reg")


def run(sets: Mapping[str, Pairs], corpus: str, folder: Path) -> Table:
    """Resources that `folder` already holds are not prepared again."""

    def prepared(name: str, kinds: Sequence[str], settings: SkipThoughtSettings) -> Resources:
        if kept := [kind for kind in kinds if (folder / name / kind).exists()]:
            _log.info("Using %s as prepared in %s.", ", ".join(kept), folder / name)
        if missing := [kind for kind in kinds if kind not in kept]:
            list(prepare(corpus, folder / name, missing, "builtin", ParagraphSettings(), settings))
        return Resources(folder / name)

    rows = compare(sets, list(PUBLISHED), prepared("resources", PREPARED, SkipThoughtSettings()))
    random = prepared("random-start", ["skip-thoughts"], SkipThoughtSettings(random_start=True))
    for name, row in compare(sets, _SKIP_THOUGHTS, random).items():
        rows[f"{name}, random start"] = row
    return Table.of(rows, spearman=False, intervals=False)
