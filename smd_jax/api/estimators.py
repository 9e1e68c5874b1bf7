"""`PairModel` as a scikit-learn classifier and regressor."""

import dataclasses
import inspect
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from smd_jax.api.pair_model import PairModel
from smd_jax.base import InputError, StrPath
from smd_jax.data import Pairs, in_memory
from smd_jax.data.pairs import has_minus_one, without_marks
from smd_jax.models.settings import Settings
from smd_jax.storage import scratch
from smd_jax.tables.spelling import PLAIN_NO, PLAIN_YES, class_key, clean_label, polarity

# The class of the estimator settles the task.
_SETTINGS = [field.name for field in dataclasses.fields(Settings) if field.name != "task"]


class _PairEstimator(BaseEstimator):
    _task: str

    def __init__(
        self,
        preset: str | None = None,
        *,
        init_from: StrPath | None = None,
        **settings: Any,
    ) -> None:
        if unknown := settings.keys() - _SETTINGS:
            raise InputError(f"{type(self).__name__} has no setting '{min(unknown)}'.")
        self.preset = preset
        self.init_from = init_from
        for name in _SETTINGS:
            setattr(self, name, settings.get(name))

    # scikit-learn finds an estimator's parameters in this signature.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
            inspect.Parameter("preset", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None),
            *(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
                for name in ("init_from", *_SETTINGS)
            ),
        ]
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Holds the model as its saved folder, which any later release opens on any device."""
        state = dict(super().__getstate__())
        if "model_" in state:
            with scratch.folder() as place, scratch.writing():
                folder = Path(place) / "model"
                state["model_"].save(folder)
                state["model_"] = {file.name: file.read_bytes() for file in folder.iterdir()}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {**dict.fromkeys(_SETTINGS), **state}  # Settings may have been added since.
        if "model_" in state:
            with scratch.folder() as place, scratch.writing():
                for name, content in state["model_"].items():
                    (Path(place) / name).write_bytes(content)
                state["model_"] = PairModel.load(place)
        super().__setstate__(state)

    def _new_model(self, **changes: Any) -> PairModel:
        given = {name: value for name in _SETTINGS if (value := getattr(self, name)) is not None}
        # A grid made by NumPy holds NumPy's own booleans.
        given = {name: v.item() if isinstance(v, np.generic) else v for name, v in given.items()}
        return PairModel(self.preset, init_from=self.init_from, task=self._task, **given | changes)

    def _examples(self, X: Any, y: Any, known: Any = ()) -> tuple[Pairs, np.ndarray]:
        """The pairs that have a label, and those labels in their own type. `known` are classes."""
        column = None
        if in_memory.is_table(X):
            scores = self._task == "regression"
            X, column = in_memory.read_table(X, labelled=y is None, prefer_scores=scores)
        if y is not None:
            if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
                y = y.iloc[:, 0] if hasattr(y, "iloc") else np.ravel(y)
            column = in_memory.read_labels(y) or in_memory.LabelColumn(_listed(y))
        elif isinstance(X, Pairs) and X.labels:
            column = in_memory.LabelColumn(X.labels)
        if column is None:
            raise InputError("Give y, or a table with a column of labels.")
        pairs = Pairs.of(X, column.named())
        # Unlike a file, an array has no need to spell a missing label, so `NA` is a class.
        spelt = [None if value is None else str(value) for value in column.named()]
        if self._task == "classification" and not has_minus_one(map(str, known)):
            spelt = without_marks(spelt)
        pairs = dataclasses.replace(pairs, labels=spelt).labelled(keep_minus_one=True)
        values = zip(column.values, spelt, strict=True)
        return pairs, np.asarray([value for value, label in values if label is not None])

    def _scored(self, X: Any, y: Any, weights: Any) -> tuple[Pairs, np.ndarray, Any]:
        pairs, targets = self._examples(X, y, getattr(self, "classes_", ()))
        if weights is not None and len(weights) != len(pairs):
            raise InputError("Give one weight for each pair, and leave out those with no label.")
        return pairs, targets, weights


class PairClassifier(ClassifierMixin, _PairEstimator):
    """A scikit-learn classifier of pairs of texts.

    Args:
        preset, init_from: As for `PairModel`.
        **settings: Any field of `Settings` but `task`. None stands for the preset's value.

    Attributes:
        classes_: The labels of `y`, sorted and in their own type.
        model_: The trained `PairModel`.

    >>> pairs = [("A dog runs", "A dog is running"), ("A dog runs", "Taxes are due")]
    >>> PairClassifier(epochs=0).fit(pairs, [1, 0]).predict(pairs).tolist()
    [1, 0]
    """

    _task = "classification"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains afresh on anything that `Pairs.of` takes. With no `y`, `X` holds the labels."""
        pairs, targets = self._examples(X, y)
        if targets.dtype.kind == "f" and np.any(targets % 1):
            raise InputError("The labels are continuous. Use PairRegressor, or give classes.")
        classes, firsts, indices = np.unique(targets, return_index=True, return_inverse=True)
        names = [str((pairs.labels or [])[i]) for i in firsts]
        changes = {}
        if not _stay_apart(names):
            names = [f"class {i}" for i in range(len(classes))]
        for value, name in zip(classes.tolist(), names, strict=True):
            if self.get_params()["positive"] in (value, str(value)):
                changes["positive"] = name
        model = self._new_model(**changes).fit(pairs, [names[i] for i in indices])
        # The model puts its positive class last, wherever that sorts.
        self._columns = model.labels.encode(Pairs.of([("", "")] * len(names), names))
        self.classes_, self.model_ = classes, model
        return self

    def predict(self, X: Any) -> Shaped[np.ndarray, " pairs"]:
        """Each pair's class. Of two, it is the one that `PairModel.predict` gives."""
        check_is_fitted(self)
        names = self.model_.labels.classes or ()
        if len(names) > 2:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        second = names[self._columns[1]]
        chosen = self.model_.predict(X).labels or []
        return self.classes_[np.array([name == second for name in chosen], int)]

    def predict_proba(self, X: Any) -> Float[np.ndarray, "pairs classes"]:
        """The probability of each class, in the order of `classes_`."""
        check_is_fitted(self)
        chances = self.model_.probabilities(X)[:, self._columns]
        return chances / chances.sum(axis=1, keepdims=True)  # `init_from` may know more classes.

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. The scores of the pairs are `model_.score(X)`."""
        return float(super().score(*self._scored(X, y, sample_weight)))


class PairRegressor(RegressorMixin, _PairEstimator):
    """A scikit-learn regressor of pairs of texts, with the arguments of `PairClassifier`.

    Attributes:
        model_: The trained `PairModel`.
    """

    _task = "regression"

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains afresh on anything that `Pairs.of` takes. With no `y`, `X` holds the labels."""
        pairs, targets = self._examples(X, y)
        self.model_ = self._new_model().fit(pairs, _real(targets).tolist())
        return self

    def predict(self, X: Any) -> Float[np.ndarray, " pairs"]:
        """Each pair's score, within the range of the training labels."""
        check_is_fitted(self)
        return self.model_.score(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², as for every scikit-learn regressor."""
        pairs, targets, weights = self._scored(X, y, sample_weight)
        return float(super().score(pairs, _real(targets), weights))


def _listed(y: Any) -> list[Any]:
    if isinstance(y, str | bytes) or not hasattr(y, "__iter__"):
        raise InputError(f"Expected y to be a list of labels, but got {y!r:.60}.")
    return list(np.asarray(y) if hasattr(y, "__array__") else y)


def _real(targets: np.ndarray) -> Float[np.ndarray, " pairs"]:
    try:
        return targets.astype(float)
    except ValueError:
        raise InputError(
            "The labels are not all numbers. For classes, use PairClassifier."
        ) from None


def _stay_apart(names: list[str]) -> bool:
    """Whether a model can go by these names, which tell it the positive class and any direction.

    It reads labels as a file's, where `Yes` is `yes` and `NA` is nothing.
    """
    keys = [class_key(name) for name in names]
    meanings = {polarity(key) if key in PLAIN_YES | PLAIN_NO else key for key in keys}
    return len(meanings) == len(names) and all(map(clean_label, names))
