"""From a pair's features to its log-odds. These are pure functions of JAX or NumPy arrays."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxtyping import Bool, Float

Params = Mapping[str, Any]  # Of one round. Each layer has a `kernel` and a `bias`.


class Inputs(NamedTuple):
    """What the network sees of some pairs. A column is `filled` if both rows have a value there."""

    cells: Float[Any, "pairs columns cell_features"]
    filled: Bool[Any, "pairs columns"]
    pair: Float[Any, "pairs pair_features"]
    listed: Float[Any, "pairs list_features"]


class Weighed(NamedTuple):
    """The log-odds that two rows are one thing.

    Attributes:
        odds: The sum of `columns`, and of what the whole rows and their rivals add to that.
        columns: What each column adds or takes away. It is 0 where either cell is blank.
        simple: The sum of `columns` and of one term for the list. Training keeps that close to
            `odds`, so that the columns' terms mean what they seem to.
        summary: The last hidden layer, from which labels learn.
    """

    odds: Float[Any, " pairs"]
    columns: Float[Any, "pairs columns"]
    simple: Float[Any, " pairs"]
    summary: Float[Any, "pairs hidden"]


def weigh(params: Params, inputs: Inputs) -> Weighed:
    """Every column passes the same layers, so their number and their order do not matter."""
    xp = inputs.pair.__array_namespace__()

    def dense(name: str, x: Any) -> Any:
        flat = x.reshape(-1, x.shape[-1]) @ params[f"{name}/kernel"] + params[f"{name}/bias"]
        return flat.reshape(*x.shape[:-1], flat.shape[-1])

    def relu(name: str, x: Any) -> Any:
        return xp.maximum(dense(name, x), 0)

    filled = inputs.filled[..., None]
    states = relu("state", relu("cell", inputs.cells)) * filled
    columns = (dense("column", states) * filled)[..., 0]
    total = columns.sum(axis=1, keepdims=True)
    simple = total + dense("prior", inputs.listed)
    parts = [states.sum(axis=1) / 3, states.max(axis=1), xp.tanh(simple / 8), inputs.pair]
    summary = relu("summary", relu("pair", xp.concat([*parts, inputs.listed], axis=1)))
    return Weighed((simple + dense("odds", summary))[:, 0], columns, simple[:, 0], summary)


def shapes(cell: int, pair: int, listed: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs, given the number of features of each kind."""
    return {
        "cell": (cell, 48),
        "state": (48, 24),
        "column": (24, 1),
        "prior": (listed, 1),
        "pair": (2 * 24 + 1 + pair + listed, 96),
        "summary": (96, 32),
        "odds": (32, 1),
    }


def probability(odds: Float[Any, "*shape"]) -> Float[Any, "*shape"]:
    return (1 + odds.__array_namespace__().tanh(odds / 2)) / 2
