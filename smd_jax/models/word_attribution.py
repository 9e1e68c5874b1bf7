"""Where the pretrained model sends each word, and how much each word matters."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.batching.encoded import IDENTICAL, Batch
from smd_jax.models import deletion
from smd_jax.models.encoders.encoder import Params
from smd_jax.models.family import FlowsByLikeness


def find_matches(
    module: nn.Module, params: Params, batch: Batch, weights: Float[Array, "pairs terms outputs"]
) -> FlowsByLikeness:
    """The output to explain is the sum of the model's two terms, times `weights`."""
    assert batch.kinds is not None
    apart = batch._replace(kinds=batch.kinds & ~IDENTICAL)

    def fall(chosen: deletion.Marks) -> Float[Array, " pairs"]:
        shorter: Any = module.apply(
            {"params": params}, deletion.without(apart, chosen), method="terms"
        )
        return jnp.sum(weights * (terms - shorter), axis=(1, 2))

    with jax.default_matmul_precision("highest"):
        terms, sown = module.apply(
            {"params": params}, batch, method="terms", mutable="intermediates"
        )
        effects = deletion.effects(fall, batch.mask, batch.mask)
    flow, likeness = sown["intermediates"]["heads"]["moves"][0]
    return FlowsByLikeness(effects, flow, likeness[:, 0])
