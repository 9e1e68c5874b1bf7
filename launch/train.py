"""Train a model on labelled pairs, evaluate it and save it.

Examples:
  smd train --out=model
  smd train --data=pairs.csv --test=held-out.csv --out=model
  smd train --data=messages.csv --group_column=category --out=model
  smd train --data=mrpc --preset=paper --out=model --resume
  smd train --data=pairs.csv --teacher=cross-encoder/stsb-roberta-base --out=model
"""

import dataclasses
import json
import logging
import os
import time
from pathlib import Path

from absl import flags

from launch import cluster_flags, data_flags, report, runner, setting_flags, teacher_flags
from smd_jax.base import InputError
from smd_jax.models.settings import CHECKPOINT_SECONDS, PRESETS

_log = logging.getLogger("launch.train")

_DATA = flags.DEFINE_string(
    "data",
    "sample",
    "A file, a folder, or one of sample, mrpc, quora, sick-e, sick-r, stsb and sts16. With "
    "--unlabelled alone, there are no labelled pairs.",
)
_GROUP_COLUMN = flags.DEFINE_string(
    "group_column",
    None,
    "--data is a list of texts, with their category or cluster in this column.",
)
_COLUMN = flags.DEFINE_multi_string(
    "column", None, "The texts of that list, or of tableA and tableB. Several form one record"
)
_DEV = flags.DEFINE_string(
    "dev", None, "Pairs to choose the epoch on. Split off if there are none."
)
_TEST = flags.DEFINE_string("test", None, "Pairs to report on after training.")
_OUT = flags.DEFINE_string("out", None, "The folder to save the model in. Required.")
_PRESET = flags.DEFINE_enum(
    "preset", None, list(PRESETS), "The settings to start from: fast if unset."
)
_INIT_FROM = flags.DEFINE_string(
    "init_from", None, "A saved model to train further: its folder, or its name on the hub."
)
_RESUME = flags.DEFINE_bool(
    "resume", False, "Go on from OUT.checkpoint, if a stopped run with these flags left one."
)
_CHECKPOINT_SECONDS = flags.DEFINE_float(
    "checkpoint_seconds", CHECKPOINT_SECONDS, "Save the run this often, and after each epoch.", 0
)
_TENSORBOARD = flags.DEFINE_string("tensorboard", None, "A folder for TensorBoard's event files.")
_JSON = flags.DEFINE_bool("json", False, "Print the metrics as one JSON object.")


def main() -> None:
    started = time.monotonic()
    if not _OUT.value:
        raise InputError("Give --out=FOLDER, where the model is to be saved.")
    out = Path(_OUT.value).resolve()
    if _TENSORBOARD.value and Path(_TENSORBOARD.value).resolve().is_relative_to(out):
        raise InputError("--out is replaced whole, so give --tensorboard a folder outside it.")
    teacher_flags.check()
    taught, unlabelled = teacher_flags.TEACHER.value is not None, teacher_flags.UNLABELLED.value
    writes = cluster_flags.join(_DATA.value, _DEV.value, _TEST.value, unlabelled)

    from smd_jax import PairModel, data
    from smd_jax.data import datasets
    from smd_jax.data.columns import as_trained
    from smd_jax.data.groups import matching_pairs
    from smd_jax.data.named import NAMED
    from smd_jax.inference.predictor import gives_classes
    from smd_jax.saving import model_folder
    from smd_jax.storage import folders
    from smd_jax.training import checkpoints

    folders.check_replaceable(_OUT.value, model_folder.KIND)
    checkpoint = os.path.normpath(_OUT.value) + ".checkpoint"
    if _RESUME.value and not (_DATA.present or taught) and not os.path.exists(checkpoint):
        _spare_finished_model(_OUT.value)
    parent = None if _INIT_FROM.value is None else PairModel.load(_INIT_FROM.value)
    model = PairModel(_PRESET.value, init_from=parent, **setting_flags.given())
    seed, task = model.settings.seed, model.settings.task
    scores = task == "regression" if task or not parent else not gives_classes(parent)
    layout = data_flags.layout(prefer_scores=scores)
    dataset = data.Dataset(str(unlabelled), None, None, None)
    if _GROUP_COLUMN.value is not None:
        listed = datasets.read_list(_DATA.value, _COLUMN.value, layout, besides=_GROUP_COLUMN.value)
        dataset = data.Dataset(_DATA.value, matching_pairs(listed, _GROUP_COLUMN.value), None, None)
    elif _DATA.present or unlabelled is None:
        if _COLUMN.value:
            if layout.left or not os.path.isdir(_DATA.value):
                raise InputError(
                    "--column is for --group_column, or for a folder with tableA and tableB. For "
                    "pairs, give --left_column and --right_column."
                )
            layout = dataclasses.replace(layout, left=_COLUMN.value)
        dataset = data.load_dataset(_DATA.value, layout, seed=seed, keep_unlabelled=taught)
    splits = {"dev": dataset.dev, "test": dataset.test}
    train = dataset.train or data.Pairs([])
    held_out = as_trained(layout, train.label_column, train.labels)
    for split, source in (("dev", _DEV.value), ("test", _TEST.value)):
        if source:
            own = layout if source in NAMED else held_out
            pairs = data.load_split(source, split, own, seed=seed)
            splits[split] = pairs.labelled(keep_minus_one=True)

    model.fit(
        dataclasses.replace(dataset, dev=splits["dev"], test=splits["test"]),
        checkpoint=checkpoint,
        checkpoint_seconds=_CHECKPOINT_SECONDS.value,
        resume=_RESUME.value,
        tensorboard=_TENSORBOARD.value,
        **teacher_flags.arguments(layout.skip_bad_rows),
    )
    if writes:
        model.save(_OUT.value)
        checkpoints.remove(checkpoint)
        _log.info("Saved the model in %s.", _OUT.value)

    results = {"dev": model.dev_metrics}
    if splits["test"]:
        results["test"] = model.evaluate(splits["test"])
    if not writes:
        return
    seconds = round(time.monotonic() - started, 2)
    if _JSON.value:
        print(json.dumps({"test": None, **results, "seconds": seconds}))
    else:
        print(report.metrics_table(results))
        if "top_1" in (dev := model.dev_metrics):
            print(f"\nTop-1 of a search for {dev['queries']:,} dev texts: {dev['top_1']:.4f}")
        if "default_top_1" in dev:
            print(f"With the default model: {dev['default_top_1']:.4f}")
        _log.info("Took %.0f s.", seconds)


def _spare_finished_model(out: str) -> None:
    """With no other flags, --resume would replace it by a model of the sample."""
    from smd_jax.storage import folders

    if Path(out, folders.MANIFEST).exists():
        trained_on = folders.read_manifest(out).get("training", {}).get("name")
        if trained_on != "sample":
            raise InputError(f"{out} holds a finished model, and there is no run to resume.")


if __name__ == "__main__":
    runner.run(main)
