"""From labels as people spell them to the numbers that a model trains on."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.data.pairs import Pairs
from smd_jax.tables.spelling import PLAIN_NO, PLAIN_YES, class_key, number, polarity, show

_log = logging.getLogger(__name__)

MAX_CLASSES = 1000
_FEW_CLASSES = 20


@dataclasses.dataclass(frozen=True)
class Labels:
    """What a model predicts: one of `classes`, or, if that is None, a score from `low` to `high`.

    Attributes:
        classes: Their names, in the user's spelling. Of two, the second is the positive one.
        low, high: The range of the scores.
        numbered: The classes from number 0 on, if the training file numbered and named them.

    >>> Labels.infer(Pairs.of([("a", "b"), ("a", "a")], ["no", "yes"])).classes
    ('no', 'yes')
    """

    classes: tuple[str, ...] | None
    low: float = 0.0
    high: float = 1.0
    numbered: tuple[str, ...] | None = dataclasses.field(default=None, compare=False, repr=False)

    @classmethod
    def infer(cls, pairs: Pairs, task: str | None = None, positive: str | None = None) -> "Labels":
        """Finds the classes or the range of scores, ignoring blank labels.

        Words are classes. So are two whole numbers, or three consecutive ones. Any other numbers
        are scores.

        Args:
            pairs: Labelled pairs.
            task: "classification" or "regression", to override that rule.
            positive: The positive one of two classes, if its name does not say so.
        """
        if task not in (None, "classification", "regression"):
            raise InputError(f"{option('task')} is classification or regression, not {task!r}.")
        if not any(pairs.labels or ()):
            pairs.labelled()  # Raises the error that says what is missing.
        spellings = [label for label in dict.fromkeys(pairs.labels or ()) if label is not None]
        if (task or _infer_task(pairs, spellings)) == "classification":
            names = pairs.class_names or ()
            if positive and positive in map(str, range(len(names))) and positive not in names:
                positive = names[int(positive)]
            return cls(_order(_classes(pairs, spellings), positive, names), numbered=names or None)
        if positive is not None:
            raise InputError(
                f"{option('positive')} needs two classes, but {pairs.source} holds scores."
            )
        scores = _look_up(pairs, spellings, number, "is not a number, as a score must be")
        low, high = min(scores.values()), max(scores.values())
        if low == high:
            raise InputError(
                f"Every score in {pairs.source} is {low:g}: there is nothing to learn."
            )
        return cls(None, low, high)

    def encode(self, pairs: Pairs) -> np.ndarray:
        """Each pair's class index as int32, or its score, on its own scale, as float32."""
        if pairs.labels is None:
            pairs.labelled()
        labels = pairs.labels or []
        if None in labels:
            raise InputError(f"{pairs.where(labels.index(None))}: the label is blank.")
        spellings = [label for label in dict.fromkeys(labels) if label is not None]
        if self.classes is None:
            scores = _look_up(pairs, spellings, number, "is not a number, as a score must be")
            return np.array([scores[label] for label in labels], np.float32)
        fault = f"is not one of the model's classes ({_listing(self.classes)})"
        indices = _look_up(pairs, spellings, self._finder(self.classes, pairs), fault)
        return np.array([indices[label] for label in labels], np.int32)

    def to_json(self) -> dict[str, Any]:
        """A dictionary of plain values, which `from_json` reads."""
        classes = None if self.classes is None else list(self.classes)
        numbered = {"numbered": list(self.numbered)} if self.numbered else {}
        return {"classes": classes, "low": self.low, "high": self.high, **numbered}

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> "Labels":
        """The reverse of `to_json`."""
        match value:
            case {"classes": None, "low": int() | float() as low, "high": int() | float() as high}:
                if low < high:
                    return cls(None, float(low), float(high))
            case {"classes": [_, _, *_] as classes}:
                if all(isinstance(name, str) for name in classes):
                    return cls(tuple(classes), numbered=tuple(value.get("numbered", ())) or None)
        raise InputError(f"The saved labels are damaged: {value!r:.80}.")

    def _finder(self, classes: tuple[str, ...], pairs: Pairs) -> Callable[[str], int | None]:
        """Where one side has class numbers and the other names them, the numbers are the link."""
        find, links = _class_finder(classes), {}
        if pairs.class_names and all(number(name) is not None for name in classes):
            links = {class_key(name): str(i) for i, name in enumerate(pairs.class_names)}
        elif self.numbered and not pairs.class_names:
            links = {str(i): name for i, name in enumerate(self.numbered)}
        if any(number(name) is not None for name in pairs.class_names or self.numbered or ()):
            return find
        used = {class_key(label or "") for label in set(pairs.labels or ())}
        turned = [x for x in links.items() if x[0] in used and polarity(x[0]) * polarity(x[1]) < 0]
        if turned and len(classes) == 2:
            _warn_of_link(pairs.source, *turned[0])
        return lambda label: find(links.get(class_key(label), label))


