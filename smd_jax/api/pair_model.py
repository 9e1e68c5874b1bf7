"""The one class that most users need."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import flax.linen as nn
import numpy as np
from jaxtyping import Array, Float

from smd_jax import explaining
from smd_jax.api.evaluation import evaluate
from smd_jax.api.untrained import Mover
from smd_jax.base import InputError, StrPath, option
from smd_jax.batching.encoded import Batch
from smd_jax.data import AnyPairs, Dataset, Labels, Pairs, in_memory
from smd_jax.data.pairs import with_labels, without_marks
from smd_jax.data.unlabelled import from_python
from smd_jax.inference.predictor import NetworkScorer
from smd_jax.inference.scorer import Scorer
from smd_jax.models.settings import (
    CHECKPOINT_SECONDS,
    PRESETS,
    for_teacher,
    for_user_module,
    from_preset,
)
from smd_jax.saving import finding, model_folder
from smd_jax.training import warm_start
from smd_jax.training.trained import Trained

if TYPE_CHECKING:
    from smd_jax.training.teaching.lessons import Teaching


class PairModel(NetworkScorer):
    """A model that learns to compare two texts from labelled pairs. With none, see `pretrained`.

    Args:
        preset: `fast` (the default), `flow`, `accurate`, `cross` or `paper`. `fast` starts from the
            pretrained model, unless a setting gives it another shape: then it is `flow`.
        init_from: A trained model or its folder, whose settings and weights `fit` starts from.
        module: Your own Flax module, to train in place of the preset's. It maps a `Batch`, whose
            `states` are the frozen token vectors, to `[pairs, outputs]`: a logit for each class, or
            one score. It is given `train=True` in training, if it takes that argument.
        **settings: Changes to the preset's settings. See `smd_jax.settings.Settings`.

    >>> pairs = [("A dog runs", "A dog is running"), ("A dog runs", "Taxes are due")]
    >>> PairModel(epochs=0).fit(pairs, ["same", "different"]).predict(pairs).labels
    ['same', 'different']
    """

    def __init__(
        self,
        preset: str | None = None,
        *,
        init_from: "PairModel | StrPath | None" = None,
        module: nn.Module | None = None,
        **settings: Any,
    ) -> None:
        if preset is not None and preset not in PRESETS:
            raise InputError(f"There is no preset '{preset}'. Choose from {', '.join(PRESETS)}.")
        if unknown := settings.keys() - dataclasses.asdict(PRESETS["fast"]).keys():
            raise InputError(f"There is no setting '{min(unknown)}'. See `smd_jax.settings`.")
        self._trained: Trained | None = None
        self._parent: Trained | None = None
        if isinstance(init_from, PairModel):
            self._parent = init_from._predictor
            module = module or self._parent.network.user_module
        elif init_from is not None:
            self._parent = finding.find_trained(init_from, module)
        self._module, settings = module, settings if module is None else for_user_module(settings)
        self._given = settings
        if self._parent:
            self.settings = warm_start.settings(self._parent.settings, preset, settings)
        else:
            self.settings = from_preset(preset or "fast", settings)

    @classmethod
    def pretrained(cls) -> Self:
        """The default model, which comes with the package and needs no labels.

        Its score runs from 0 to 1 and is exactly symmetric. `find_duplicates` asks for 0.94,
        and for no conflict between the texts. `fit` trains it further, as the `fast` preset does.

        >>> pairs = [("Take 500 mg", "take 500mg."), ("Take 500 mg", "Take 500 mcg")]
        >>> (PairModel.pretrained().score(pairs) >= 0.94).tolist()
        [True, False]
        """
        model = cls()
        model._trained = model_folder.pretrained()
        return model

    @classmethod
    def load(
        cls, path: StrPath, *, module: nn.Module | None = None, precision: str = "float32"
    ) -> Self:
        """Opens a saved or a published model. Loading never runs code from the folder.

        Args:
            path: A folder that `save` wrote, that of a published cross-encoder or
                sentence-transformers model, or `owner/name[@revision]` on the Hugging Face Hub.
            module: Your own Flax module again, if the model was trained with one.
            precision: "int8" scores with an encoder faster on a CPU, and a little less exactly.
                It does not change `params`, `apply` or what is saved.
        """
        return cls._of(finding.find_trained(path, module), module, precision)

    @classmethod
    def _of(cls, trained: Trained, module: nn.Module | None, precision: str) -> Self:
        model = cls()
        model._trained = dataclasses.replace(
            trained, network=trained.network.at_precision(precision)
        )
        model._module, model.settings = module, trained.settings
        model._given = dataclasses.asdict(trained.settings)
        return model

    def save(self, path: StrPath) -> None:
        """Writes the model as a folder, whole or not at all. It may replace an earlier model."""
        model_folder.save(path, self._predictor)

    @property
    def labels(self) -> Labels:
        """The classes, or the range of scores, that the model was trained on."""
        return self._predictor.labels

    @property
    def history(self) -> list[dict[str, float]]:
        """Each epoch's training loss and dev figures. Epoch 0 is the start."""
        return self._predictor.history

    @property
    def dev_metrics(self) -> dict[str, Any]:
        """The kept epoch's metrics on the dev pairs, in the form that `evaluate` gives."""
        return self._predictor.dev_metrics

    @property
    def module(self) -> nn.Module:
        """The Flax module. It maps a batch from `encode` to outputs that are not yet calibrated."""
        return self._module or self._predictor.network.module

    @property
    def params(self) -> dict[str, Any]:
        """The module's trained parameters, as nested dictionaries of JAX arrays."""
        return self._predictor.network.public_params

    def encode(self, pairs: AnyPairs) -> Batch:
        """Tokenises pairs of texts into the one padded `Batch` that `module` and `apply` take.

        Its length is the first of 16, 32, 64, ... (or, with an encoder, of 16, 24, 32, 48, ...)
        that holds the longest text, so few shapes are compiled.
        """
        return self._predictor.network.public_batch(Pairs.of(pairs).texts)

    @property
    def apply(self) -> Callable[[dict[str, Any], Batch], Float[Array, " *pairs"]]:
        """The pure function `apply(params, batch)`, which gives each pair's calibrated score.

        It works under `jit`, `vmap` and `grad`, and a later `fit` does not change it. On the
        model's own parameters, `apply(params, encode(pairs))` is `score(pairs)` to rounding.
        """
        return self._predictor.apply

    def fit(
        self,
        pairs: Dataset | AnyPairs | None = None,
        labels: Sequence[Any] | None = None,
        *,
        dev: Pairs | tuple[AnyPairs, Sequence[Any]] | None = None,
        checkpoint: StrPath | None = None,
        checkpoint_seconds: float = CHECKPOINT_SECONDS,
        resume: bool = False,
        tensorboard: StrPath | None = None,
        teacher: Scorer | StrPath | None = None,
        unlabelled: Iterable[str] | AnyPairs | StrPath | None = None,
        teacher_pairs: int | None = None,
        teacher_minutes: float | None = None,
        group_column: str | None = None,
        column: Any = None,
    ) -> Self:
        """Trains afresh, or from `init_from`, and keeps the epoch that does best on `dev`.

        Args:
            pairs: Pairs of texts, a table of them, or a `Dataset` from `smd_jax.data.load_dataset`.
            labels: A class or a score for each pair, unless `pairs` holds them.
            dev: `(pairs, labels)`. Where there is none, some of the training pairs are held out.
            checkpoint: A folder to save the run in after each epoch, and on Ctrl-C or SIGTERM.
            checkpoint_seconds: Also save it this often.
            resume: Go on from `checkpoint` if it is there, to the same weights as an unbroken run.
            tensorboard: A folder for TensorBoard's event files.
            teacher: A slower, better model, or its folder or hub name. It scores new pairs that are
                formed from your texts, and training learns from those too. With a teacher, `pairs`
                need no labels, or may be left out.
            unlabelled: More texts or pairs of texts for the teacher, or a file of either.
            teacher_pairs: The most pairs that it scores. With no budget given, 50,000.
            teacher_minutes: About the longest that it may take.
            group_column: `pairs` is then a table of single texts, with their category or cluster
                in this column. As with pairs that all match, mismatches are mined from them.
            column: The column of those texts, or a list of columns that form one record.

        Returns:
            This model, now trained.
        """
        # Scoring need not wait for the optimisers to import.
        from smd_jax.matching.scoring import default_scores
        from smd_jax.training import fitting
        from smd_jax.training.board import open_board
        from smd_jax.training.checkpoints import Checkpoints

        if resume and checkpoint is None:
            raise InputError("To resume, give the `checkpoint` folder of the earlier run.")
        settings, saving = self.settings, None
        if checkpoint is not None:
            saving = Checkpoints(checkpoint, checkpoint_seconds, resume, settings)
            if settings.relation == "pretrained" and saving.earlier_relation() == "flow":
                # Up to release 0.4, `fast` was what `flow` is now.
                settings = from_preset("flow", self._given)
        if teacher is not None and not self._parent:
            settings = for_teacher(settings, self._given)
        if group_column is not None:
            pairs = _within_groups(pairs, labels, group_column, column)
        elif column is not None:
            raise InputError(f"{option('column')} needs a {option('group_column')}.")
        scores = self.settings.task == "regression"
        dataset, teaching = _teaching(
            _dataset(pairs, labels, dev, scores),
            teacher,
            unlabelled,
            teacher_pairs,
            teacher_minutes,
            scores,
        )
        with open_board(tensorboard) as record:
            self._trained = fitting.fit(
                dataset,
                settings,
                self._parent,
                self._module,
                saving,
                record,
                teaching,
                default_scores,
            )
        return self

    def probabilities(self, pairs: AnyPairs) -> Float[np.ndarray, "pairs classes"]:
        """For each pair, the probability of each class, in the order of `labels.classes`."""
        if self.labels.classes is None:
            raise InputError("A regression model has scores, not probabilities.")
        return self._predictor.readout.probabilities(self._predictor.terms(pairs))

    def evaluate(self, pairs: AnyPairs, labels: Sequence[Any] | None = None) -> dict[str, Any]:
        """The model's metrics on labelled pairs. See `smd_jax.evaluate`."""
        return evaluate(self, pairs, labels)

    def explain(self, left: str, right: str) -> "explaining.Explanation":
        """Which words of two texts match, and which made the score. See `smd_jax.explain`."""
        return explaining.explain(self, left, right)

    @property
    def _predictor(self) -> Trained:
        if self._trained is None:
            raise InputError("This model is not trained yet. Call `fit`, or use `PairModel.load`.")
        return self._trained


