"""What is trained: the encoders, and two decoders that write the sentences on either side."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from baselines.skip_thoughts.gru import GRU, init_gru, run_gru
from baselines.skip_thoughts.triples import END, PADDING


class Decoder(NamedTuple):
    gru: GRU
    condition: Float[Array, "thought 3*hidden"]
    output: Float[Array, "hidden size"]


class Network(NamedTuple):
    """`table` embeds the words that the encoders and decoders read, and scores those written."""

    table: Float[Array, "words size"]
    uni: GRU
    forward: GRU
    backward: GRU
    previous: Decoder
    following: Decoder


def init_network(
    key: PRNGKeyArray, table: Float[Array, "words size"], hidden_size: int, memory: float
) -> Network:
    """As published, each direction of the bi encoder is half as wide as the uni encoder."""
    size, half = table.shape[1], hidden_size // 2
    keys = iter(jax.random.split(key, 9))

    def decoder() -> Decoder:
        thought = hidden_size + 2 * half
        condition = jax.random.normal(next(keys), (thought, 3 * half)) * thought**-0.5
        output = jax.random.normal(next(keys), (half, size)) * 0.1 * half**-0.5
        return Decoder(init_gru(next(keys), size, half), condition, output)

    encoders = [init_gru(next(keys), size, n, memory=memory) for n in (hidden_size, half, half)]
    return Network(table, encoders[0], encoders[1], encoders[2], decoder(), decoder())


def redrawn_as_published(key: PRNGKeyArray, network: Network) -> Network:
    """Kiros et al.'s start: orthogonal recurrent matrices, other weights within ±0.1, no biases."""
    leaves, structure = jax.tree.flatten_with_path(network)

    def draw(key: PRNGKeyArray, name: str, shape: tuple[int, ...]) -> Array:
        if name.endswith("state_kernel"):
            return jnp.hstack(jax.random.orthogonal(key, shape[0], (3,)))
        if name.endswith("bias"):
            return jnp.zeros(shape)
        return jax.random.uniform(key, shape, minval=-0.1, maxval=0.1)

    keyed = zip(jax.random.split(key, len(leaves)), leaves, strict=True)
    drawn = (draw(own, jax.tree_util.keystr(path), leaf.shape) for own, (path, leaf) in keyed)
    return jax.tree.unflatten(structure, drawn)


def loss(
    network: Network, triples: Int[Array, "3 time batch"], noise: Int[Array, " samples"]
) -> Float[Array, ""]:
    """The sampled-softmax loss, per word, of writing `triples[0]` and `[2]` from `triples[1]`.

    The model is p(word) ∝ frequency(word) · exp(score). With `noise` drawn by frequency, the
    usual correction for sampling cancels that factor, so neither appears here.
    """
    # One lookup for all uses, because each has a gradient as large as the table.
    rows = network.table[jnp.concatenate([triples.ravel(), noise])]
    words, noise_words = rows[: triples.size].reshape(*triples.shape, -1), rows[triples.size :]
    mask = triples != PADDING
    thought = encode(network, words[1], mask[1] & (triples[1] != END))
    total = jnp.zeros(())
    for decoder, side in ((network.previous, 0), (network.following, 2)):
        predictions = _predict(decoder, thought, words[side], mask[side])
        right = jnp.sum(predictions * words[side], axis=-1)
        wrong = jnp.where(triples[side][..., None] == noise, -1e9, predictions @ noise_words.T)
        surprise = jax.nn.softplus(jax.nn.logsumexp(wrong, axis=-1) - right)
        total += jnp.sum(surprise, where=mask[side])
    return total / jnp.sum(mask[::2])


def encode(
    network: Network, words: Float[Array, "time batch size"], mask: Array
) -> Float[Array, "batch thought"]:
    """The last states of the uni, forward and backward encoders, joined."""
    passes = ((network.uni, False), (network.forward, False), (network.backward, True))
    states = [
        run_gru(gru, _zero_state(gru, words), words, mask, reverse=reverse)[0]
        for gru, reverse in passes
    ]
    return jnp.concatenate(states, axis=-1)


def train_step(
    optimizer: optax.GradientTransformation,
    network: Network,
    state: optax.OptState,
    triples: Int[Array, "3 time batch"],
    noise: Int[Array, " samples"],
) -> tuple[Network, optax.OptState, Float[Array, ""]]:
    value, gradients = jax.value_and_grad(loss)(network, triples, noise)
    updates, state = optimizer.update(gradients, state, network)
    return optax.apply_updates(network, updates), state, value


def _predict(
    decoder: Decoder,
    thought: Float[Array, "batch thought"],
    words: Float[Array, "time batch size"],
    mask: Array,
) -> Float[Array, "time batch size"]:
    """At each step, a vector to match against the next word, given the words before it."""
    before = jnp.pad(words[:-1], ((1, 0), (0, 0), (0, 0)))
    state = _zero_state(decoder.gru, words)
    _, states = run_gru(decoder.gru, state, before, mask, condition=thought @ decoder.condition)
    return states @ decoder.output


def _zero_state(gru: GRU, words: Float[Array, "time batch size"]) -> Float[Array, "batch hidden"]:
    return jnp.zeros((words.shape[1], gru.hidden_size), words.dtype)
