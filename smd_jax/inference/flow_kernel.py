"""The flow model's forward pass on the CPU kernel. `FlowModel` is its reference.

It takes texts as they are stored, end to end, so it does no work on padding and compiles nothing.
"""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Float

from smd_jax.batching.encoded import EncodedPairs, Rows
from smd_jax.inference.kernel_calls import Held, Problem, checked, fields, layer
from smd_jax.models.flow import with_unknown_words, zero_correction_for_identical
from smd_jax.models.flow_features import MOVER_SHARE, OF_TEXT, OF_TOKEN
from smd_jax.ops._library import aligned, padded, widened
from smd_jax.text.spellings import PUNCTUATION, VOID

# As in ops/cpu/flow.cc.
_ARRAYS = """pairs offsets ids words kinds rows states directions lengths projected project mark
    convolve sharpness compare weigh combine similarities summaries"""
_SIZES = "pair_count row_count width members layers hidden relation symmetric"


class _Problem(Problem):
    function = "smd_flow_stage"
    _fields_ = [  # noqa: RUF012
        *fields(_ARRAYS, _SIZES),
        ("mover_share", ctypes.c_float),
        ("attention_scale", ctypes.c_float),
    ]


def terms(
    module: nn.Module, params: dict[str, Any], pairs: EncodedPairs, instructions: str
) -> Iterator[tuple[Rows, Float[np.ndarray, "rows terms outputs"]]]:
    """Yields some rows and their terms: the untrained score alone, if `params` has no heads.

    `pairs` must have `states` or `vectors`, and `instructions` must be a set that this CPU has.
    """
    heads, identical = params.get("heads"), pairs.identical
    tokens, kinds = pairs.texts.tokens, pairs.texts.kinds
    void, words = (
        np.diff(np.append(0, np.cumsum(counted))[tokens.offsets])
        for counted in (kinds & VOID > 0, kinds & PUNCTUATION == 0)
    )
    states: Any = pairs.states if pairs.vectors is None else pairs.vectors
    rows = np.arange(len(tokens.ids)) if pairs.vectors is None else tokens.ids
    problem = _Problem(row_count=len(states), width=padded(states.shape[1]))
    problem.symmetric, problem.mover_share = module.symmetric, MOVER_SHARE
    if heads is not None:
        weights, sizes = _packed(Held(heads), states.shape[1])
        problem.point_at(**weights)
        for name, size in sizes.items():
            setattr(problem, name, size)
    problem.point_at(
        rows=np.ascontiguousarray(rows, np.int32),
        states=np.ascontiguousarray(widened(states, -1), np.float32),
        directions=aligned(len(states), problem.width),
        lengths=aligned(len(states)),
        projected=aligned(len(states), problem.members * problem.hidden),
    )
    for part in problem.parts(pairs, instructions):
        similarities = aligned(len(part))
        summaries = aligned(len(part), problem.members, problem.relation)
        problem.point_at(similarities=similarities, summaries=summaries)
        problem.run(1, instructions)
        if void.any():
            counts = void[pairs.pairs[part]], words[pairs.pairs[part]]
            similarities[:] = with_unknown_words(similarities, *counts, identical[part])
        if heads is None:
            yield part, np.minimum(similarities, 1)[:, None, None]
            continue
        kernel, bias = (np.asarray(params["start"][key]) for key in ("kernel", "bias"))
        both = np.stack(
            [similarities[:, None] * kernel + bias, _vote(heads["output"], summaries)], 1
        )
        yield part, zero_correction_for_identical(module, params, both, identical[part])


@functools.lru_cache(maxsize=4)  # Packing takes as long as scoring a few pairs.
def _packed(key: Held, width: int) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """The heads' weights as the kernel reads them, and their sizes."""
    heads = key.params
    members, _, hidden = heads["project"]["kernel"].shape
    relation = heads["compare"]["kernel"].shape[-1]

    layers = sum(name.startswith("convolve_") for name in heads)
    convolve = [layer(heads[f"convolve_{i}"], hidden, hidden, hidden) for i in range(layers)]
    weights = {
        "project": layer(heads["project"], width).swapaxes(0, 1) * (width**0.5 / 2),
        "mark": layer(heads["mark"]),
        "convolve": np.stack(convolve, axis=1) if layers else np.zeros(0),
        "sharpness": 10 * np.asarray(heads["sharpness"]),
        "compare": layer(heads["compare"], hidden, hidden, hidden),
        "weigh": widened(np.asarray(heads["weigh"]["kernel"])[..., 0], -1),
        "combine": layer(heads["combine"], relation, relation, -OF_TEXT, relation, relation),
    }
    wide, deep = padded(hidden), padded(relation)
    sizes = {
        "project": (padded(width) + 1) * wide,
        "mark": (OF_TOKEN + 1) * wide,
        "convolve": layers * (3 * wide + 1) * wide,
        "sharpness": 1,
        "compare": (3 * wide + OF_TOKEN + 1) * deep,
        "weigh": deep,
        "combine": (2 * (2 * deep + OF_TEXT) + 1) * deep,
    }
    weights = {name: checked(name, x, members * sizes[name]) for name, x in weights.items()}
    counts = {"members": members, "layers": layers, "hidden": wide, "relation": deep}
    return weights, {**counts, "attention_scale": hidden**-0.5}


def _vote(output: dict[str, Any], summaries: np.ndarray) -> Float[np.ndarray, "rows outputs"]:
    """Not by BLAS, whose threads would go on spinning beside the kernel's."""
    kernel = widened(np.asarray(output["kernel"]), 1)
    totals = [(summaries * column).sum(axis=(1, 2)) for column in np.moveaxis(kernel, 2, 0)]
    return (np.stack(totals, axis=1) + np.asarray(output["bias"]).sum(0)) / len(kernel)
