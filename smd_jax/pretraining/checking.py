"""How a model does on dev pairs of each kind, none of whose texts it was trained on."""

import collections
import dataclasses
from collections.abc import Sequence

import numpy as np

from smd_jax.data import metrics
from smd_jax.inference.predictor import Predictor
from smd_jax.models.readout import SAFE_SCORE
from smd_jax.pretraining import targets
from smd_jax.pretraining.forming import Formed
from smd_jax.pretraining.replacing import read_sets
from smd_jax.pretraining.targets import Targets


@dataclasses.dataclass(frozen=True)
class DevSets:
    taught: Sequence[Formed]
    wanted: Targets
    known: Sequence[Formed]
    paws: Sequence[Formed]
    paraphrases: Sequence[Formed]

    def figures(self, model: Predictor) -> dict[str, float]:
        """The correlation with the similarity teacher, two AUCs, and for each known kind the
        share of its pairs that lie on the right side of `SAFE_SCORE`."""
        from sklearn.metrics import roc_auc_score

        def scores(pairs: Sequence[Formed]) -> np.ndarray:
            return model.readout.scores(model.terms([pair[:2] for pair in pairs]))

        right = collections.defaultdict(list)
        known = [*self.known, *written_pairs()]
        for pair, score in zip(known, scores(known), strict=True):
            right[pair.kind].append((score >= SAFE_SCORE) == pair.same)
        figures = {
            "teacher": metrics.pearson(scores(self.taught), self.wanted[:, targets.SIMILARITY])
        }
        for name, pairs in {"paws": self.paws, "paraphrases": self.paraphrases}.items():
            if len(set(labels := [pair.same for pair in pairs])) == 2:
                figures[name] = float(roc_auc_score(labels, scores(pairs)))
        return figures | {kind: float(np.mean(right[kind])) for kind in sorted(right)}


def written_pairs() -> list[Formed]:
    """Near misses that no edit made, and that are never trained on. They are model-written."""
    rows = ((left, right, same == "1") for _, left, right, same in read_sets("dev"))
    return [
        Formed(a, b, "written, same" if same else "written, different", same) for a, b, same in rows
    ]
