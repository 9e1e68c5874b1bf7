"""The two ensembles, which can be saved with everything that their members need."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Float

from baselines.fitted import Fitted
from baselines.ridge import LinearMap
from smd_jax.base import InputError, StrPath, TextPairs
from smd_jax.data import AnyPairs, Labels, Pairs
from smd_jax.data.overlap import fingerprint
from smd_jax.inference.cosine import in_chunks
from smd_jax.inference.scorer import Scorer
from smd_jax.storage import folders

KIND = "ensemble"


class Ensemble(Fitted):
    """`regression`: ridge on the scores of its members."""

    RULE = "regression"

    def __init__(self, members: dict[str, Scorer], save_resources: Callable[[Path], None]) -> None:
        self.members, self._save_resources, self._seen = members, save_resources, ""

    def restore(self, folder: Path, seen: str) -> None:
        """Takes up what an ensemble of these members had learnt when it was saved."""
        self._seen = seen
        for file, system in self._maps(folder).items():
            system.map = LinearMap.load(file)

    def save(self, path: StrPath) -> None:
        """Writes a folder that needs nothing outside it. `load_ensemble` reads it."""
        if self.map is None:
            raise InputError("Fit the ensemble before saving it.")
        for name, member in self.members.items():
            if hasattr(member, "fit") and not isinstance(member, Fitted):
                raise InputError(f"What {name} has learnt cannot be saved with an ensemble.")
        fields = {"rule": self.RULE, "members": list(self.members), "fingerprint": self._seen}
        with folders.write_folder(path, KIND, 1, fields) as draft:
            self._save_resources(draft)
            for file, system in self._maps(draft).items():
                assert system.map is not None
                system.map.save(file)

    def _maps(self, folder: Path) -> dict[Path, Fitted]:
        members = enumerate(self.members.values())
        fitted = {folder / f"member-{i}.json": m for i, m in members if isinstance(m, Fitted)}
        return {folder / "ensemble.json": self, **fitted}

    def _fit(self, examples: Pairs, labels: Labels) -> LinearMap:
        self._seen = fingerprint(examples.texts)
        for member in self.members.values():
            if hasattr(member, "fit"):
                member.fit(examples)
        return self._combine(examples, labels)

    def _combine(self, examples: Pairs, labels: Labels) -> LinearMap:
        return super()._fit(examples, labels)

    def _features(self, pairs: TextPairs) -> Float[np.ndarray, "pairs members"]:
        return np.column_stack([_similarities(member, pairs) for member in self.members.values()])


class Average(Ensemble):
    """The mean of its members' scores. Fitting only stretches it over the labels' range."""

    RULE = "average"

    def score(self, pairs: AnyPairs) -> Float[np.ndarray, " pairs"]:
        return super().score(pairs) if self.map else self._mean(pairs)

    def _mean(self, pairs: AnyPairs) -> Float[np.ndarray, " pairs"]:
        return in_chunks(lambda chunk: self._features(chunk).mean(axis=1), pairs)

    def _combine(self, examples: Pairs, labels: Labels) -> LinearMap:
        # Wide enough that clipping, which would change the correlation, all but never happens.
        means = self._mean(examples)
        least, most = min(means.min(), 0.0), max(means.max(), 1.0)
        slope = (labels.high - labels.low) / (most - least)
        weights = np.full(len(self.members), slope / len(self.members))
        return LinearMap(weights, float(labels.low - slope * least), labels)


def _similarities(member: Scorer, pairs: TextPairs) -> Float[np.ndarray, " pairs"]:
    """A member that scores on the labels' scale is brought to 0–1, beside the cosines."""
    scores, labels = np.asarray(member.score(pairs), float), getattr(member, "labels", None)
    return (scores - labels.low) / (labels.high - labels.low) if labels else scores
