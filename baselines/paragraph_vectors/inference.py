"""PV-DM inference with each random draw replaced by its expectation.

gensim drops frequent words, shrinks the window and draws negative words at random, so it needs
hundreds of passes to settle, and never gives the same vector twice. Here each word counts by its
chance of being kept, and one fixed set of words stands for the negative distribution.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

NOISE_WORDS = 256
STEPS = 20
TOTAL_RATE = 30.0  # The sum of the learning rates, chosen on the STS training years.


def keep_chances(counts: Int[np.ndarray, " words"], sample: float) -> Float[np.ndarray, " words"]:
    """word2vec's subsampling of frequent words."""
    ratio = sample * counts.sum() / counts
    return np.minimum(np.sqrt(ratio) + ratio, 1).astype(np.float32)


def noise_ids(counts: Int[np.ndarray, " words"]) -> Int[np.ndarray, " noise"]:
    """The words at even quantiles of the negative-sampling distribution."""
    cumulative = np.cumsum(counts**0.75)
    quantiles = (np.arange(NOISE_WORDS) + 0.5) / NOISE_WORDS
    return np.searchsorted(cumulative, quantiles * cumulative[-1])


@functools.partial(jax.jit, static_argnames=("window", "negative"))
def infer(*arrays: Array, window: int, negative: int) -> Float[Array, "texts size"]:
    """`_infer_one` for many texts, which share `noise`."""
    one = functools.partial(_infer_one, window=window, negative=negative)
    with jax.default_matmul_precision("float32"):
        return jax.vmap(one, (0, 0, 0, None))(*arrays)


def _infer_one(
    inputs: Float[Array, "length size"],
    outputs: Float[Array, "length size"],
    keep: Float[Array, " length"],
    noise: Float[Array, "noise size"],
    window: int,
    negative: int,
) -> Float[Array, " size"]:
    """A text's vector, from its words' input and output vectors. Padding has `keep` 0."""
    # Word i is predicted from (paragraph + context[i]) / members[i], and only the first changes.
    weights = _context_weights(keep, window)
    context, members = weights @ inputs, 1 + weights.sum(axis=1)
    context_right, context_wrong = jnp.sum(context * outputs, axis=1), context @ noise.T

    def step(paragraph: Array, rate: Array) -> tuple[Array, None]:
        right = jax.nn.sigmoid((context_right + outputs @ paragraph) / members)
        wrong = jax.nn.sigmoid((context_wrong + noise @ paragraph) / members[:, None])
        pull = (keep * (1 - right)) @ outputs
        push = (keep @ wrong) @ noise * (negative / len(noise))
        # gensim moves after each word. One move for them all can overshoot, so it stops at the
        # lowest point of the loss's quadratic approximation.
        move = pull - push
        bend = right * (1 - right) * (outputs @ move) ** 2
        bend += (wrong * (1 - wrong)) @ (noise @ move) ** 2 * (negative / len(noise))
        safe = move @ move / (jnp.sum(keep * bend / members) + 1e-20)
        return paragraph + jnp.minimum(rate, safe) * move, None

    falling = jnp.arange(STEPS, 0, -1, dtype=inputs.dtype)
    return jax.lax.scan(step, jnp.zeros_like(inputs[0]), TOTAL_RATE * falling / falling.sum())[0]


def _context_weights(keep: Float[Array, " length"], window: int) -> Float[Array, "length length"]:
    """The chance that word j is kept and lies in word i's window, which spans kept words only."""
    through = jnp.cumsum(keep)
    between = jnp.triu((through - keep)[None, :] - through[:, None], 1)
    reached = jnp.maximum(1 - (between + between.T) / window, 0)
    return keep * reached * (1 - jnp.eye(len(keep), dtype=keep.dtype))
