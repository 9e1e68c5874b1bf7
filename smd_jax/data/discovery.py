"""Finds the pair files of a folder, and the set and the split that each one's name gives."""

import re
from collections.abc import Iterable
from pathlib import Path

from smd_jax.base import InputError
from smd_jax.data.reading import ORGANISERS_NAME
from smd_jax.tables.opening import SUFFIXES
from smd_jax.tables.streams import FORMATS, table_suffix

_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation", "trial"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_NOT_DATA = re.compile(r"^(?:\.|~\$|dataset_infos?\.json)|readme|licen[cs]e", re.IGNORECASE)


def pair_files(folder: Path) -> list[Path]:
    if (folder / "dataset_dict.json").is_file() or any(folder.glob("data-*-of-*.arrow")):
        raise InputError(
            f"{folder} is from Hugging Face's save_to_disk. Write each split with to_parquet, or "
            "give the loaded dataset to PairModel.fit in Python."
        )
    files = [file for file in sorted(folder.iterdir()) if _holds_pairs(file)]
    if not files:
        raise InputError(f"{folder} holds no {FORMATS} file of pairs.")
    return files


def by_split(files: list[Path]) -> dict[str, list[Path]]:
    """The files whose names give a split. A plain `train.tsv` wins over `train_ids.tsv`."""
    splits: dict[str, list[Path]] = {}
    for file in files:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", _stem(file))
        named = [_SPLITS[word.lower()] for word in words if word.lower() in _SPLITS]
        if named:
            splits.setdefault(named[-1], []).append(file)
    return {
        split: [file for file in found if _stem(file).lower() in _SPLITS] or found
        for split, found in splits.items()
    }


def by_set_name(files: Iterable[Path]) -> dict[str, Path]:
    """Keys `headlines.test.tsv` or `STS2016.input.headlines.txt` as `headlines`."""
    sets: dict[str, Path] = {}
    for file in files:
        organisers = ORGANISERS_NAME.fullmatch(_stem(file))
        name = organisers["set"] if organisers else _stem(file).removesuffix(".test")
        if name in sets:
            raise InputError(f"{sets[name]} and {file} are both the set '{name}'. Move one away.")
        sets[name] = file
    return sets


def _stem(file: Path) -> str:
    plain = file.with_suffix("") if file.suffix.lower() == ".gz" else file
    return plain.stem if table_suffix(file) in SUFFIXES else plain.name


def _holds_pairs(file: Path) -> bool:
    organisers = ORGANISERS_NAME.fullmatch(file.name)
    if _NOT_DATA.search(file.name) or (organisers and organisers["role"] == "gs"):
        return False
    return file.is_file() and table_suffix(file) in SUFFIXES
