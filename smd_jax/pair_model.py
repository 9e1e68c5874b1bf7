"""The one class that most users need."""

import dataclasses
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from jaxtyping import Float

from smd_jax import continuing, model_folder
from smd_jax.data import Dataset, Labels, Pairs, in_memory
from smd_jax.errors import InputError
from smd_jax.evaluation import evaluate
from smd_jax.model_folder import Trained, regression_scores
from smd_jax.progress import progress
from smd_jax.scorer import Predictions
from smd_jax.settings import CHECKPOINT_SECONDS, PRESETS
from smd_jax.text import troubles
from smd_jax.training.calibration import probabilities

if TYPE_CHECKING:
    from smd_jax.explaining import Explanation

__all__ = ["PairModel"]

Texts = Pairs | Sequence[tuple[str, str]]


class PairModel:
    """A model that learns to compare two texts from labelled pairs.

    Args:
      preset: `fast` (the default), `accurate` or `paper`.
      init_from: a fitted model or its folder, whose settings and weights `fit` starts from.
      **settings: changes to those settings; see `smd_jax.settings.Settings`.
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        init_from: "PairModel | str | os.PathLike[str] | None" = None,
        **settings: Any,
    ) -> None:
        if preset is not None and preset not in PRESETS:
            raise InputError(f"There is no preset '{preset}'. Choose from {', '.join(PRESETS)}.")
        if unknown := settings.keys() - dataclasses.asdict(PRESETS["fast"]).keys():
            raise InputError(f"There is no setting '{min(unknown)}'. See `smd train --help`.")
        self._trained: Trained | None = None
        self._parent: Trained | None = None
        if init_from is None:
            self.settings = dataclasses.replace(PRESETS[preset or "fast"], **settings)
            return
        parent = init_from if isinstance(init_from, PairModel) else PairModel.load(init_from)
        self._parent = parent._fitted
        self.settings = continuing.settings(parent._fitted.settings, preset, settings)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Opens a folder that `save` wrote, or `owner/name` on the hub."""
        model = cls()
        model._trained = model_folder.load(path)
        model.settings = model._trained.settings
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a self-contained folder, whole or not at all."""
        model_folder.save(path, self._fitted)

    @property
    def labels(self) -> Labels:
        """The classes, or the range of scores, that the model was trained on."""
        return self._fitted.labels

    @property
    def history(self) -> list[dict[str, float]]:
        """Each epoch's training loss and dev figures. Epoch 0 is the start."""
        return self._fitted.history

    @property
    def dev_metrics(self) -> dict[str, Any]:
        """What `evaluate` gave on the dev pairs at the end of training."""
        return self._fitted.dev_metrics

    def fit(
        self,
        pairs: Dataset | Texts,
        labels: Sequence[Any] | None = None,
        *,
        dev: Pairs | tuple[Texts, Sequence[Any]] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_seconds: float = CHECKPOINT_SECONDS,
        resume: bool = False,
        tensorboard: str | os.PathLike[str] | None = None,
    ) -> Self:
        """Trains afresh, or from `init_from`, and keeps the epoch that does best on `dev`.

        Args:
          pairs: pairs of texts, a table of them, or a `Dataset` from `smd_jax.data.load_dataset`.
          labels: a class or a score for each pair, unless `pairs` holds them.
          dev: `(pairs, labels)`. Where there is none, some of the training pairs are held out.
          checkpoint: a folder in which to save the run after each epoch, and on Ctrl-C or SIGTERM.
          checkpoint_seconds: also save this often.
          resume: go on from `checkpoint` if it is there, to the same weights as an unbroken run.
          tensorboard: a folder for TensorBoard's event files.
        """
        # Scoring need not wait for the optimisers to import.
        from smd_jax import fitting
        from smd_jax.training.board import open_board
        from smd_jax.training.checkpoints import Saving

        if resume and checkpoint is None:
            raise InputError("To resume, give the `checkpoint` folder of the earlier run.")
        saving = None if checkpoint is None else Saving(checkpoint, checkpoint_seconds, resume)
        dataset = _dataset(pairs, labels, dev, self.settings.task == "regression")
        with open_board(tensorboard) as record:
            self._trained, held_out = fitting.fit(
                dataset, self.settings, self._parent, saving, record
            )
        with troubles.gathered(silent=True):
            self._trained = dataclasses.replace(self._trained, dev_metrics=self.evaluate(held_out))
        return self

    def score(self, pairs: Texts) -> Float[np.ndarray, " pairs"]:
        """One score for each pair.

        It is the positive class's probability for two classes, the chosen class's probability
        for more, and a value on the training labels' scale for regression.
        """
        return self.predict(pairs).scores

    def predict(self, pairs: Texts) -> Predictions:
        """The scores, and the classes as the training labels spelt them."""
        outputs, labels = self._outputs(pairs), self.labels
        if labels.classes is None:
            return Predictions(regression_scores(outputs, labels), None)
        chances = probabilities(outputs)
        scores = chances[:, 1] if len(labels.classes) == 2 else chances.max(axis=1)
        chosen = self._fitted.calibration.classes(outputs)
        return Predictions(scores, [labels.classes[index] for index in chosen])

    def probabilities(self, pairs: Texts) -> Float[np.ndarray, "pairs classes"]:
        """The probability of each class, in the order of `labels.classes`."""
        if self.labels.classes is None:
            raise InputError("A regression model has scores, not probabilities.")
        return probabilities(self._outputs(pairs))

    def evaluate(self, pairs: Texts, labels: Sequence[Any] | None = None) -> dict[str, Any]:
        """See `smd_jax.evaluate`."""
        return evaluate(self, pairs, labels)

    def explain(self, left: str, right: str) -> "Explanation":
        """See `smd_jax.explain`."""
        from smd_jax.explaining import explain

        return explain(self, left, right)

    @property
    def _fitted(self) -> Trained:
        if self._trained is None:
            raise InputError("This model is not trained yet. Call `fit`, or use `PairModel.load`.")
        return self._trained

    def _outputs(self, pairs: Texts) -> Float[np.ndarray, "pairs outputs"]:
        network, texts = self._fitted.network, Pairs.of(pairs).texts
        with progress("Scoring", len(texts), "pairs") as advance:
            terms = network.over_texts(texts, lambda part: network.terms(part, advance))
        return self._fitted.calibration(terms)


def _dataset(pairs: Any, labels: Sequence[Any] | None, dev: Any, scores: bool) -> Dataset:
    """With `scores`, a table that has both classes and scores gives its scores."""
    if in_memory.has_splits(pairs):
        pairs, own_dev = in_memory.train_and_dev(pairs)
        dev = own_dev if dev is None else dev
    if not isinstance(pairs, Dataset):
        pairs = Dataset("the input", Pairs.of(pairs, labels, prefer_scores=scores), None, None)
    return pairs if dev is None else dataclasses.replace(pairs, dev=_labelled(dev, scores))


def _labelled(dev: Any, scores: bool) -> Pairs:
    if isinstance(dev, Pairs) or in_memory.is_table(dev):
        return Pairs.of(dev, prefer_scores=scores)
    if len(dev) != 2 or (isinstance(dev[0], tuple | list) and set(map(type, dev[0])) == {str}):
        raise InputError("Give dev as (pairs, labels).")
    return Pairs.of(*dev)
