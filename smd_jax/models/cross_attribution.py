"""Which words a cross-encoder relates to which, and how much each word matters."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.batching.encoded import Batch
from smd_jax.batching.joining import FIRST_TEXT, SECOND_TEXT
from smd_jax.models.encoders.encoder import Params
from smd_jax.models.family import Flows


def find_attention(
    module: nn.Module, params: Params, batch: Batch, weights: Float[Array, "pairs 1 outputs"]
) -> Flows:
    """The output to explain is the sum of the model's outputs, times `weights`.

    A token's effect is the gradient by its presence: how much attention it draws, and how much it
    counts in the pooling. Its flow is its attention to the other text, over all layers and heads.
    """
    assert batch.kinds is not None
    orders, (pairs, _, length) = 2 if module.symmetric else 1, batch.mask.shape

    def output(change: Array) -> tuple[Array, dict[str, dict[str, Array]]]:
        variables = {"params": params, "perturbations": {"presence": change}}
        outputs, sown = module.apply(variables, batch, mutable="intermediates")
        return jnp.sum(outputs * weights[:, 0]), sown["intermediates"]["encoder"]

    # Multiplying by these picks out the left and the right text's tokens, from each order.
    within = jnp.stack([batch.kinds & bit > 0 for bit in (FIRST_TEXT, SECOND_TEXT)], 2)
    within = (
        jnp.stack([within[:, 0], within[:, 1, ::-1]], 1)[:, :orders] & batch.mask[:, :orders, None]
    )
    picks = jax.nn.one_hot(jnp.where(within, within.cumsum(-1) - 1, -1), length)

    with jax.default_matmul_precision("highest"):
        slopes, layers = jax.grad(output, has_aux=True)(jnp.zeros((pairs, orders, length)))
        seen = [layers[f"layer_{i}"]["seen"][0] for i in range(len(layers))]
        attention = jnp.stack([heads.sum(1) for heads, _ in seen]).sum(0)
        attention = attention.reshape(pairs, orders, length, length)
        flow = jnp.einsum("posti,potu,posuj->psij", picks, attention, picks[:, :, ::-1])
        # Higher layers make all of a pair's states alike, as they turn to its label.
        states = jnp.einsum("posti,potw->psiw", picks, seen[len(seen) // 6][1]) / orders
        effects = jnp.einsum("posti,pot->psi", picks, slopes)

    real = picks[:, 0].sum(2)[..., None]
    centre = states.sum((1, 2), keepdims=True) / jnp.maximum(real.sum((1, 2), keepdims=True), 1)
    shares = real / jnp.maximum(real.sum(2, keepdims=True), 1)
    flow = shares * flow / jnp.maximum(flow.sum(-1, keepdims=True), 1e-12)
    return Flows(effects, flow, (states - centre) * real)
