"""Turns a name, a file or a folder into pairs."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from smd_jax.base import InputError, StrPath
from smd_jax.data import discovery, quora, text_lists, two_tables
from smd_jax.data.columns import as_trained
from smd_jax.data.named import NAMED, SAMPLE
from smd_jax.data.pairs import Pairs, has_minus_one, join, with_labels, without_marks
from smd_jax.data.reading import Chunk, iter_chunks, iter_pairs, read_pairs
from smd_jax.data.text_lists import TextList
from smd_jax.storage import folders
from smd_jax.storage.downloads import fetch
from smd_jax.tables.layout import DETECT, Chosen, Layout

_log = logging.getLogger(__name__)
_SPLITS = ("train", "dev", "test")


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Labelled pairs to train, tune and test on. Any split may be missing.

    Attributes:
        name: The set's name or path, for messages.
        train, dev, test: The splits.
        task: "classification" or "regression", if that is known.
        symmetric: Whether swapping a pair's texts keeps its label, if that is known.
    """

    name: str
    train: Pairs | None
    dev: Pairs | None
    test: Pairs | None
    task: str | None = None
    symmetric: bool | None = None


def load_dataset(
    name_or_path: StrPath, layout: Layout = DETECT, *, seed: int = 0, keep_unlabelled: bool = False
) -> Dataset:
    """Loads the labelled pairs of each split of a data set.

    Args:
        name_or_path: A named set, a file to train on, or a folder with files named train, dev and
            test. A bare name, such as `mrpc`, always means the named set.
        layout: Whatever is not to be detected in the files.
        seed: Splits the whole Quora release, which has no splits of its own.
        keep_unlabelled: Keep the training pairs that have no label too, as for a teacher.

    >>> load_dataset("sample").train
    <896 pairs from sample>
    """
    name = os.fspath(name_or_path)
    task, symmetric = None, None
    if _is_name(name_or_path):
        splits = _named_splits(name, _SPLITS, layout, seed)
        if name == "sts16":  # Most of its pairs were never scored, which needs no warning.
            splits = {split: with_labels(pairs) for split, pairs in splits.items()}
        task, symmetric = _traits(name, layout)
    elif Path(name).is_dir():
        splits = _folder_splits(Path(name), layout)
    else:
        splits = {"train": _read_file(name_or_path, layout)}
    if splits.keys() == {"train"} and quora.is_release(splits["train"], layout):
        splits = quora.split_release(splits["train"], seed)
        task, symmetric = _traits("quora", layout)
    train, keep = splits.pop("train", None), layout.prefer_scores
    if train is not None:
        keep = keep or has_minus_one(without_marks(train.labels or []))
        train = train if keep_unlabelled else train.labelled(keep_minus_one=keep)
    dev, test = (
        splits[split].labelled(keep_minus_one=keep) if split in splits else None
        for split in _SPLITS[1:]
    )
    return Dataset(name, train, dev, test, task, symmetric)


def load_split(
    name_or_path: StrPath, split: str, layout: Layout = DETECT, *, seed: int = 0
) -> Pairs:
    """Loads the split "train", "dev" or "test" alone, with its unlabelled pairs too.

    The other arguments are those of `load_dataset`. A file gives all its pairs, as does a folder
    whose files' names give no splits.

    >>> load_split("sample", "dev")
    <192 pairs from sample>
    """
    if split not in _SPLITS:
        raise InputError(f"The split is train, dev or test, not {split!r}.")
    name = os.fspath(name_or_path)
    if _is_name(name_or_path):
        if found := _named_splits(name, (split,), layout, seed).get(split):
            return found
        raise InputError(f"{name} has no {split} split.")
    if not Path(name).is_dir():
        return _read_file(name_or_path, layout)
    files, read = _folder_files(Path(name), layout)
    splits = discovery.by_split(files) or {split: files}
    if split not in splits:
        raise InputError(f"{name} has no file with '{split}' in its name. Give one file instead.")
    _warn_of_unused(files, splits)
    if split != "train" and "train" in splits and isinstance(read, functools.partial):
        with contextlib.suppress(InputError):  # A fault in a file that was not asked for.
            read = _reader_like(next(iter_pairs(splits["train"][0], layout)), layout)
    return _read_joined(discovery.by_set_name(splits[split]), name, read)


