"""Compares the ten STS systems of SemEval-2016, and our own scores, on scored pairs.

What `smd prepare` has not built is replaced by a small stand-in. Each row names what it used.

Examples:
  smd sts --data=sts16
  smd sts --data=pairs.csv --methods=baseline-tfidf,mover --intervals --out=table.md
  smd sts --data=sts16 --methods=regression --save=ensemble
"""

import dataclasses
import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from absl import flags

from launch import data_flags, loading, outputs, runner
from smd_jax.base import InputError

if TYPE_CHECKING:
    from baselines import Resources
    from baselines.comparison import Row
    from smd_jax import Scorer
    from smd_jax.data import Pairs

_log = logging.getLogger("launch.sts")

_DATA = flags.DEFINE_string(
    "data", "sample", "A file of scored pairs, a folder of them, or sts16, stsb, sick-r or sample."
)
_METHODS = flags.DEFINE_list(
    "methods",
    None,
    "The rows, with commas between. If unset, the paper's ten, mover, wmd and pretrained.",
)
_MODEL = flags.DEFINE_string(
    "model", None, "A saved or published model, or an ensemble, for a row named `model`."
)
_PRECISION = loading.precision_flag()
_MEMBERS = flags.DEFINE_list(
    "members", None, "The methods that average and regression combine. If unset, the paper's."
)
_TRAIN = flags.DEFINE_string(
    "train", None, "Scored pairs to fit on, as for --data. If unset, STS 2012, 2013 and 2015."
)
_RESOURCES = flags.DEFINE_string(
    "resources", None, "The folder that `smd prepare` filled. If unset, the one in the cache."
)
_VECTORS = flags.DEFINE_string(
    "vectors", "builtin", "builtin, glove-100, google-news, or a file or folder of word vectors."
)
_STOPWORDS = flags.DEFINE_string(
    "stopwords",
    None,
    "onix, sklearn, none or a file. If unset, onix, or sklearn if that is absent.",
)
_SPEARMAN = flags.DEFINE_bool("spearman", False, "Add Spearman's correlation.")
_INTERVALS = flags.DEFINE_bool("intervals", False, "Add 95% bootstrap intervals.")
_JSON = flags.DEFINE_bool("json", False, "Print the correlations as one JSON object.")
_OUT = flags.DEFINE_string(
    "out", None, "Also write the table to a .txt, .md, .csv, .json, .xlsx or .parquet file."
)
_SUBMISSION = flags.DEFINE_string(
    "submission", None, "A folder for each method's 0-5 scores, a line for each pair."
)
_PLOTS = flags.DEFINE_string("plots", None, "A folder for a scatter plot of each set.")
_SAVE = flags.DEFINE_string(
    "save", None, "A folder for the fitted regression, or for average if only that is in --methods."
)


def main() -> None:

    from baselines import compare
    from baselines.comparison import default_methods
    from baselines.reports.submission import file_of
    from smd_jax.data import load_sets

    methods = default_methods() if _METHODS.value is None else _METHODS.value
    if not methods and _MODEL.value is None:
        raise InputError("--methods is empty. Name some, give --model, or leave the flag out.")
    _check_outputs(methods)
    sets = load_sets(_DATA.value, data_flags.layout())
    if not any(any(pairs.labels or ()) for pairs in sets.values()):
        _check_unscored()
    for method in [*methods, "model"] if _SUBMISSION.value else ():
        for name in sets:
            outputs.spare_inputs(file_of(Path(str(_SUBMISSION.value)) / method, name))
    others = {} if _MODEL.value is None else {"model": _model(_MODEL.value, sets)}
    rows = compare(sets, methods, _resources(), members=_MEMBERS.value, others=others)
    if others:
        rows["model"] = dataclasses.replace(rows["model"], resource=f"from {_MODEL.value}")
    _report(rows)
    _write_folders(rows, sets)


