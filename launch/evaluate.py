"""Measure a model on labelled pairs. With no --model, measure the pretrained model.

Examples:
  smd evaluate --model=model --data=held-out.csv
  smd evaluate --data=sts16 --report=report.html
"""

import json
from pathlib import Path

from absl import flags

from launch import data_flags, loading, report, runner
from smd_jax.base import InputError

_MODEL = flags.DEFINE_string("model", None, loading.MODEL_HELP)
_PRECISION = loading.precision_flag()
_DATA = flags.DEFINE_string("data", None, "A file, a folder or a named set. Required.")
_SPLIT = flags.DEFINE_enum(
    "split", "test", ["train", "dev", "test"], "The split of a named set or a folder."
)
_TASK = flags.DEFINE_enum(
    "task", None, ["classification", "regression"], "Told from the labels if not given."
)
_POSITIVE = flags.DEFINE_string(
    "positive", None, "The class that means 'alike', unless the model has classes of its own."
)
_REPORT = flags.DEFINE_string(
    "report", None, "Also write an HTML page: intervals, curves, calibration and the worst errors."
)
_JSON = flags.DEFINE_bool("json", False, "Print the metrics as one JSON object.")


def main() -> None:
    if not _DATA.value:
        raise InputError("Give --data, with a file of labelled pairs or the name of a data set.")

    from smd_jax import data
    from smd_jax.api import evaluation
    from smd_jax.data.columns import as_trained
    from smd_jax.inference.predictor import gives_classes, predictor_of

    if _REPORT.value is not None:
        from smd_jax.reports import evaluation_page, pages

        pages.check_path(_REPORT.value, _DATA.value, _MODEL.value)
    scorer = loading.load_scorer(_MODEL.value, _PRECISION.value)
    scores = _TASK.value == "regression" or not gives_classes(scorer)
    layout = data_flags.layout(prefer_scores=scores)
    training = getattr(predictor_of(scorer), "training", None) or {}
    layout = layout if _TASK.value else as_trained(layout, training.get("label_column"))
    pairs = data.load_split(_DATA.value, _SPLIT.value, layout, seed=loading.seed_of(scorer))
    task, positive = _TASK.value, _POSITIVE.value
    if _REPORT.value is None:
        metrics = evaluation.evaluate(scorer, pairs, task=task, positive=positive)
    else:
        title = _MODEL.value and Path(_MODEL.value).absolute().name
        metrics = evaluation_page.write_report(
            scorer, pairs, path=_REPORT.value, task=task, positive=positive, name=title
        )
    name = "model" if _MODEL.value else "pretrained model"
    print(json.dumps(metrics) if _JSON.value else report.metrics_table({name: metrics}))


if __name__ == "__main__":
    runner.run(main)
