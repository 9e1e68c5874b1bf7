"""The loss and one step of training."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, Int, Shaped

from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.encoder import Params


class TrainState(NamedTuple):
    """All that `train_step` changes. `average` is a running mean of `params`, if one is kept."""

    step: Int[Array, ""]
    params: Params
    optimizer_state: optax.OptState
    average: Params | None = None


def init_state(
    params: Params, optimizer: optax.GradientTransformation, *, averaging: float = 0.0
) -> TrainState:
    """The state before the first step.

    Args:
        params: The parameters to train.
        optimizer, averaging: The same as for `train_step`.

    >>> int(init_state({"weight": jnp.ones(3)}, optax.sgd(0.1)).step)
    0
    """
    average = jax.tree.map(jnp.copy, params) if averaging else None
    return TrainState(jnp.zeros((), jnp.int32), params, optimizer.init(params), average)


def loss(
    outputs: Float[Array, "... pairs outputs"],
    targets: Shaped[Array, " pairs"],
    weights: Float[Array, " pairs"] | None = None,
) -> Float[Array, ""]:
    """Mean cross-entropy for classes or their probabilities; mean squared error for scores.

    Args:
        outputs: Logits, or one score for each pair. Any leading axes are averaged over.
        targets: Class indices, scores, or a row of class probabilities for each pair.
        weights: How much each pair counts. Zero leaves it out.

    >>> float(loss(jnp.array([[1.0], [3.0]]), jnp.array([1.0, 1.0])))
    2.0
    """
    targets, classes = jnp.asarray(targets), outputs.shape[-1]
    if classes > 1 and targets.ndim == 2 and jnp.issubdtype(targets.dtype, jnp.floating):
        losses = optax.softmax_cross_entropy(outputs, jnp.broadcast_to(targets, outputs.shape))
    elif jnp.issubdtype(targets.dtype, jnp.integer):
        targets = jnp.broadcast_to(targets, outputs.shape[:-1])
        losses = optax.softmax_cross_entropy_with_integer_labels(outputs, targets)
    else:
        losses = optax.squared_error(outputs[..., 0], jnp.broadcast_to(targets, outputs.shape[:-1]))
    if weights is None:
        return losses.mean()
    return jnp.mean(jnp.sum(losses * weights, axis=-1)) / jnp.maximum(weights.sum(), 1e-9)


def train_step(
    state: TrainState,
    batch: Batch,
    targets: Shaped[Array, " pairs"],
    weights: Float[Array, " pairs"] | None = None,
    *,
    model: nn.Module,
    optimizer: optax.GradientTransformation,
    key: Array | None = None,
    frozen: Params | None = None,
    averaging: float = 0.0,
) -> tuple[TrainState, Float[Array, ""]]:
    """Takes one step on a batch. Bind `model` and `optimizer`, then `jit` it.

    Args:
        state: From `init_state`, or from the last step.
        batch, model: The inputs, and a module that is called as `model(batch, train=True)`.
        targets, weights: As for `loss`.
        optimizer: The one that `init_state` was given.
        key: Seeds dropout. Give the same one at every step: the step's number is folded in.
        frozen: The model's other parameters, which are not trained.
        averaging: About the share of the latest steps that `state.average` reflects.

    Returns:
        The next state, and the loss before the step.
    """

    def objective(params: Params) -> Array:
        params = merge(frozen or {}, params)
        return batch_loss(model, params, batch, targets, weights, key, state.step)

    value, gradients = jax.value_and_grad(objective)(state.params)
    return updated(state, gradients, optimizer, averaging), value


def batch_loss(
    model: nn.Module,
    params: Params,
    batch: Batch,
    targets: Shaped[Array, " pairs"],
    weights: Float[Array, " pairs"] | None,
    key: Array | None,
    step: Int[Array, ""],
) -> Float[Array, ""]:
    rngs = None if key is None else {"dropout": jax.random.fold_in(key, step)}
    outputs: Any = model.apply({"params": params}, batch, train=True, rngs=rngs)
    return loss(outputs, targets, weights)


def updated(
    state: TrainState, gradients: Params, optimizer: optax.GradientTransformation, averaging: float
) -> TrainState:
    updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, state.params)
    params: Any = optax.apply_updates(state.params, updates)
    average: Any = state.average
    if average is not None:
        average = optax.incremental_update(params, average, 1 / (1 + averaging * state.step))
    return TrainState(state.step + 1, params, optimizer_state, average)


def merge(*parts: Params) -> Params:
    """One tree with the leaves of all the parts."""
    return unflatten_dict({k: v for part in parts for k, v in flatten_dict(part).items()})
