"""The pretrained model's reading of words, forward and backward, on the CPU kernel.

`_Head._summarise` in word_flow.py is its reference. The word vectors get no gradient.
"""

import ctypes
import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from smd_jax.batching.encoded import Batch
from smd_jax.models.word_features import MATCHES
from smd_jax.ops import _library
from smd_jax.text import characters
from smd_jax.text.word_reader import TRAITS


def fits(*widths: int) -> bool:
    """The kernel takes the word vectors and the states in whole vectors of any instruction set."""
    return all(width == _library.padded(width) for width in widths)


def summarise(
    head: Mapping[str, Any], batch: Batch, kept: Float[Array, "pairs size"], instructions: str
) -> Float[Array, "pairs 2 values"]:
    """Each text's summary, or zeros in a pair with an empty text. Real tokens must come first.

    `kept` is what dropout multiplies the words' directions by.
    """
    assert batch.states is not None and batch.words is not None and batch.kinds is not None
    size, hidden = kept.shape[1], len(head["mark"]["bias"])
    layers = sum(name.startswith("before_") for name in head)
    dense = [f"{name}_{i}" for name in ("before", "after") for i in range(layers)] + ["compare"]
    parts = [  # In the order of WordLayers, in ops/cpu/word_training.cc.
        head["project"]["kernel"],
        head["project"]["bias"] + head["mark"]["bias"],
        head["mark"]["kernel"],
        *(head[name][key] for name in dense for key in ("kernel", "bias")),
        head["weigh"]["kernel"].T,  # Its bias cancels in the softmax.
        10 * head["sharpness"],
        jnp.array([hidden**-0.5]),
    ]
    weights = jnp.concatenate([part.ravel() for part in parts], dtype=jnp.float32)
    rows = size + TRAITS + 2 + MATCHES + (2 * layers + 1) * (3 * hidden + 1) + 4
    if len(weights) != rows * hidden + 3 or not fits(size, hidden):
        raise ValueError("The weights do not have the shapes that the kernel reads.")
    if batch.states.shape != (*batch.mask.shape, size + characters.SPELLING_SIZE + TRAITS):
        raise ValueError(f"The kernel cannot read states of the shape {batch.states.shape}.")
    integers = (x.astype(jnp.int32) for x in (batch.ids, batch.words, batch.kinds))
    texts = batch.mask, *integers, batch.states.astype(jnp.float32), jnp.asarray(characters.POWERS)
    scale = (kept * size**0.5 / 2).astype(jnp.float32)
    return _summaries((hidden, layers, instructions), texts, scale, weights)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _summaries(sizes: tuple[int, int, str], *arrays: Any) -> Array:
    return _forward(sizes, *arrays)[0]


def _forward(
    sizes: tuple[int, int, str], texts: tuple[Array, ...], scale: Array, weights: Array
) -> tuple[Array, tuple[Array, ...]]:
    (hidden, layers, instructions), (pairs, _, length) = sizes, texts[0].shape
    floats = _library.loaded().smd_word_trace_floats
    floats.restype, floats.argtypes = ctypes.c_int64, [ctypes.c_int64] * 4
    traced = floats(length, scale.shape[1], hidden, layers)
    kernel = _library.call(_library.WORDS, [(pairs, 2, 2 * hidden + MATCHES + 3), (pairs, traced)])
    summaries, trace = kernel(
        *texts, scale, weights, hidden=hidden, layers=layers, instructions=instructions
    )
    return summaries, (texts[0], scale, weights, trace)


def _backward(
    sizes: tuple[int, int, str], saved: tuple[Array, ...], by_summaries: Array
) -> tuple[None, None, Array]:
    options = dict(zip(("hidden", "layers", "instructions"), sizes, strict=True))
    kernel = _library.call(_library.WORDS_PULL_BACK, [saved[2].shape])
    return None, None, kernel(*saved, by_summaries, **options)[0]


_summaries.defvjp(_forward, _backward)
