"""Flax's own LSTM, on our parameters."""

import functools
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array


def forms(padded: bool) -> dict[str, Callable[..., Array]]:
    cells = (nn.OptimizedLSTMCell, nn.LSTMCell)
    return {cell.__name__: functools.partial(_lstm, cell, padded) for cell in cells}


def _lstm(
    cell: Any,
    padded: bool,
    vectors: Array,
    input_kernel: Array,
    hidden_kernel: Array,
    bias: Array,
    mask: Array,
) -> Array:
    parts = (jnp.split(x, 4, axis=-1) for x in (input_kernel, hidden_kernel, bias))
    params = {}
    for gate, of_input, of_hidden, shift in zip("ifgo", *parts, strict=True):
        params[f"i{gate}"] = {"kernel": of_input}
        params[f"h{gate}"] = {"kernel": of_hidden, "bias": shift}
    layer = nn.RNN(cell(len(hidden_kernel), param_dtype=vectors.dtype))
    states: Any = layer.apply({"params": {"cell": params}}, vectors)
    # Padding follows the text, so it changes no real state.
    return states * mask[..., None] if padded else states
