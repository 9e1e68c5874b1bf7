"""Quora Question Pairs, which come either whole or in the split of Wang et al. (2017)."""

import logging
from pathlib import Path

from smd_jax.base import InputError
from smd_jax.data.overlap import seen_in
from smd_jax.data.pairs import Pairs
from smd_jax.data.splitting import split_off
from smd_jax.storage.downloads import find, where_to_put
from smd_jax.tables.layout import Layout
from smd_jax.tables.opening import open_table

_log = logging.getLogger(__name__)

_RELEASE = "quora_duplicate_questions"
_RELEASE_COLUMNS = ["id", "qid1", "qid2", "question1", "question2", "is_duplicate"]
_RELEASE_PAIRS = 300_000  # Quora's own file and Kaggle's have 404,290 pairs, and GLUE's 363,846.


def find_release() -> Path | None:
    """The whole release, under Quora's name for it or Kaggle's, if the user has brought it."""
    names = (f"{_RELEASE}.tsv", f"{_RELEASE}.tsv.gz", "train.csv")
    return next((file for name in names if (file := find(f"quora/{name}"))), None)


def find_training_file() -> Path:
    if file := find("quora/train.tsv"):
        return file
    raise InputError(
        f"Quora's training pairs cannot be downloaded. Bring {_RELEASE}.tsv and save it as "
        f"{where_to_put(f'quora/{_RELEASE}.tsv')}. Kaggle's train.csv, or the train.tsv of Wang et "
        "al. or of GLUE's QQP, also works in that folder."
    )


def is_release(pairs: Pairs, layout: Layout) -> bool:
    """Goes by Quora's name for the file, or else by its size and its columns."""
    path = Path(pairs.source)
    if path.name.startswith(_RELEASE):
        return True
    if len(pairs) < _RELEASE_PAIRS or not path.is_file():
        return False
    with open_table(path, layout) as table:
        return table.header == _RELEASE_COLUMNS


def split_release(pairs: Pairs, seed: int) -> dict[str, Pairs]:
    """The paper's random 90/10 split."""
    train, test = split_off(pairs, 0.1, seed, stratify=False)
    _log.warning(
        "%s is split 90/10 with seed %d. The 90%% includes most dev and test pairs of any other "
        "split (Wang et al., GLUE, another seed), so measure a model trained on it on this 10%% "
        "only.",
        *(pairs.source, seed),
    )
    return {"train": train, "test": test}


def without_held_out(train: Pairs, *held_out: Pairs) -> Pairs:
    """Drops training pairs that are also held out, whatever their order, case and spacing."""
    seen = set(seen_in((pair for pairs in held_out for pair in pairs.texts), train.texts))
    kept = [i for i in range(len(train)) if i not in seen]
    if len(kept) == len(train):
        return train
    count = f"{len(train) - len(kept):,}"
    _log.warning("Left out %s pairs of %s that are also in dev or test.", count, train.source)
    return train.take(kept)