def named_scorer(name: StrPath | None, precision: str = "float32") -> Scorer:
    """The `PairModel` or the `Mover` that `finding.find` leads to."""
    if isinstance(found := finding.find(name), Trained):
        return PairModel._of(found, None, precision)
    return Mover(precision=precision)


def _dataset(pairs: Any, labels: Sequence[Any] | None, dev: Any, scores: bool) -> Dataset:
    """With `scores`, a table that has both classes and scores gives its scores."""
    if in_memory.has_splits(pairs):
        pairs, own_dev = in_memory.train_and_dev(pairs)
        dev = own_dev if dev is None else dev
    if pairs is None:
        pairs = Dataset("the input", None, None, None)
    elif not isinstance(pairs, Dataset):
        if labels is None and in_memory.is_table(pairs):
            texts, found = in_memory.read_table(pairs, prefer_scores=scores, triplets=True)
            named = None if found is None else found.named()
            pairs = Pairs.of(Pairs(texts, source=in_memory.SOURCE), named)
        pairs = Dataset("the input", Pairs.of(pairs, labels, prefer_scores=scores), None, None)
    return pairs if dev is None else dataclasses.replace(pairs, dev=_labelled(dev, scores))


def _within_groups(table: Any, labels: Any, group_column: str, column: Any) -> Pairs:
    from smd_jax.data.groups import matching_pairs
    from smd_jax.data.text_lists import as_list

    if labels is not None or not in_memory.is_table(table):
        raise InputError(f"With a {option('group_column')}, give one table and no `labels`.")
    return matching_pairs(as_list(table, column, whole=True), group_column)