def _check_outputs(methods: list[str]) -> None:
    """Refuses now what would otherwise fail after the work."""
    from baselines import ensembles
    from baselines.reports.table import check_suffix
    from smd_jax.storage import folders
    from smd_jax.storage.atomic import check_writable

    if _OUT.value is not None:
        check_suffix(_OUT.value)
        _check_table_place(Path(_OUT.value))
    for flag in (_SUBMISSION, _PLOTS, _SAVE):
        if flag.value == "" or (flag.value and os.path.isfile(flag.value)):
            raise InputError(f"--{flag.name} takes a folder to write, not {flag.value!r}.")
        if flag.value:
            check_writable(flag.value)
    if _SAVE.value:
        if not {"average", "regression"} & set(methods):
            raise InputError("--save saves an ensemble. Add regression or average to --methods.")
        folders.check_replaceable(_SAVE.value, ensembles.KIND)
        saved = Path(_SAVE.value).resolve()
        for flag in (_OUT, _SUBMISSION, _PLOTS):
            if flag.value and Path(flag.value).resolve().is_relative_to(saved):
                raise InputError(
                    f"--{flag.name} is inside --save, which holds the ensemble and nothing else. "
                    f"Try --save={Path(_SAVE.value) / 'ensemble'}."
                )


def _check_table_place(file: Path) -> None:
    from smd_jax.data.named import NAMED
    from smd_jax.storage.atomic import check_file
    from smd_jax.tables.opening import SUFFIXES

    check_file(file)
    for flag in (_DATA, _TRAIN):
        is_path = flag.value and flag.value not in NAMED
        beside_sets = is_path and Path(str(flag.value)).resolve() == file.resolve().parent
        if beside_sets and file.suffix.lower() in SUFFIXES:
            raise InputError(
                f"{file} is in the --{flag.name} folder, so the next run would read it as a set of "
                "pairs. Change --out."
            )


def _check_unscored() -> None:
    """With no gold scores there is no table and no plot, only a submission."""
    if not _SUBMISSION.value:
        raise InputError(
            f"{_DATA.value} has no gold scores. Name their column with --label_column, or give "
            "--submission=FOLDER to score the pairs without them."
        )
    for flag in (_OUT, _PLOTS):
        if flag.value:
            raise InputError(
                f"{_DATA.value} has no gold scores, which --{flag.name} needs. Name their column "
                f"with --label_column, or leave --{flag.name} out."
            )


def _model(path: str, sets: Mapping[str, "Pairs"]) -> "Scorer":
    from smd_jax.data.overlap import count_in_fingerprint
    from smd_jax.saving.finding import is_builtin
    from smd_jax.storage import folders, hub

    model = loading.load_scorer(path, _PRECISION.value)
    if is_builtin(path):
        return model
    classes = getattr(getattr(model, "labels", None), "classes", None) or ()
    if len(classes) > 2:
        raise InputError(f"{path} chooses among {len(classes)} classes, so gives no similarity.")
    if isinstance(folder := hub.find_model(path), hub.Checkpoint):
        _log.warning("Many published models were trained on STS sets, which flatters them there.")
        return model
    seen = str(folders.read_manifest(folder).get("fingerprint", ""))
    if known := [name for name, pairs in sets.items() if count_in_fingerprint(seen, pairs.texts)]:
        _log.warning(
            "%s was trained on pairs that are also in %s, which flatters its row.",
            *(path, ", ".join(map(repr, known))),
        )
    return model


def _resources() -> "Resources":
    from baselines import Resources
    from smd_jax.data import load_split

    training = None
    if _TRAIN.value is not None:
        layout = data_flags.layout(prefer_scores=True)
        training = load_split(_TRAIN.value, "train", layout)
    return Resources(
        _RESOURCES.value, vectors=_VECTORS.value, stopwords=_STOPWORDS.value, training=training
    )


def _report(rows: Mapping[str, "Row"]) -> None:
    from baselines.reports.table import Table

    if not any(row.gold for row in rows.values()):
        if _JSON.value:
            print("{}")
        return
    table = Table.of(rows, spearman=_SPEARMAN.value, intervals=_INTERVALS.value)
    print(table.json() if _JSON.value else table.text(), flush=True)
    if _OUT.value:
        table.write(_OUT.value)


def _write_folders(rows: Mapping[str, "Row"], sets: Mapping[str, "Pairs"]) -> None:
    from baselines.ensembles import Ensemble
    from baselines.reports import plots, submission

    if _SAVE.value:
        ensemble = rows["regression" if "regression" in rows else "average"].system
        assert isinstance(ensemble, Ensemble)
        ensemble.save(_SAVE.value)
    if _SUBMISSION.value:
        for method, row in rows.items():
            submission.write_submission(Path(_SUBMISSION.value) / method, row.system, sets)
    if _PLOTS.value:
        plots.write_plots(Path(_PLOTS.value), rows)


if __name__ == "__main__":
    runner.run(main)
