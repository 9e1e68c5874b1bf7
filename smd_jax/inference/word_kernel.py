"""The pretrained model's forward pass on the CPU kernel. `WordFlowModel` is its reference."""

import functools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from smd_jax.batching.encoded import EncodedPairs, Rows
from smd_jax.inference.kernel_calls import Held, Problem, checked, fields, layer
from smd_jax.models import word_flow
from smd_jax.models.flow import zero_correction_for_identical
from smd_jax.models.network import Network
from smd_jax.models.word_features import MATCHES
from smd_jax.ops._library import aligned, padded, widened
from smd_jax.text import characters
from smd_jax.text.word_reader import TRAITS


class _Problem(Problem):
    """As in ops/cpu/words.cc."""

    function = "smd_word_stage"
    _fields_ = fields(
        """pairs offsets ids words kinds states records projected powers project mark before after
        sharpness compare weigh combine last raw""",
        "pair_count row_count size width layers hidden relation values",
    )


def terms(
    network: Network, pairs: EncodedPairs, instructions: str
) -> Iterator[tuple[Rows, Float[np.ndarray, "rows 2 outputs"]]]:
    """Yields some rows and their terms."""
    module, params = network.module, network.params
    identical, empty = pairs.identical, pairs.sizes.min(axis=1, initial=1) == 0
    kernel, bias = (np.asarray(params["start"][key]) for key in ("kernel", "bias"))
    for rows, values in raw(network, pairs, instructions):
        blend = np.asarray(params["blend"])
        score, correction = word_flow.read(module, values, blend, identical[rows], empty[rows])
        both = np.stack([score[:, None] * kernel + bias, correction], axis=1)
        yield rows, zero_correction_for_identical(module, params, both, identical[rows])


def raw(
    network: Network, pairs: EncodedPairs, instructions: str
) -> Iterator[tuple[Rows, word_flow.Raw]]:
    """Yields some rows and what `WordFlowModel.raw` gives for them. `pairs` must have `vectors`."""
    assert pairs.vectors is not None
    size, count, problem = network.module.vector_size, len(pairs.vectors), with_weights(network)
    problem.row_count = count
    width = size + characters.SPELLING_SIZE + TRAITS
    problem.point_at(
        states=np.ascontiguousarray(pairs.vectors, np.float32).reshape(count, width),
        records=aligned(count, padded(size) + padded(TRAITS + 2)),
        projected=aligned(count, problem.hidden),
    )
    for part in problem.parts(pairs, instructions):
        problem.point_at(raw=(values := aligned(len(part), 2, problem.values)))
        problem.run(1, instructions)
        yield part, values[..., : word_flow.JUDGED + network.module.outputs]


def with_weights(network: Network) -> Problem:
    """The kernel's arguments, but for the texts and the room to work in."""
    layers = {name: network.params[name] for name in ("heads", "judge", "output")}
    weights, sizes = _packed(Held(layers), size := network.module.vector_size)
    problem = _Problem(size=size, width=padded(size), **sizes)
    problem.point_at(**weights, powers=characters.POWERS)
    return problem


@functools.lru_cache(maxsize=4)  # Packing takes as long as scoring a few pairs.
def _packed(key: Held, size: int) -> tuple[dict[str, np.ndarray], dict[str, int]]:
    """The weights as the kernel reads them, and their sizes."""
    head, lasts = key.params["heads"], [key.params[name] for name in ("judge", "output")]
    hidden, relation = len(head["mark"]["bias"]), len(head["combine"]["bias"])
    layers, of_text = sum(name.startswith("before_") for name in head), MATCHES + 3

    def convolutions(name: str) -> np.ndarray:
        return np.array([layer(head[f"{name}_{i}"], *[hidden] * 3) for i in range(layers)])

    project, mark = layer(head["project"], size), layer(head["mark"])
    project[:size] *= size**0.5 / 2
    project[-1] += mark[-1]
    last = {key: np.concatenate([x[key] for x in lasts], axis=-1) for key in ("kernel", "bias")}
    wide, deep, values = padded(hidden), padded(relation), padded(len(last["bias"]))
    weights = {
        "project": (project, (padded(size) + TRAITS + 2) * wide),
        "mark": (mark[:-1], MATCHES * wide),
        "before": (convolutions("before"), layers * (3 * wide + 1) * wide),
        "after": (convolutions("after"), layers * (3 * wide + 1) * wide),
        "sharpness": (np.append(10 * np.asarray(head["sharpness"]), hidden**-0.5), 3),
        "compare": (layer(head["compare"], *[hidden] * 3), (3 * wide + 3) * wide),
        "weigh": (widened(np.asarray(head["weigh"]["kernel"]).T, -1), 2 * wide),
        "combine": (
            layer(head["combine"], hidden, hidden, -of_text, hidden, hidden),
            (2 * (2 * wide + of_text) + 1) * deep,
        ),
        "last": (layer(last, relation), (deep + 3) * values),
    }
    sizes = {"layers": layers, "hidden": wide, "relation": deep, "values": values}
    return {name: checked(name, *both) for name, both in weights.items()}, sizes
