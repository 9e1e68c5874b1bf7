"""`smd pretrain --confidence`: makes up lists, and trains the confidence's weights on them."""

import itertools
import logging
from collections.abc import Collection
from pathlib import Path

import joblib

from smd_jax.base import StrPath
from smd_jax.pretraining.made_up import fitting
from smd_jax.pretraining.made_up.cases import Case, case_of
from smd_jax.pretraining.made_up.lists import make_up
from smd_jax.pretraining.made_up.material import read_material
from smd_jax.pretraining.plan import Confidence
from smd_jax.storage import folders
from smd_jax.storage.atomic import atomic_file, check_file
from smd_jax.text import input_warnings

_log = logging.getLogger(__name__)

_MOST_WORKERS = 4  # Each reads the text for itself.


def train(
    data: Path, wordnet: Path, out: StrPath, plan: Confidence, excluded: Collection[str]
) -> float:
    """Writes the weights, and returns their loss on the lists that were held out."""
    check_file(out)
    _log.info("Making up %s lists.", f"{plan.lists:,}")
    workers = min(joblib.cpu_count(), _MOST_WORKERS, plan.lists // 500 + 1)
    shares = joblib.Parallel(workers)(
        joblib.delayed(cases)(data, wordnet, excluded, plan.seed, range(first, plan.lists, workers))
        for first in range(workers)
    )
    found = [case for _, case in sorted(itertools.chain(*(x.items() for x in shares)))]
    rounds, loss = fitting.fit(found, plan.epochs, plan.seed)
    with atomic_file(out) as draft:
        named = {f"{i}/{name}": x for i, params in enumerate(rounds) for name, x in params.items()}
        folders.write_arrays(draft, named)
    return loss


def cases(
    data: Path, wordnet: Path, excluded: Collection[str], seed: int, numbers: range
) -> dict[int, Case]:
    """The lists of these numbers, but for any that have no two different texts."""
    level = logging.getLogger("smd_jax.matching").level
    logging.getLogger("smd_jax.matching").setLevel(logging.ERROR)  # Some rows are blank.
    with input_warnings.gathered(silent=True):
        material = read_material(data, wordnet, excluded)
        found = {x: case_of(make_up(material, f"{seed} {x}"), material.rng) for x in numbers}
    logging.getLogger("smd_jax.matching").setLevel(level)
    return {number: case for number, case in found.items() if len(case.web.pairs)}
