"""The confidence of any pair in one list, or of a query and a list."""

import functools
import itertools
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax.traverse_util import unflatten_dict
from jaxtyping import Bool, Float, Int

from smd_jax.base import InputError, option
from smd_jax.matching.confidence import gathering, labelled
from smd_jax.matching.confidence.context import NEVER
from smd_jax.matching.confidence.gathering import Witness
from smd_jax.matching.confidence.levels import BLANK, DIFFERENT, SAME, WHOLE
from smd_jax.matching.confidence.network import Params, Weighed, probability
from smd_jax.matching.confidence.rounds import Evidence, Round, Web
from smd_jax.matching.prepared import Prepared
from smd_jax.matching.scorer import ListScorer
from smd_jax.storage import folders
from smd_jax.text.postings import IndexPairs

WEIGHTS = Path(__file__).with_name("weights.safetensors")
STRICT, LIKELY = 0.95, 0.5  # A pair that is safe by itself has at least the first.
_STRICT_ODDS = 2.9445
# Between these sizes, a list of one column gets its say. Before that, the odds are at most a line
# in the score, less so much for a near miss.
_SHORT_LIST, _PER_SCORE, _EVEN_SCORE, _NEAR_MISS = (6, 30), 14, 0.8, 4
# The network is too sure, and within one list too ready to join. These suited the public lists.
_TEMPERATURE, _WARINESS = 1.25, 0.35
_SUREST = 0.9999  # Only an exact repeat or a label is certain.

Labels = tuple[IndexPairs, Bool[np.ndarray, " pairs"]]


class Judged(NamedTuple):
    """Of some pairs.

    Attributes:
        chances: The probability that each is one thing.
        odds, columns: Their log-odds, and what each column added to those.
        levels: How far each column agrees.
        safe: Whether it has a safe score and no conflict.
    """

    chances: Float[np.ndarray, " pairs"]
    odds: Float[np.ndarray, " pairs"]
    columns: Float[np.ndarray, "pairs columns"]
    levels: Int[np.ndarray, "pairs columns"]
    safe: Bool[np.ndarray, " pairs"]

    def take(self, chosen: np.ndarray) -> "Judged":
        return Judged(*(values[chosen] for values in self))


