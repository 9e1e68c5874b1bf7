"""Where the mover and the flow model send each token, and how much each token matters."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.batching.encoded import Batch
from smd_jax.models import flow_features
from smd_jax.models.encoders.encoder import Params
from smd_jax.models.family import Flows
from smd_jax.models.flow_features import FlowFeatures, Grid, Mask, other

PerToken = Float[Array, "pairs 2 tokens"]


def find_flows(
    module: nn.Module, params: Params, batch: Batch, weights: Float[Array, "pairs terms outputs"]
) -> Flows:
    """The output to explain is the sum of the model's two terms, times `weights`.

    Without trained heads it is the untrained score. A token's effect on it is what the token brings
    itself, from the gradient, and what the tokens that moved to it would lose in its absence.
    """

    def output(features: FlowFeatures) -> tuple[Array, Any]:
        if "heads" not in params:
            return features.similarity.sum(), None
        corrections, sown = module.apply(
            {"params": params},
            method=lambda model: model.heads(features, batch.mask, False),
            mutable="intermediates",
        )
        start = features.similarity[:, None] * params["start"]["kernel"]
        terms = jnp.stack([start, corrections.mean(0)], axis=1)
        return jnp.sum(weights * terms), sown["intermediates"]["heads"]["moves"][0]

    with jax.default_matmul_precision("highest"):
        states: Any = module.apply({"params": params}, batch, method="states")
        # Scaling a token's state changes its mass, and leaves its direction alone.
        features, pull_back = jax.vjp(
            lambda scales: flow_features.find_features(states * scales[..., None], batch),
            jnp.ones(batch.mask.shape),
        )
        slopes, moves = jax.grad(output, has_aux=True)(features)
        own = pull_back(slopes)[0]
        # The heads also read which word it is and how it is matched: gradient times input.
        own += jnp.sum(slopes.of_tokens * features.of_tokens, axis=-1)
        own += jnp.sum(slopes.directions * features.directions, axis=-1)

    lengths = jnp.linalg.norm(states, axis=-1) * batch.mask
    mass = lengths / jnp.maximum(lengths.sum(-1, keepdims=True), 1e-6)
    chosen, lead = _best_matches(features.cosines, batch.mask)
    at_stake = lead * flow_features.worth_of_matches(features, slopes, mass, batch.mask)
    effects = own + other(jnp.sum(at_stake[..., None] * chosen, axis=2))
    flow = mass[..., None] * chosen
    if moves is not None:  # The heads' own flow counts as much as their term does.
        start, correction = jnp.abs(weights).sum(-1).T
        learnt = jnp.where(correction > 0, correction / (start + correction), 0)
        flow += learnt[:, None, None, None] * (jnp.mean(moves[0][..., None] * moves[1], 0) - flow)
    return Flows(effects, flow, states)


def _best_matches(cosines: Grid, mask: Mask) -> tuple[Grid, PerToken]:
    """Each token's best matches, which share it evenly, and their lead over its next best."""
    real = mask[..., None] & other(mask)[:, :, None]
    cosines = jnp.where(real, cosines, -2)
    best = cosines.max(-1)
    chosen = real & (cosines >= best[..., None] - 1e-6)
    ties = chosen.sum(-1)
    next_best = jnp.where(chosen, 0, cosines).max(-1)
    lead = jnp.where(ties == 1, best - next_best, 0)
    return chosen / jnp.maximum(ties, 1)[..., None], lead
