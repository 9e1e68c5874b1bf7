"""The published models that the pretrained model learns from. They run in int8."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from smd_jax.base.progress import progress
from smd_jax.inference.predictor import Predictor
from smd_jax.models.encoders.head import unit
from smd_jax.saving import finding
from smd_jax.storage import cache, folders, hub
from smd_jax.text import input_warnings
from smd_jax.training.teaching import runner

Pair = tuple[str, str]

SIMILARITY = "cross-encoder/stsb-roberta-base"
ENTAILMENT = "cross-encoder/nli-MiniLM2-L6-H768"
EMBEDDING = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
CLASSES = ("contradiction", "entailment", "neutral")
# A checkout holds many results of the two slow teachers, which saves a run some hours.
_KEPT = Path(__file__).with_name("results")


@dataclasses.dataclass(frozen=True)
class Teachers:
    """Their results are kept in `folder`. A teacher is loaded only if some are missing."""

    folder: Path
    names: tuple[str, ...] = (SIMILARITY, ENTAILMENT, EMBEDDING, MULTILINGUAL)

    def similarity(self, pairs: Sequence[Pair]) -> Float[np.ndarray, " pairs"]:
        """From 0 to 1."""
        scores = self._run(0, pairs, runner.outputs, "Scoring similarity")
        return scores[:, 0].astype("f4")

    def entailment(self, pairs: Sequence[Pair]) -> Float[np.ndarray, "pairs 3"]:
        """The probability of each of `CLASSES`, with the left text as the premise."""

        def compute(teacher: Predictor, some: list[Pair]) -> np.ndarray:
            assert teacher.readout.classes is not None
            order = [list(teacher.readout.classes).index(name) for name in CLASSES]
            return runner.outputs(teacher, some)[:, order]

        chances = self._run(1, pairs, compute, "Scoring entailment")
        return chances.astype("f4").reshape(-1, len(CLASSES))

    def embeddings(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """Unit vectors of English texts, in half precision."""
        return self._run(2, texts, _embed, "Embedding")

    def word_embeddings(self, words: Sequence[str]) -> Float[np.ndarray, "words width"]:
        """The same for words, and pieces of words, of any language."""
        return self._run(3, words, _embed, "Embedding")

    def pieces(self) -> list[tuple[str, float]]:
        """The multilingual teacher's, each with its log probability."""
        file = hub.Checkpoint(self.names[3]).require("tokenizer.json")
        return [(piece, score) for piece, score in folders.read_json(file)["model"]["vocab"]]

    def _run(
        self, teacher: int, items: Sequence[Any], compute: Callable[..., np.ndarray], what: str
    ) -> runner.Outputs:
        name, key = self.names[teacher], cache.key(self.names[teacher])
        run = runner.Runner(lambda x: compute(_load(name), x), self.folder / key, "f2", _KEPT / key)
        with progress(what, len(items), "items") as advance, input_warnings.gathered(silent=True):
            return run(items, advance).outputs


def _embed(teacher: Predictor, texts: list[str]) -> Float[np.ndarray, "texts width"]:
    return unit(teacher.network.embedder()(texts))


@functools.cache
def _load(name: str) -> Predictor:
    trained = finding.find(name)
    return Predictor(trained.network.at_precision("int8").in_one_order(), trained.readout)
