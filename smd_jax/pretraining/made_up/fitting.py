"""Trains the confidence's rounds, one after another, on cases whose answers are known."""

import logging
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from jaxtyping import Array, Float

from smd_jax.matching.confidence import network
from smd_jax.matching.confidence.network import Inputs, Params, Weighed, probability
from smd_jax.matching.confidence.rounds import HOPELESS, Round
from smd_jax.pretraining.made_up.cases import Case

_log = logging.getLogger(__name__)

ROUNDS = 5
_WIDTHS = np.array([1, 3, 6, 10, 20])  # Pairs are batched by the number of columns that they fill.
_FROM_A_CASE, _BATCH = 500, 1024
_RATE, _DECAY, _SIMPLE_SHARE, _NOISE = 5e-3, 0.05, 0.25, 0.05
_ONE_DEV_CASE_IN = 12


class _Examples(NamedTuple):
    inputs: Inputs
    same: Float[Any, " pairs"]
    weights: Float[Any, " pairs"]


def fit(cases: Callable[[], Iterable[Case]], epochs: int, seed: int) -> tuple[list[Params], float]:
    """Each round's parameters, and the last one's loss on the cases that it did not learn from.

    `cases` gives the same ones each time that it is called.
    """
    rng, found = np.random.default_rng(seed), list[Params]()
    before: dict[int, tuple[Weighed, Round]] = {}
    while True:
        examples, losses = [], []
        for number, case in enumerate(cases()):
            web, state = case.web, case.web.evidence.start()
            if found:
                weighed = web.weigh(found[-1], web.pairs, web.evidence, *before[number])
                state = weighed._replace(summary=state.summary)
            before[number] = state, web.round_after(state)
            losses.append(loss_of(case, state))
            if number % _ONE_DEV_CASE_IN and len(found) < ROUNDS:
                examples.append(_examples(case, *before[number], rng))
        dev = float(np.mean(losses[::_ONE_DEV_CASE_IN]))
        _log.info("Round %d: loss %.4f, and %.4f on dev", len(found), np.mean(losses), dev)
        if len(found) == ROUNDS:
            return found, dev
        by_width = [_joined(filter(None, x)) for x in zip(*examples, strict=True) if any(x)]
        del examples
        params = found[-1] if found else _first(by_width[0].inputs, rng)
        found.append(_trained(params, by_width, epochs, rng))
        del by_width


def _counted(case: Case) -> tuple[np.ndarray, float]:
    """The pairs that count, and the weight of each. A long list counts for only a little more."""
    return case.web.sampled[case.web.pairs].any(axis=1), (case.web.sampled.sum() + 4) ** -0.7


def loss_of(case: Case, state: Weighed) -> float:
    counted, weight = _counted(case)
    return weight * np.logaddexp(0, np.where(case.same, -1, 1) * state.odds)[counted].sum()


def _examples(
    case: Case, state: Weighed, last: Round, rng: np.random.Generator
) -> list[_Examples | None]:
    """For each width. Pairs that the last round found easy are drawn less often, and weigh more."""
    web, same, (counted, weight) = case.web, case.same, _counted(case)
    chances = np.sqrt(np.abs(probability(state.odds) - same)).clip(0.08, 0.5) * 2
    chances *= counted & (state.odds > HOPELESS)
    chances = (chances * _FROM_A_CASE / max(chances.sum(), _FROM_A_CASE / 3)).clip(max=1)
    if not len(rows := np.flatnonzero(rng.random(len(chances)) < chances)):
        return [None] * len(_WIDTHS)
    inputs = web.inputs(web.pairs[rows], web.evidence.take(rows), state.odds[rows], last)
    order = np.argsort(~inputs.filled, axis=1, kind="stable")
    kinds = _WIDTHS.searchsorted(inputs.filled.sum(axis=1)).clip(max=len(_WIDTHS) - 1)

    def of_width(kind: int) -> _Examples:
        some, width = np.flatnonzero(kinds == kind), _WIDTHS[kind]
        room = [(0, 0), (0, max(width - order.shape[1], 0)), (0, 0)]
        cells, filled = (
            np.pad(x[some[:, None], order[some, :width]], room[: x.ndim]) for x in inputs[:2]
        )
        arrays = cells.astype("f2"), filled, *(x[some].astype("f2") for x in inputs[2:])
        return _Examples(
            Inputs(*arrays), same[rows[some]], (weight / chances[rows[some]]).astype("f4")
        )

    return [of_width(kind) if kind in kinds else None for kind in range(len(_WIDTHS))]


def _joined(examples: Any) -> _Examples:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *examples)


def _first(inputs: Inputs, rng: np.random.Generator) -> Params:
    params = {}
    for name, shape in network.shapes(*(inputs[i].shape[-1] for i in (0, 2, 3))).items():
        params[f"{name}/kernel"] = rng.normal(0, (shape[1] > 1) / shape[0] ** 0.5, shape).astype(
            "f4"
        )
        params[f"{name}/bias"] = np.zeros(shape[1], "f4")
    return params


def _trained(
    params: Params, by_width: list[_Examples], epochs: int, rng: np.random.Generator
) -> Params:
    """Every step has its share of the pairs of each width."""
    total = sum(len(x.same) for x in by_width)
    steps, mean = max(epochs * total // _BATCH, 20), sum(x.weights.sum() for x in by_width) / total
    rates = optax.warmup_cosine_decay_schedule(0, _RATE, steps // 20, steps)
    optimizer = optax.chain(
        optax.clip_by_global_norm(1), optax.adamw(rates, 0.9, 0.99, weight_decay=_DECAY)
    )

    def loss(params: Params, batches: list[_Examples]) -> Array:
        return sum(_loss(params, *batch) for batch in batches) / (mean * _BATCH)  # type: ignore[return-value]

    @jax.jit
    def step(params: Params, state: Any, batches: list[_Examples]) -> tuple[Any, Any]:
        updates, state = optimizer.update(jax.grad(loss)(params, batches), state, params)
        return optax.apply_updates(params, updates), state

    def batch(examples: _Examples) -> _Examples:
        rows = rng.integers(len(examples.same), size=-(-_BATCH * len(examples.same) // total))
        inputs, *rest = jax.tree.map(lambda x: x[rows], examples)
        # Or the network would know each list by its figures.
        listed = inputs.listed + _NOISE * rng.standard_normal(inputs.listed.shape, np.float32)
        return _Examples(inputs._replace(listed=listed), *rest)

    state = optimizer.init(params)
    for _ in range(steps):
        params, state = step(params, state, list(map(batch, by_width)))
    return jax.tree.map(np.asarray, params)


def _loss(params: Params, inputs: Inputs, same: Array, weights: Array) -> Array:
    found = network.weigh(params, jax.tree.map(lambda x: x.astype("f4"), inputs))
    both = (
        optax.sigmoid_binary_cross_entropy(x, same.astype("f4")) for x in (found.odds, found.simple)
    )
    return weights @ (next(both) + _SIMPLE_SHARE * next(both))
