"""Measure a model on labelled pairs. With no --model, measure the untrained score.

Examples:
  smd evaluate --model=model --data=held-out.csv
  smd evaluate --data=sts16
"""

import dataclasses
import json

from absl import flags

from launch import data_flags, loading, report, runner
from smd_jax.errors import InputError

_MODEL = flags.DEFINE_string("model", None, "A saved model's folder.")
_DATA = flags.DEFINE_string("data", None, "A file, a folder or a named set. Required.")
_SPLIT = flags.DEFINE_enum(
    "split", "test", ["train", "dev", "test"], "The split of a named set or a folder."
)
_TASK = flags.DEFINE_enum(
    "task", None, ["classification", "regression"], "Told from the labels if not given."
)
_POSITIVE = flags.DEFINE_string("positive", None, "With no model: the class that means 'alike'.")
_JSON = flags.DEFINE_bool("json", False, "Print the metrics as one JSON object.")


def main(words: list[str]) -> None:
    runner.refuse_words(words)
    if not _DATA.value:
        raise InputError("Give --data, with a file of labelled pairs or the name of a data set.")

    from smd_jax import data, evaluation

    scorer = loading.load_scorer(_MODEL.value)
    scores = _TASK.value == "regression" or not evaluation.gives_classes(scorer)
    layout = dataclasses.replace(data_flags.layout(), prefer_scores=scores)
    pairs = data.load_split(_DATA.value, _SPLIT.value, layout, seed=loading.seed_of(scorer))
    metrics = evaluation.evaluate(scorer, pairs, task=_TASK.value, positive=_POSITIVE.value)
    name = "model" if _MODEL.value else "untrained score"
    print(json.dumps(metrics) if _JSON.value else report.metrics_table({name: metrics}))


if __name__ == "__main__":
    runner.run(main)
