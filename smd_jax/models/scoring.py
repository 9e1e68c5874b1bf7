"""Runs a module over many pairs, by the quickest way that the devices allow."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import flax.linen as nn
import jax
import numpy as np

from smd_jax import ops
from smd_jax.data.batching import EncodedPairs, Rows, scoring_batches
from smd_jax.data.packing import packed_batches
from smd_jax.models import compiling, devices, flow_kernel
from smd_jax.models.flow import FlowModel

Params = dict[str, Any]
Results = Iterator[tuple[Rows, np.ndarray]]
Work = TypeVar("Work")

_PACKED_TOKENS = 1024
_TOKENS_HELD = 32_768  # An encoder's states wait in memory for the kernel.
_ACCELERATOR_SCALE = 16  # How much larger a batch it takes to keep one busy.


def collect(
    results: Callable[[EncodedPairs], Results],
    pairs: EncodedPairs,
    symmetric: bool,
    shape: tuple[int, ...],
    advance: Callable[[float], None] | None,
) -> np.ndarray:
    """Each pair's result, computed once for each distinct pair and by one of the processes."""
    # One fixed order of the two texts makes a symmetric model symmetric to the last bit.
    ordered = np.sort(pairs.pairs, axis=1) if symmetric else pairs.pairs
    texts = max(len(pairs.texts.tokens), 1)
    keys, places = np.unique(ordered[:, 0] * np.int64(texts) + ordered[:, 1], return_inverse=True)
    process, processes = devices.process()
    ours = np.arange(process, len(keys), processes)
    found = np.zeros((len(keys), *shape), np.float32)
    for rows, values in results(pairs.with_pairs(np.stack(np.divmod(keys[ours], texts), axis=1))):
        found[ours[rows]] = values
        if advance and len(rows):
            advance(len(rows) * len(pairs) / len(ours))
    return devices.from_all(found).sum(axis=0, dtype=np.float64)[places]


def on_best(module: nn.Module, params: Params, method: str, pairs: EncodedPairs) -> Results:
    """The flow model's "terms" or "similarity" on the CPU kernel, and all else on XLA."""
    flows = isinstance(module, FlowModel) and method in ("terms", "similarity")
    one_cpu = jax.default_backend() == "cpu" and jax.local_device_count() == 1
    if flows and one_cpu and (instructions := ops.native_kernel()):
        return on_kernel(module, params, method, pairs, instructions)  # type: ignore[arg-type]
    return on_xla(module, params, method, pairs)


def on_xla(module: nn.Module, params: Params, method: str, pairs: EncodedPairs) -> Results:
    """Yields a method's results a batch at a time. The local devices share each batch."""
    local = devices.Devices(local=True)
    scale = local.count * (1 if jax.default_backend() == "cpu" else _ACCELERATOR_SCALE)
    costly = getattr(module, "bert", None) is not None
    params = local.replicate(params)
    started = (
        (rows, _apply(params, module, method, local.split(batch)))
        for rows, batch in scoring_batches(pairs, costly=costly, scale=scale)
    )
    return ((rows, np.asarray(values)[: len(rows)]) for rows, values in one_ahead(started))


def on_kernel(
    module: FlowModel, params: Params, method: str, pairs: EncodedPairs, instructions: str
) -> Results:
    heads = params["heads"] if method == "terms" else None
    for rows, part in _with_states(module, params, pairs):
        for done, alike, corrections in flow_kernel.run(
            part, heads, module.symmetric, instructions
        ):
            if corrections is None:
                yield rows[done], np.minimum(alike, 1)
            else:
                kernel, bias = (np.asarray(params["start"][key]) for key in ("kernel", "bias"))
                yield rows[done], np.stack([alike[:, None] * kernel + bias, corrections], axis=1)


def _with_states(
    module: FlowModel, params: Params, pairs: EncodedPairs
) -> Iterator[tuple[Rows, EncodedPairs]]:
    """Parts of the pairs, with the states that the heads compare."""
    if pairs.vectors is not None:
        yield np.arange(len(pairs)), pairs
        return
    sizes = pairs.texts.tokens.lengths[pairs.pairs].sum(axis=1)
    ends = np.flatnonzero(np.diff(np.cumsum(sizes) // _TOKENS_HELD)) + 1
    for rows in np.split(np.arange(len(pairs)), ends):
        part = pairs.with_pairs(pairs.pairs[rows]).compacted()
        yield rows, dataclasses.replace(part, states=_states(module, params, part))


def _states(module: FlowModel, params: Params, pairs: EncodedPairs) -> np.ndarray:
    tokens, lower = pairs.texts.tokens, pairs.states
    if lower is not None and not module.tuned_layers:
        return lower
    states = np.empty((len(tokens.ids), module.vector_size), np.float32)
    inputs = tokens.ids if lower is None else lower
    started = (
        ((places, segments > 0), _apply(params, module, "packed_states", inputs[places], segments))
        for places, segments in packed_batches(tokens, _PACKED_TOKENS)
    )
    for (places, real), values in one_ahead(started):
        states[places[real]] = np.asarray(values)[real]
    return states


def one_ahead(started: Iterable[Work]) -> Iterator[Work]:
    """Yields each piece of work only once the next is under way."""
    for work, _ in itertools.pairwise(itertools.chain(started, [None])):
        assert work is not None
        yield work


def _apply(params: Params, module: nn.Module, method: str, *inputs: Any) -> jax.Array:
    # Unless the caller asks for it, an accelerator's rounding must not tie a score to its batch.
    with jax.default_matmul_precision(jax.default_matmul_precision.value or "highest"):
        return _compiled(params, module, method, *inputs)


@functools.partial(compiling.jit, static_argnums=(1, 2))
def _compiled(params: Params, module: nn.Module, method: str, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs, method=method)
