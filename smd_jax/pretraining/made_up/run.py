"""`smd pretrain --confidence`: makes up lists, and trains the confidence's weights on them."""

import functools
import logging
from collections.abc import Collection
from pathlib import Path

import joblib

from smd_jax.base import StrPath
from smd_jax.pretraining.made_up import fitting
from smd_jax.pretraining.made_up.cases import Case, case_of
from smd_jax.pretraining.made_up.lists import make_up
from smd_jax.pretraining.made_up.material import Material, read_material
from smd_jax.pretraining.plan import Confidence
from smd_jax.storage import folders
from smd_jax.storage.atomic import atomic_file, check_file
from smd_jax.text import input_warnings

_log = logging.getLogger(__name__)

_AT_ONCE = 100  # Lists. What a worker hands over is in memory several times.
_MOST_WORKERS = 4  # Each reads the text for itself.


def train(
    data: Path, wordnet: Path, out: StrPath, plan: Confidence, excluded: Collection[str]
) -> float:
    """Writes the weights, and returns their loss on the lists that were held out."""
    check_file(out)
    _log.info("Making up %s lists.", f"{plan.lists:,}")
    workers = min(joblib.cpu_count(), _MOST_WORKERS, plan.lists // 500 + 1)
    parts = [range(plan.lists)[x : x + _AT_ONCE] for x in range(0, plan.lists, _AT_ONCE)]
    given = data, wordnet, frozenset(excluded), plan.seed
    made = joblib.Parallel(workers)(joblib.delayed(_cases)(*given, part) for part in parts)
    found = [case for cases in made for case in cases]
    rounds, loss = fitting.fit(found, plan.epochs, plan.seed)
    with atomic_file(out) as draft:
        named = {f"{i}/{name}": x for i, params in enumerate(rounds) for name, x in params.items()}
        folders.write_arrays(draft, named)
    return loss


def _cases(
    data: Path, wordnet: Path, excluded: frozenset[str], seed: int, numbers: range
) -> list[Case]:
    """The lists of these numbers, but for any that have no two different texts."""
    with input_warnings.gathered(silent=True):
        material = _material(data, wordnet, excluded)
        found = (case_of(make_up(material, f"{seed} {x}"), material.rng) for x in numbers)
        return [case for case in found if len(case.web.pairs)]


@functools.lru_cache(maxsize=1)
def _material(data: Path, wordnet: Path, excluded: frozenset[str]) -> Material:
    return read_material(data, wordnet, excluded)
