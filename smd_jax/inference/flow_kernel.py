"""The flow model's forward pass on the CPU kernel. `FlowModel` is its reference.

It takes texts as they are stored, end to end, so it does no work on padding and compiles nothing.
"""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError
from smd_jax.batching.encoded import EncodedPairs, Rows, in_parts
from smd_jax.batching.schedule import work
from smd_jax.models.flow import zero_correction_for_identical
from smd_jax.models.flow_features import MOVER_SHARE, OF_TEXT, OF_TOKEN
from smd_jax.ops import _library
from smd_jax.ops._library import aligned, padded, widened

_WORK_IN_A_CALL = 200_000  # Under a second, so that Ctrl-C and the progress bar do not wait.

# As in ops/cpu/flow.cc.
_ARRAYS = """pairs offsets ids words kinds rows states directions lengths projected project mark
    convolve sharpness compare weigh combine similarities summaries"""
_SIZES = "pair_count row_count width members layers hidden relation symmetric"


class _Problem(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_void_p) for name in _ARRAYS.split()),
        *((name, ctypes.c_int64) for name in _SIZES.split()),
        ("mover_share", ctypes.c_float),
        ("attention_scale", ctypes.c_float),
    ]

    def point_at(self, **arrays: np.ndarray) -> None:
        vars(self).setdefault("alive", {}).update(arrays)
        for name, array in arrays.items():
            setattr(self, name, array.ctypes.data)

    def run(self, stage: int, instructions: str) -> None:
        _library.run("smd_flow_stage", ctypes.byref(self), stage, instructions.encode())


def terms(
    module: nn.Module, params: dict[str, Any], pairs: EncodedPairs, instructions: str
) -> Iterator[tuple[Rows, Float[np.ndarray, "rows terms outputs"]]]:
    """Yields some rows and their terms: the untrained score alone, if `params` has no heads.

    `pairs` must have `states` or `vectors`, and `instructions` must be a set that this CPU has.
    """
    heads, identical = params.get("heads"), pairs.identical
    texts, tokens = pairs.texts, pairs.texts.tokens
    states: Any = pairs.states if pairs.vectors is None else pairs.vectors
    rows = np.arange(len(tokens.ids)) if pairs.vectors is None else tokens.ids
    problem = _Problem(row_count=len(states), width=padded(states.shape[1]))
    problem.symmetric, problem.mover_share = module.symmetric, MOVER_SHARE
    if heads is not None:
        weights, sizes = _packed(_Heads(heads), states.shape[1])
        problem.point_at(**weights)
        for name, size in sizes.items():
            setattr(problem, name, size)
    integers = {"ids": tokens.ids, "words": texts.words, "kinds": texts.kinds, "rows": rows}
    problem.point_at(
        **{name: np.ascontiguousarray(x, np.int32) for name, x in integers.items()},
        offsets=np.ascontiguousarray(tokens.offsets, np.int64),
        states=np.ascontiguousarray(widened(states, -1), np.float32),
        directions=aligned(len(states), problem.width),
        lengths=aligned(len(states)),
        projected=aligned(len(states), problem.members * problem.hidden),
    )
    problem.run(0, instructions)

    for part in in_parts(work(pairs.lengths + 4), _WORK_IN_A_CALL):
        similarities = aligned(len(part))
        summaries = aligned(len(part), problem.members, problem.relation)
        chosen = np.ascontiguousarray(pairs.pairs[part], np.int64)
        problem.point_at(pairs=chosen, similarities=similarities, summaries=summaries)
        problem.pair_count = len(part)
        problem.run(1, instructions)
        if heads is None:
            yield part, np.minimum(similarities, 1)[:, None, None]
            continue
        kernel, bias = (np.asarray(params["start"][key]) for key in ("kernel", "bias"))
        both = np.stack(
            [similarities[:, None] * kernel + bias, _vote(heads["output"], summaries)], 1
        )
        yield part, zero_correction_for_identical(module, params, both, identical[part])


class _Heads:
    """Parameters as a cache key: two are equal if they hold the very same arrays."""

    def __init__(self, params: dict[str, Any]) -> None:
        self.params, self._leaves = params, jax.tree.leaves(params)

    def __hash__(self) -> int:
        return hash(tuple(map(id, self._leaves)))

    def __eq__(self, other: Any) -> bool:
        return list(map(id, self._leaves)) == list(map(id, other._leaves))


@functools.lru_cache(maxsize=4)  # Packing takes as long as scoring a few pairs.
def _packed(key: _Heads, width: int) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """The heads' weights as the kernel reads them, and their sizes."""
    heads = key.params
    members, _, hidden = heads["project"]["kernel"].shape
    relation = heads["compare"]["kernel"].shape[-1]

    def layer(name: str, *blocks: int) -> np.ndarray:
        """The kernel above the bias. A positive block of inputs is padded; a negative is not."""
        kernel, bias = np.asarray(heads[name]["kernel"]), np.asarray(heads[name]["bias"])
        *parts, rest = np.split(kernel, np.cumsum(np.abs(blocks), dtype=int), axis=1)
        parts = [widened(x, 1) if size > 0 else x for x, size in zip(parts, blocks, strict=True)]
        return widened(np.concatenate([*parts, rest, bias[:, None]], axis=1), -1)

    layers = sum(name.startswith("convolve_") for name in heads)
    convolve = [layer(f"convolve_{i}", hidden, hidden, hidden) for i in range(layers)]
    weights = {
        "project": layer("project", width).swapaxes(0, 1) * (width**0.5 / 2),
        "mark": layer("mark"),
        "convolve": np.stack(convolve, axis=1) if layers else np.zeros(0),
        "sharpness": 10 * np.asarray(heads["sharpness"]),
        "compare": layer("compare", hidden, hidden, hidden),
        "weigh": widened(np.asarray(heads["weigh"]["kernel"])[..., 0], -1),
        "combine": layer("combine", relation, relation, -OF_TEXT, relation, relation),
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
    for name, values in weights.items():
        if values.size != members * sizes[name]:  # The kernel would read past its end.
            raise InputError(f"The model is damaged: its '{name}' weights have the wrong shape.")
        weights[name] = aligned(*values.shape)
        weights[name][...] = values
    counts = {"members": members, "layers": layers, "hidden": wide, "relation": deep}
    return weights, {**counts, "attention_scale": hidden**-0.5}


def _vote(output: dict[str, Any], summaries: np.ndarray) -> Float[np.ndarray, "rows outputs"]:
    """Not by BLAS, whose threads would go on spinning beside the kernel's."""
    kernel = widened(np.asarray(output["kernel"]), 1)
    totals = [(summaries * column).sum(axis=(1, 2)) for column in np.moveaxis(kernel, 2, 0)]
    return (np.stack(totals, axis=1) + np.asarray(output["bias"]).sum(0)) / len(kernel)