def iter_split(
    name_or_path: StrPath,
    split: str,
    layout: Layout = DETECT,
    *,
    seed: int = 0,
    chunk_size: int = 8192,
    whole: bool = False,
) -> Iterator[Chunk]:
    """What `load_split` gives, in one chunk or more. A file is streamed, with its other columns.

    With `whole`, JSON is first read through for keys that only late records have, and cells keep
    all that is needed to write them out again.
    """
    is_file = os.path.exists(name_or_path) and not os.path.isdir(name_or_path)
    if name_or_path == "-" or (is_file and not _is_name(name_or_path)):
        return iter_chunks(name_or_path, layout, chunk_size, others=True, whole=whole)
    pairs = load_split(name_or_path, split, layout, seed=seed)
    return iter([Chunk(pairs, [], [[]] * len(pairs))])


def load_sets(name_or_path: StrPath, layout: Layout = DETECT) -> dict[str, Pairs]:
    """The sets of a similarity table by name, with their unlabelled pairs.

    These are a named set's test pairs, each file of a folder, or one file. Where there are both
    classes and scores, the scores are taken.
    """
    name = os.fspath(name_or_path)
    layout = dataclasses.replace(layout, prefer_scores=True)
    if _is_name(name_or_path):
        if name != "sample" and NAMED[name].task != "regression":
            raise InputError(f"{name} has classes, not scores. Try sts16, stsb, sick-r or sample.")
        if len(NAMED[name].remotes("test")) <= 1:
            return {name: load_split(name, "test", layout)}
        files, layout = _named_files(name, "test"), _published_layout(name, layout)
    elif Path(name).is_dir():
        files = discovery.by_set_name(discovery.pair_files(Path(name)))
    else:
        pairs = _read_file(name_or_path, layout)
        return dict.fromkeys(discovery.by_set_name([Path(pairs.source)]), pairs)
    return {key: read_pairs(file, layout) for key, file in files.items()}


def read_list(
    path: StrPath, column: Chosen = None, layout: Layout = DETECT, **options: Any
) -> TextList:
    """As `text_lists.read_file`. A named set or a folder gives the texts of its test pairs."""
    if not (_is_name(path) or os.path.isdir(path)):
        return text_lists.read_file(path, column, layout, **options)
    if Path(path, folders.MANIFEST).is_file():
        raise InputError(f"{path} is a saved {folders.read_manifest(path)['kind']}, not a list.")
    try:
        pairs = load_split(path, "test", layout)
    except InputError as error:
        if _is_name(path):
            raise
        raise InputError(
            f"{error}\nThe folder {path} is read as a data set of pairs. For a list, give one of "
            f"its files, or a pattern such as '{Path(path, '*.jsonl')}'."
        ) from error
    _log.info("%s: the list is both texts of each of its test pairs.", os.fspath(path))
    rows = [[str(i), text] for i, pair in enumerate(pairs.texts) for text in pair]
    return TextList(["pair", "text"], rows, [1], os.fspath(path))


def read_list_in_parts(
    path: StrPath, column: Chosen, layout: Layout, **options: Any
) -> Iterator[TextList]:
    """As `read_list`, for a file that may be too large for memory."""
    if _is_name(path) or os.path.isdir(path):
        return iter([read_list(path, column, layout)])
    return text_lists.read_in_parts(path, column, layout, **options)


def _is_name(name_or_path: StrPath) -> bool:
    return isinstance(name_or_path, str) and name_or_path in NAMED


def _read_file(path: StrPath, layout: Layout) -> Pairs:
    if path != "-" and not os.path.exists(path):
        raise InputError(f"{path}: no such file or folder. The named sets: {', '.join(NAMED)}.")
    return read_pairs(path, layout)


def _read_joined(files: Mapping[str, Path], source: str, read: Callable[[Path], Pairs]) -> Pairs:
    sets = {name: read(file) for name, file in files.items()}
    return join(sets, source) if len(sets) > 1 else sets.popitem()[1]


def _folder_files(folder: Path, layout: Layout) -> tuple[list[Path], Callable[[Path], Pairs]]:
    """Its files of pairs, and a function that reads one."""
    files = discovery.pair_files(folder)
    files, read = two_tables.reader(files, layout) or (
        files,
        functools.partial(read_pairs, layout=layout),
    )
    if not files:
        raise InputError(
            f"{folder} has tableA and tableB, but no file of id pairs, such as train.csv."
        )
    return files, read


