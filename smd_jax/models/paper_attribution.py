"""What each pair of tokens adds to the output of the paper's model."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.encoder import Params
from smd_jax.models.family import Contributions


def find_contributions(
    module: nn.Module, params: Params, batch: Batch, weights: Float[Array, "pairs 1 outputs"]
) -> Contributions:
    """The output to explain is the sum of the model's outputs, times `weights`.

    The last layer is linear, so it can be applied to each pair of tokens before their mean.
    """
    with jax.default_matmul_precision("highest"):
        _, sown = module.apply({"params": params}, batch, mutable="intermediates")
        [states] = sown["intermediates"]["states"]
        first, second = jnp.split(params["relation"]["kernel"], 2)
        a, b = states @ first + params["relation"]["bias"], states @ second
        channels = weights[:, 0] @ params["output"]["kernel"].T
        bias = weights[:, 0] @ params["output"]["bias"]
        shares = batch.mask / jnp.maximum(batch.mask.sum(-1, keepdims=True), 1)
        grid, rest, effects = jax.vmap(functools.partial(_one_pair, module))(a, b, channels, shares)
    return Contributions(effects, grid, bias + rest)


def _one_pair(
    module: nn.Module,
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
