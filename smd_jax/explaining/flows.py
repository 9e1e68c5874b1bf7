"""Where the mover and the flow model send each token, and how much each token matters."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.data.batching import Batch
from smd_jax.models import compiling, matching
from smd_jax.models.flow import FlowModel
from smd_jax.models.matching import Grid, Mask, Matches, States, other
from smd_jax.models.network import Params

PerToken = Float[Array, "pairs 2 tokens"]

# `Matches.of_tokens` starts with this many features of how a token is matched, times 2.
# `Matches.of_texts` starts with their mean and then their mean by mass, each times 3.
_COMPARED = 14


class Flows(NamedTuple):
    mover: Grid  # The share of its text's mass that a token sends to each token of the other.
    learnt: Grid  # The same, as the mean over the heads. Without heads, the mover's.
    states: States
    effects: PerToken


@functools.partial(compiling.jit, static_argnames="module")
def find_flows(
    params: Params, batch: Batch, weights: Float[Array, "pairs 2 outputs"], module: FlowModel
) -> Flows:
    """The output to explain is the sum of the model's two terms, times `weights`.

    Without trained heads it is the untrained score. A token's effect on it is what the token brings
    itself, from the gradient, and what the tokens that moved to it would lose in its absence.
    """

    def output(matches: Matches) -> tuple[Array, Any]:
        if "heads" not in params:
            return matches.similarity.sum(), None
        corrections, sown = module.apply(
            {"params": params},
            method=lambda model: model.heads(matches, batch.mask, False),
            mutable="intermediates",
        )
        start = matches.similarity[:, None] * params["start"]["kernel"]
        terms = jnp.stack([start, corrections.mean(0)], axis=1)
        return jnp.sum(weights * terms), sown["intermediates"]["heads"]["moves"][0]

    with jax.default_matmul_precision("highest"):
        states: Any = module.apply({"params": params}, batch, method="states")
        # Scaling a token's state changes its mass, and leaves its direction alone.
        matches, pull_back = jax.vjp(
            lambda scales: matching.find_matches(states * scales[..., None], batch),
            jnp.ones(batch.mask.shape),
        )
        slopes, moves = jax.grad(output, has_aux=True)(matches)
        own = pull_back(slopes)[0]
        # The heads also read which word it is and how it is matched: gradient times input.
        own += jnp.sum(slopes.of_tokens * matches.of_tokens, axis=-1)
        own += jnp.sum(slopes.directions * matches.directions, axis=-1)

    lengths = jnp.linalg.norm(states, axis=-1) * batch.mask
    mass = lengths / jnp.maximum(lengths.sum(-1, keepdims=True), 1e-6)
    chosen, lead = _best_matches(matches.cosines, batch.mask)
    at_stake = lead * _worth_of_matches(matches, slopes, mass, batch.mask)
    effects = own + other(jnp.sum(at_stake[..., None] * chosen, axis=2))
    mover = mass[..., None] * chosen
    learnt = mover if moves is None else jnp.mean(moves[0][..., None] * moves[1], axis=0)
    return Flows(mover, learnt, states, effects)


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


def _worth_of_matches(matches: Matches, slopes: Matches, mass: PerToken, mask: Mask) -> PerToken:
    """What the output gains from each token's match, for each unit of its cosine."""
    count = jnp.maximum(mask.sum(-1), 1)[..., None, None]
    by_text = slopes.of_texts[:, :, None]
    by_feature = (
        2 * slopes.of_tokens[..., :_COMPARED]
        + 3 * by_text[..., :_COMPARED] / count
        + 3 * by_text[..., _COMPARED : 2 * _COMPARED] * mass[..., None]
    )
    in_correction = jnp.sum(by_feature * matches.of_tokens[..., :_COMPARED] / 2, axis=-1)
    return slopes.similarity[:, None, None] * matching.MOVER_SHARE * mass / 2 + in_correction