class Judge:
    """It learns from a `web`, which must hold the pairs of any `labels`.

    Attributes:
        pairs, sampled: The web's.
        judged: Those pairs.
    """

    def __init__(self, witness: Witness, web: Web, labels: Labels) -> None:
        self.witness, self.pairs, self.sampled, self._web = witness, web.pairs, web.sampled, web
        self._rounds: list[Round] = []
        weighed, known, same = web.evidence.start(), web.find(*labels[0].T), labels[1]
        for params in shipped():
            odds = weighed.odds.copy()
            odds[known] = np.where(same, -NEVER, NEVER)
            self._rounds.append(web.round_after(weighed._replace(odds=odds)))
            weighed = web.weigh(params, web.pairs, web.evidence, weighed, self._rounds[-1])
        self._lesson = None
        if len(known):
            some, found = Weighed(*(values[known] for values in weighed)), web.evidence.take(known)
            odds = self._judged(web.pairs[known], some, found).odds
            self._lesson = labelled.fit(odds, labelled.terms(some, found), same)
        self.judged = self._judged(web.pairs, weighed, web.evidence)

    def __call__(self, pairs: IndexPairs) -> Judged:
        """A pair that was no candidate passes the same rounds, but teaches them nothing."""
        places = self._web.find(*pairs.T)
        if not len(new := np.flatnonzero(places == len(self.pairs))):
            return self.judged.take(places)
        weighed = (found := self.witness(pairs[new])).start()
        for params, last in zip(shipped(), self._rounds, strict=True):
            weighed = self._web.weigh(params, pairs[new], found, weighed, last)
        old, more = (
            self.judged.take(np.delete(places, new)),
            self._judged(pairs[new], weighed, found),
        )
        order = np.argsort(np.append(np.delete(np.arange(len(pairs)), new), new))
        return Judged(*map(np.concatenate, zip(old, more, strict=True))).take(order)

    def names(self) -> list[str]:
        """Those of the columns that it weighs, as the list has them."""
        names = self.witness.prepared.rule.columns or ["text"]
        whole = names[0] if len(names) == 1 else "all columns"
        return [whole if column == WHOLE else names[column] for _, column in self.witness.aligned]

    def evidence(self, pairs: IndexPairs) -> dict[str, Float[np.ndarray, " pairs"]]:
        """What each column adds to each pair's log-odds, and last what everything else does."""
        found, names = self(pairs), self.names()
        rest = next(x for i in itertools.count() if (x := "rest" + "_" * i) not in names)
        values = [*found.columns.T, found.odds - found.columns.sum(axis=1)]
        return {
            x: y.astype(float).round(2) + 0.0 for x, y in zip([*names, rest], values, strict=True)
        }

    def learnt(self) -> dict[str, dict[str, Any]]:
        """For each column: how many likely copies fill it, how they compare there, and the mean of
        what it adds where two rows agree and where they differ."""
        judged, found = self.judged, {}
        likely = (judged.chances >= LIKELY) & self.sampled[self.pairs].any(axis=1)
        for name, levels, added in zip(
            self.names(), judged.levels.T, judged.columns.T, strict=True
        ):
            among = levels[likely & (levels != BLANK)]
            found[name] = {
                "copies": len(among),
                "same": _mean(among == SAME),
                "near": _mean((among > DIFFERENT) & (among < SAME)),
                "different": _mean(among == DIFFERENT),
                "if_same": _mean(added[levels == SAME]),
                "if_different": _mean(added[levels == DIFFERENT]),
            }
        return found

    def _judged(self, pairs: IndexPairs, weighed: Weighed, found: Evidence) -> Judged:
        safe = self.witness.safe(pairs, found)
        odds, columns = weighed.odds / _TEMPERATURE, weighed.columns / _TEMPERATURE
        odds -= _WARINESS * (not self._web.job.queries)
        if found.levels.shape[1] == 1:  # A few texts show too little to go by.
            say = np.interp(self._web.job.size + self._web.job.queries, _SHORT_LIST, [0, 1])
            alone = _PER_SCORE * (found.read[:, gathering.MODEL] - _EVEN_SCORE)
            alone -= _NEAR_MISS * found.read[:, gathering.NEAR_MISS]
            odds = say * odds + (1 - say) * np.minimum(alone, odds)
        odds = np.where(safe, odds.clip(_STRICT_ODDS), odds)
        if self._lesson is not None:
            odds = odds + labelled.terms(weighed, found) @ self._lesson
        chances = probability(odds.astype(float)).round(4).clip(max=_SUREST)
        return Judged(chances, odds, columns, found.levels, safe)


def spread(evidence: dict[str, np.ndarray], places: np.ndarray, size: int) -> dict[str, np.ndarray]:
    """Each column's values at these places, with None at the others."""
    found = {name: np.full(size, None) for name in evidence}
    for name, values in evidence.items():
        found[name][places] = values
    return found


def check(confidence: Any) -> None:
    if confidence is not None and not (
        isinstance(confidence, Real) and 0 <= float(confidence) <= 1
    ):
        raise InputError(
            f"{option('confidence', confidence)} is no probability. Give one from 0 to 1."
        )


def of_list(
    prepared: Prepared,
    scorer: ListScorer,
    labels: Labels,
    wanted: np.ndarray | None,
    more: IndexPairs | None = None,
) -> Judge:
    """For all of a list or, sooner, for a sample of it, the `wanted` texts and `more` pairs."""
    pairs = labels[0] if more is None else np.concatenate([labels[0], more])
    witness, pairs, sampled = gathering.within(prepared, scorer, wanted, pairs)
    return Judge(witness, gathering.web_of(witness, pairs, sampled), labels)


@functools.cache
def shipped() -> Sequence[Params]:
    """The parameters of each round."""
    flat = {tuple(name.split("/", 1)): x for name, x in folders.read_weights(WEIGHTS).items()}
    return [params for _, params in sorted(unflatten_dict(flat).items())]


def _mean(values: np.ndarray) -> float | None:
    return round(float(values.mean(dtype=float)), 2) if len(values) else None
