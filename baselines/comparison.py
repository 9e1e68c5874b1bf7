"""Runs systems on sets of scored pairs."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from baselines import methods as registry
from baselines.correlations import ALL, BySet, correlations
from baselines.paper import PUBLISHED, published
from baselines.resources import Resources
from smd_jax.base import InputError, option
from smd_jax.data import Labels, Pairs
from smd_jax.data.metrics import pearson
from smd_jax.data.overlap import seen_in
from smd_jax.data.pairs import with_labels
from smd_jax.inference.scorer import Scorer

_log = logging.getLogger(__name__)
_RESERVED = (ALL, "spearman", "intervals")  # Keys that stand beside the sets' names in JSON.


@dataclasses.dataclass(frozen=True)
class Row:
    """One system's results. `scores` and `gold` cover the pairs that have a gold score."""

    system: Scorer
    resource: str
    scores: BySet
    gold: BySet
    published: Mapping[str, float]

    @property
    def pearson(self) -> dict[str, float]:
        """Pearson's r on each set, and under `all` their mean, weighted by size."""
        return correlations(pearson, self.scores, self.gold) if self.gold else {}


def compare(
    sets: Mapping[str, Pairs],
    methods: Sequence[str] | None = None,
    resources: Resources | None = None,
    *,
    members: Sequence[str] | None = None,
    others: Mapping[str, Scorer] | None = None,
) -> dict[str, Row]:
    """Builds each method, fits it on `resources.training` if it learns, and scores the sets.

    Args:
        sets: As `smd_jax.data.load_sets` gives them.
        methods: By default the paper's ten, then the other default ones.
        resources: By default whatever is prepared in the cache.
        members: Replaces the members of both ensembles.
        others: More rows, from scorers that are used as they are.
    """
    resources = resources or Resources()
    names = list(dict.fromkeys(default_methods() if methods is None else methods))
    _check(names, members)
    scored = _scored_sets(sets)
    gold = {name: Labels(None).encode(pairs).astype(float) for name, pairs in scored.items()}
    sizes = {name: len(pairs) for name, pairs in scored.items()}
    systems = {
        name: registry.build(
            name, resources, members=members if name in registry.ENSEMBLES else None
        )
        for name in names
    }
    if any(hasattr(system, "fit") for system in systems.values()):
        _warn_of_overlap(resources.training, scored)
    rows = {}
    for name, system in systems.items():
        resource = _describe(name, system, resources, names)
        _log.info("%s: %s", name, resource)
        if hasattr(system, "fit"):
            system.fit(resources.training)
        # Other members make another system, which the paper has no figure for.
        changed = members and set(members) != set(registry.ENSEMBLES.get(name, members))
        paper = {} if changed else published(name, sizes)
        rows[name] = Row(system, resource, _score(name, system, scored), gold, paper)
    for name, system in (others or {}).items():
        if name in rows:
            raise InputError(f"Two rows would be named {name!r}.")
        rows[name] = Row(system, "", _score(name, system, scored), gold, {})
    return rows


def default_methods() -> list[str]:
    chosen = (name for name, method in registry.METHODS.items() if method.default)
    return list(dict.fromkeys([*PUBLISHED, *chosen]))


def _check(names: Sequence[str], members: Sequence[str] | None) -> None:
    registry.check_names(names)
    if members is not None:
        registry.check_members(members)
        if not registry.ENSEMBLES.keys() & set(names):
            raise InputError(
                f"{option('members')} needs average or regression in {option('methods')}."
            )


def _scored_sets(sets: Mapping[str, Pairs]) -> dict[str, Pairs]:
    scored = {}
    for name, pairs in sets.items():
        kept = with_labels(pairs)
        if not len(kept):
            _log.warning("%s has no gold scores, so it is not in the table.", pairs.source)
            continue
        if np.ptp(Labels(None).encode(kept)) == 0:
            _log.warning("The gold scores of %s do not vary, so its r is given as 0.", pairs.source)
        scored[f"{name} (set)" if name in _RESERVED else name] = kept
    return scored


def _warn_of_overlap(training: Pairs, sets: Mapping[str, Pairs]) -> None:
    texts = [pair for pairs in sets.values() for pair in pairs.texts]
    if shared := len(seen_in(training.texts, texts)):
        _log.warning(
            "%s of the %s scored pairs are also in %s, which flatters the fitted rows.",
            *(f"{shared:,}", f"{len(texts):,}", training.source),
        )


def _describe(name: str, system: Scorer, resources: Resources, table: Sequence[str]) -> str:
    """An ensemble names its members, and those resources that no other row of `table` names."""
    if name in registry.ENSEMBLES:
        members = list(getattr(system, "members", ()))
        needs = registry.needs_of(members)
        stand_ins = sum("stand-in" in words for words in resources.describe(needs))
        parts = [" + ".join(members) + (f", on {stand_ins} stand-in(s)" if stand_ins else "")]
        named = registry.needs_of(row for row in table if row not in registry.ENSEMBLES)
        parts += resources.describe(need for need in needs if need not in named)
    else:
        parts = resources.describe(registry.METHODS[name].needs)
    if hasattr(system, "fit"):
        verb = "scaled to" if name == "average" else "fitted on"
        parts.append(f"{verb} {resources.training.source}")
    return "; ".join(parts)


def _score(
    method: str, system: Scorer, sets: Mapping[str, Pairs]
) -> dict[str, Float[np.ndarray, " pairs"]]:
    scores = {name: np.asarray(system.score(pairs.texts), float) for name, pairs in sets.items()}
    for name, values in scores.items():
        if values.shape != (len(sets[name]),) or not np.isfinite(values).all():
            raise InputError(f"{method} did not give one finite score for each pair of {name}.")
        if np.ptp(values) == 0:
            _log.warning("%s scores all of %r alike, so its r is given as 0.", method, name)
    return scores