def _folder_splits(folder: Path, layout: Layout) -> dict[str, Pairs]:
    files, read = _folder_files(folder, layout)
    found = discovery.by_split(files) or {"train": files}
    _warn_of_unused(files, found)
    splits: dict[str, Pairs] = {}
    for split in filter(found.__contains__, _SPLITS):
        paths = found[split]
        if "train" in splits and isinstance(read, functools.partial):
            read = _reader_like(splits["train"], layout)
            # GLUE and Kaggle publish huge test files with no labels.
            if split == "test":
                paths = [file for file in paths if _has_labels(file, read.keywords["layout"])]
        if paths:
            splits[split] = _read_joined(discovery.by_set_name(paths), str(folder), read)
    return splits


def _reader_like(train: Pairs, layout: Layout) -> "functools.partial[Pairs]":
    return functools.partial(
        read_pairs, layout=as_trained(layout, train.label_column, train.labels)
    )


def _has_labels(file: Path, layout: Layout) -> bool:
    """It warns if not."""
    chunks = itertools.takewhile(lambda pairs: pairs.labels, iter_pairs(file, layout))
    if not (found := any(any(without_marks(pairs.labels or [])) for pairs in chunks)):
        _log.warning("%s has no labels, so it is not used.", file)
    return found


def _warn_of_unused(files: list[Path], splits: Mapping[str, list[Path]]) -> None:
    used = {file for paths in splits.values() for file in paths}
    if unused := [file.name for file in files if file not in used]:
        _log.warning("Not used as train, dev or test: %s.", ", ".join(unused))


def _named_layout(name: str, layout: Layout) -> Layout:
    """Only the label can be chosen. The other overrides are meant for the user's own files."""
    default = "score" if name == "sample" and layout.prefer_scores else NAMED[name].label
    return Layout(label=default if layout.label is None else layout.label)


def _published_layout(name: str, layout: Layout) -> Layout:
    """The published files' columns are known, so there is no guess to report."""
    layout, columns = _named_layout(name, layout), NAMED[name].columns
    return Layout(*columns[:2], layout.label or columns[2]) if columns else layout


def _traits(name: str, layout: Layout) -> tuple[str | None, bool | None]:
    label = _named_layout(name, layout).label
    if label == NAMED[name].label:
        return NAMED[name].task, NAMED[name].symmetric
    if name == "sample":
        return "regression" if str(label).lower() == "score" else None, True
    return None, None


def _named_splits(
    name: str, wanted: tuple[str, ...], layout: Layout, seed: int
) -> dict[str, Pairs]:
    layout = _named_layout(name, layout)
    if name == "sample":
        return _sample_splits(layout)
    if name == "quora" and (release := quora.find_release()):
        return quora.split_release(read_pairs(release, layout), seed)
    if name == "quora" and "train" in wanted:
        train = read_pairs(quora.find_training_file(), layout)
        held_out = _named_splits(name, ("dev", "test"), layout, seed)
        return {"train": quora.without_held_out(train, *held_out.values()), **held_out}
    files = {split: _named_files(name, split) for split in wanted}
    read = functools.partial(read_pairs, layout=_published_layout(name, layout))
    return {split: _read_joined(paths, name, read) for split, paths in files.items() if paths}


def _named_files(name: str, split: str) -> dict[str, Path]:
    remotes = NAMED[name].remotes(split)
    files = [fetch(remote, advice="The set 'sample' needs no download.") for remote in remotes]
    if len({Path(remote.path).parent for remote in remotes}) > 1:  # Names recur across the years.
        return {f"{file.parent.name}/{file.stem}": file for file in files}
    return discovery.by_set_name(files)


def _sample_splits(layout: Layout) -> dict[str, Pairs]:
    pairs = dataclasses.replace(read_pairs(SAMPLE, layout), source="sample")
    # A hash, unlike a random generator, gives the same order in every release of NumPy.
    order = sorted(range(len(pairs)), key=lambda i: zlib.crc32(pairs.texts[i][0].encode()))
    dev, test = round(0.7 * len(order)), round(0.85 * len(order))
    parts = (order[:dev], order[dev:test], order[test:])
    return {split: pairs.take(sorted(part)) for split, part in zip(_SPLITS, parts, strict=True)}