def _teaching(
    dataset: Dataset,
    teacher: Any,
    unlabelled: Any,
    pairs: int | None,
    minutes: float | None,
    scores: bool,
) -> tuple[Dataset, "Teaching | None"]:
    """With a teacher, the training pairs that have no label go to it."""
    if teacher is None:
        given = {"unlabelled": unlabelled, "teacher_pairs": pairs, "teacher_minutes": minutes}
        if name := next((name for name, value in given.items() if value is not None), None):
            raise InputError(f"{option(name)} needs a {option('teacher')}.")
        return dataset, None
    from smd_jax.training.teaching.lessons import Teaching
    from smd_jax.training.teaching.teacher import Teacher

    texts, bare = from_python([] if unlabelled is None else unlabelled)
    if unlabelled is not None and not "".join([*texts, *map("".join, bare)]).strip():
        raise InputError(f"{option('unlabelled')} has no text.")
    if (train := dataset.train) is not None:
        labels = train.labels or [None] * len(train)
        labels = labels if scores else without_marks(labels)
        train = dataclasses.replace(train, labels=labels)
        bare = bare + [train.texts[i] for i, label in enumerate(labels) if label is None]
        dataset = dataclasses.replace(dataset, train=with_labels(train) or None)
    scorer = named_scorer(teacher) if isinstance(teacher, str | os.PathLike) else teacher
    return dataset, Teaching(Teacher(scorer, pairs, minutes), texts, bare)


def _labelled(dev: Any, scores: bool) -> Pairs:
    if isinstance(dev, Pairs) or in_memory.is_table(dev):
        return Pairs.of(dev, prefer_scores=scores)
    if len(dev) != 2 or (isinstance(dev[0], tuple | list) and set(map(type, dev[0])) == {str}):
        raise InputError("Give dev as (pairs, labels).")
    return Pairs.of(*dev)
