"""Moves word vectors so that the texts of a group lie near each other, by a contrastive loss.

It takes seconds, and learns which words tell categories apart far better than training on pairs.
"""

import logging

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, Int

from smd_jax.inference.neighbours import nearest
from smd_jax.models.encoders.head import unit
from smd_jax.models.flow_features import directions_and_lengths
from smd_jax.models.network import Network
from smd_jax.text.tokens import Tokens
from smd_jax.training.calibration import clear_gain
from smd_jax.training.mining import Grouped

_log = logging.getLogger(__name__)

Table = Float[np.ndarray, "ids size"]

_ANCHORS, _MOST_TOKENS = 256, 64  # A batch holds each anchor, and another text of its group.
_PASSES, _FEWEST_STEPS, _MOST_STEPS = 8, 50, 400
_RATE, _TEMPERATURE, _DROPOUT = 0.01, 0.08, 0.15  # The rate is a share of a typical entry.
_FOLDS, _ENOUGH_QUERIES, _RANKS = 5, 1000, 20


def tuned(network: Network, grouped: Grouped, seed: int) -> Network | None:
    """None unless cross-validation shows that the tuned vectors find a text's group sooner."""
    reader, groups, rng = network.reader, grouped.groups, np.random.default_rng(seed)
    tokens = reader.tokenizer.tokens(list(map(reader.prepare, grouped.texts)))
    used, ids = np.unique(tokens.ids, return_inverse=True)
    tokens, whole = (
        Tokens(ids, tokens.offsets),
        np.array(network.params["embedding"]["table"], "f4"),
    )
    table, shared = whole[used], np.bincount(groups)[groups] > 1

    units = np.arange(len(groups)) if grouped.by_text else groups
    folds, gains = rng.permutation(units.max() + 1)[units] % _FOLDS, list[float]()
    for fold in range(_FOLDS):
        held = folds == fold
        queries = np.flatnonzero(held & shared)
        if len(gains) < _ENOUGH_QUERIES and len(queries) and not held.all():
            targets = np.flatnonzero(~held) if grouped.by_text else np.arange(len(groups))
            trial = _fit(table, tokens, groups, np.flatnonzero(~held), rng)
            after, before = (
                _found(tokens.sums(x), groups, queries, targets) for x in (trial, table)
            )
            gains += (after - before).tolist()
    if not clear_gain(np.array(gains)):
        return None
    _log.info("Tuning the word vectors, as cross-validation shows that it helps.")
    whole[used] = _fit(table, tokens, groups, np.arange(len(groups)), rng)
    return network.with_table(whole)


def _found(
    sums: np.ndarray, groups: np.ndarray, queries: np.ndarray, targets: np.ndarray
) -> Float[np.ndarray, " queries"]:
    """The reciprocal rank, by cosine, of the first other text of each query's group."""
    vectors = unit(sums)
    near = targets[nearest(vectors[queries], vectors[targets], min(_RANKS, len(targets)))[1]]
    others = near != queries[:, None]
    right = others & (groups[near] == groups[queries, None])
    return np.max(right / np.maximum(np.cumsum(others, axis=1), 1), axis=1)


def _fit(
    table: Table, tokens: Tokens, groups: np.ndarray, texts: np.ndarray, rng: np.random.Generator
) -> Table:
    texts = texts[np.argsort(groups[texts], kind="stable")]
    starts, ends = (
        np.searchsorted(groups[texts], groups[texts], side) for side in ("left", "right")
    )
    if not len(anchors := np.flatnonzero(ends - starts > 1)):
        return table
    length = min(int(tokens.lengths.max()), _MOST_TOKENS)
    rate, state = _RATE * float(np.abs(table).mean()), (jnp.asarray(table), _ADAM.init(table))
    for _ in range(np.clip(_PASSES * len(anchors) // _ANCHORS, _FEWEST_STEPS, _MOST_STEPS)):
        first = rng.choice(anchors, _ANCHORS)
        sizes = (ends - starts)[first]
        second = starts[first] + (first - starts[first] + rng.integers(1, sizes)) % sizes
        batch = texts[np.append(first, second)]
        positions, mask = tokens.positions(batch, length)
        mask &= rng.random(mask.shape) >= _DROPOUT
        state = _step(*state, tokens.ids[positions], mask, batch, groups[batch], rate)
    return np.asarray(state[0])


_ADAM = optax.scale_by_adam()


@jax.jit
def _step(
    table: Float[Array, "ids size"],
    moments: optax.OptState,
    ids: Int[Array, "texts tokens"],
    mask: Bool[Array, "texts tokens"],
    texts: Int[Array, " texts"],
    groups: Int[Array, " texts"],
    rate: float,
) -> tuple[Float[Array, "ids size"], optax.OptState]:
    def loss(table: Array) -> Array:
        """Minus the log of the chance that a text picks one of its own group from the others."""
        vectors, _ = directions_and_lengths(jnp.sum(table[ids] * mask[..., None], axis=1))
        logits, others = vectors @ vectors.T / _TEMPERATURE, texts[:, None] != texts
        own = jax.nn.logsumexp(logits, 1, where=others & (groups[:, None] == groups))
        return jnp.mean(jax.nn.logsumexp(logits, 1, where=others) - own)

    updates, moments = _ADAM.update(jax.grad(loss)(table), moments)
    return table - rate * updates, moments
