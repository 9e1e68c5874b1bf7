"""What each pair of tokens adds to the output of the paper's model."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax import ops
from smd_jax.data.batching import Batch
from smd_jax.models import compiling
from smd_jax.models.network import Params
from smd_jax.models.paper import SupervisedMoversDistance


class Contributions(NamedTuple):
    grid: Float[Array, "pairs left_tokens right_tokens"]
    bias: Float[Array, " pairs"]  # With the sum of `grid`, the output.
    effects: Float[Array, "pairs 2 tokens"]


@functools.partial(compiling.jit, static_argnames="module")
def find_contributions(
    params: Params,
    batch: Batch,
    weights: Float[Array, "pairs 1 outputs"],
    module: SupervisedMoversDistance,
) -> Contributions:
    """The output to explain is the sum of the model's outputs, times `weights`.

    The last layer is linear, so it can be applied to each pair of tokens before their mean.
    """
    with jax.default_matmul_precision("highest"):
        states = _states(params, batch, module)
        first, second = jnp.split(params["relation"]["kernel"], 2)
        a, b = states @ first + params["relation"]["bias"], states @ second
        channels = weights[:, 0] @ params["output"]["kernel"].T
        bias = weights[:, 0] @ params["output"]["bias"]
        shares = batch.mask / jnp.maximum(batch.mask.sum(-1, keepdims=True), 1)
        grid, rest, effects = jax.vmap(functools.partial(_one_pair, module))(a, b, channels, shares)
    return Contributions(grid, bias + rest, effects)


def _states(
    params: Params, batch: Batch, module: SupervisedMoversDistance
) -> Float[Array, "pairs 2 tokens width"]:
    states = params["embedding"]["table"][batch.ids].astype(jnp.float32)
    for layer in range(module.layers):
        passes = [ops.lstm(params[f"lstm_{layer}"], states, batch.mask)]
        if module.bidirectional:
            backwards = params[f"reverse_lstm_{layer}"]
            passes.append(ops.lstm(backwards, states, batch.mask, reverse=True))
        states = jnp.concatenate(passes, axis=-1)
    return states


def _one_pair(
    module: SupervisedMoversDistance,
    a: Float[Array, "2 tokens r"],
    b: Float[Array, "2 tokens r"],
    channels: Float[Array, " r"],
    shares: Float[Array, "2 tokens"],
) -> tuple[Array, Array, Array]:
    def compare(x: int, y: int) -> Float[Array, "tokens tokens"]:
        # A few rows at a time, or a long pair would need all of tokens × tokens × r at once.
        return jax.lax.map(lambda row: jax.nn.relu(row + b[y]) @ channels, a[x], batch_size=16)

    across, within = compare(0, 1), jnp.zeros_like(shares)
    if module.energy:
        across += compare(1, 0).T
        own = jnp.stack([compare(0, 0), compare(1, 1)])
        within = ((own + own.mT) @ shares[..., None])[..., 0] / 2
    elif module.symmetric:
        across = (across + compare(1, 0).T) / 2

    # The energy form takes off each token's relation with its own text. That is spread evenly over
    # the token's pairs; beside an empty text it has none, and joins the bias.
    grid = (across - within[0][:, None] - within[1]) * jnp.outer(*shares)
    rest = jnp.where(shares.any(-1).all(), 0, -jnp.sum(within * shares))

    # The gradient with respect to each token's weight in its text's mean.
    means = jnp.stack([across @ shares[1], shares[0] @ across]) - 2 * within
    return grid, rest, shares * (means - jnp.sum(means * shares, axis=-1, keepdims=True))