@functools.lru_cache(maxsize=1)  # One job reads the same labels several times.
def _warn_of_link(source: str, label: str, meaning: str) -> None:
    _log.warning(
        "%s: took the label %s for the model's class %s, as the named classes are numbered. If it "
        "means the opposite, write the labels as yes and no.",
        *(source, show(label), show(meaning)),
    )


def _infer_task(pairs: Pairs, spellings: list[str]) -> str:
    values = {value for label in spellings if (value := number(label)) is not None}
    if not values or _all_plain(spellings):
        return "classification"
    if any(number(label) is None for label in spellings):
        raise _mixed_error(pairs)
    if not all(value.is_integer() for value in values):
        return "regression"
    if len(values) <= 2:
        return "classification"
    few = len(values) == 3 and max(values) - min(values) == 2
    task, other = ("classification", "regression") if few else ("regression", "classification")
    if few and -1 in values:
        _log.warning("-1 is as common as 0 and 1, so it is a class. If not, leave it blank.")
    _log.info(
        "The labels are whole numbers from %g to %g: took them for %s. If not, pass %s.",
        *(min(values), max(values), "classes" if few else "scores", option("task", other)),
    )
    return task


def _mixed_error(pairs: Pairs) -> InputError:
    """Blames the first label of the rarer kind."""
    labels = {i: label for i, label in enumerate(pairs.labels or ()) if label is not None}
    words = [i for i, label in labels.items() if number(label) is None]
    numbers = sorted(labels.keys() - words)
    odd, kind = (words[0], "is not") if len(words) <= len(numbers) else (numbers[0], "is")
    return InputError(
        f"{pairs.where(odd)}: the label {show(labels[odd])} {kind} a number, unlike most others. "
        f"Correct it, or pass {option('task', 'classification')} if every label is a class."
    )


def _all_plain(spellings: list[str]) -> bool:
    return {class_key(label) for label in spellings} <= PLAIN_YES | PLAIN_NO


def _classes(pairs: Pairs, spellings: list[str]) -> list[str]:
    """The first spelling of each class. `1`, `yes` and `true` are one class."""
    key = polarity if _all_plain(spellings) else class_key
    classes = list({key(label): label for label in reversed(spellings)}.values())
    if len(classes) == 1:
        raise InputError(
            f"Every label in {pairs.source} is {show(classes[0])}. Training needs two classes or "
            f"more: add pairs of another class, or choose another {option('Layout.label')}."
        )
    if len(classes) > min(MAX_CLASSES, max(_FEW_CLASSES, len(pairs) // 2)):
        raise InputError(
            f"{pairs.source} has {len(classes):,} different labels in {len(pairs):,} pairs "
            f"({_listing(classes)}), too many to be classes. Choose another "
            f"{option('Layout.label')}, or pass {option('task', 'regression')} if they are scores."
        )
    return classes


def _order(classes: list[str], positive: str | None, numbered: tuple[str, ...]) -> tuple[str, ...]:
    numeric = all(number(name) is not None for name in classes)
    classes = sorted(classes, key=lambda name: (numeric and number(name), class_key(name)))
    if not numeric and set(classes) <= set(numbered):
        classes.sort(key=numbered.index)
    if positive is not None:
        index = _class_finder(tuple(classes))(positive)
        if len(classes) != 2 or index is None:
            raise InputError(
                f"{option('positive', positive)} must name one of two classes, but the classes "
                f"are {_listing(classes)}."
            )
        return classes[1 - index], classes[index]
    if len(classes) == 2 and not numeric:
        classes.sort(key=polarity)
        if polarity(classes[0]) == polarity(classes[1]):
            message = "Took %s for the positive class. %s chooses."
            _log.warning(message, show(classes[1]), option("positive"))
    return tuple(classes)


def _class_finder(classes: tuple[str, ...]) -> Callable[[str], int | None]:
    by_key = {class_key(name): index for index, name in enumerate(classes)}
    signs = [-1 if class_key(name) == "-1" else polarity(name) for name in classes]
    if len(signs) == 2 and all(number(name) is None for name in classes):
        signs = [signs[0] or -signs[1], signs[1] or -signs[0]]  # Beside `not spam`, `spam` is yes.
    by_sign = {sign: index for index, sign in enumerate(signs)} if sorted(signs) == [-1, 1] else {}
    return lambda label: by_key.get(class_key(label), by_sign.get(polarity(label)))


def _look_up(
    pairs: Pairs, spellings: list[str], meaning: Callable[[str], float | None], fault: str
) -> dict[str | None, float]:
    """The value of each spelling, or an error at the first pair whose label has none."""
    values: dict[str | None, float] = {}
    for label in spellings:
        if (value := meaning(label)) is None:
            where = pairs.where((pairs.labels or []).index(label))
            raise InputError(f"{where}: the label {show(label)} {fault}.")
        values[label] = value
    return values


def _listing(classes: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(show, classes[:6])) + (", ..." if classes[6:] else "")
