"""`smd pretrain --confidence`: makes up lists, and trains the confidence's weights on them."""

import functools
import logging
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import joblib

from smd_jax.base import StrPath
from smd_jax.pretraining.made_up import fitting
from smd_jax.pretraining.made_up.cases import ARRAYS, Case, case_of
from smd_jax.pretraining.made_up.lists import make_up
from smd_jax.pretraining.made_up.material import Material, read_material
from smd_jax.pretraining.plan import Confidence
from smd_jax.storage import folders
from smd_jax.storage.atomic import atomic_file, check_file
from smd_jax.text import input_warnings

_log = logging.getLogger(__name__)

_AT_ONCE = 100  # Lists in a file. All of them together would not fit in memory.
_MOST_WORKERS = 4  # Each reads the text for itself.


def train(
    data: Path, wordnet: Path, out: StrPath, plan: Confidence, excluded: Collection[str]
) -> float:
    """Writes the weights, and returns their loss on the lists that were held out."""
    check_file(out)
    _log.info("Making up %s lists.", f"{plan.lists:,}")
    workers = min(joblib.cpu_count(), _MOST_WORKERS, plan.lists // 500 + 1)
    parts = [range(plan.lists)[x : x + _AT_ONCE] for x in range(0, plan.lists, _AT_ONCE)]
    with tempfile.TemporaryDirectory(dir=Path(out).parent) as scratch:
        given = data, wordnet, frozenset(excluded), plan.seed, Path(scratch)
        files = joblib.Parallel(workers)(joblib.delayed(_write)(*given, part) for part in parts)
        rounds, loss = fitting.fit(functools.partial(_read, files), plan.epochs, plan.seed)
    with atomic_file(out) as draft:
        named = {f"{i}/{name}": x for i, params in enumerate(rounds) for name, x in params.items()}
        folders.write_arrays(draft, named)
    return loss


def _write(
    data: Path, wordnet: Path, excluded: frozenset[str], seed: int, folder: Path, numbers: range
) -> Path:
    """The lists of these numbers, but for any that have no two different texts."""
    with input_warnings.gathered(silent=True):
        material = _material(data, wordnet, excluded)
        made = (case_of(make_up(material, f"{seed} {x}"), material.rng) for x in numbers)
        found = [case for case in made if len(case.web.pairs)]
    arrays = {f"{i} {j}": x for i, case in enumerate(found) for j, x in enumerate(case.arrays())}
    folders.write_arrays(file := folder / str(numbers.start), arrays)
    return file


def _read(files: list[Path]) -> Iterator[Case]:
    for arrays in map(folders.read_arrays, files):
        for i in range(len(arrays) // ARRAYS):
            yield Case.of_arrays(*(arrays[f"{i} {j}"] for j in range(ARRAYS)))


@functools.lru_cache(maxsize=1)
def _material(data: Path, wordnet: Path, excluded: frozenset[str]) -> Material:
    return read_material(data, wordnet, excluded)
