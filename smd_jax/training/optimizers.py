"""Which parameters are trained, and by what rule."""

from typing import Any

import jax
import optax
from flax.traverse_util import flatten_dict, path_aware_map, unflatten_dict

from smd_jax.models.encoders.encoder import Params
from smd_jax.models.network import Network
from smd_jax.models.settings import Settings
from smd_jax.ops._orthogonalise import orthogonalise


def partition(network: Network, settings: Settings) -> tuple[Params, Params]:
    """The parameters to train, and the frozen ones."""
    flat, trains = flatten_dict(network.params), network.family.trains
    trained = {
        path: x for path, x in flat.items() if trains and trains(path, settings, network.encoder)
    }
    frozen = {path: value for path, value in flat.items() if path not in trained}
    return unflatten_dict(trained), unflatten_dict(frozen)


def muon(
    rate: optax.ScalarOrSchedule, decay: float, momentum: float = 0.9
) -> optax.GradientTransformation:
    """`optax.contrib.muon` with `consistent_rms=0.2`, and with its state, but on our kernel.

    Its steps are about as large as Adam's, which takes the vectors and the narrow matrices.
    """

    def orthogonal(updates: Any, _: Any) -> Any:
        matrices, tree = jax.tree.flatten(updates)
        steps = [0.2 * max(x.shape) ** 0.5 * x for x in orthogonalise(matrices)]
        return jax.tree.unflatten(tree, steps)

    def axes(updates: Params) -> Any:
        return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), updates)

    def rules(params: Params) -> Any:
        return jax.tree.map(
            lambda x: "muon" if x.ndim == 2 and min(x.shape) > 8 else "adam", params
        )

    for_matrices = optax.chain(
        optax.contrib.scale_by_muon(ns_steps=0, weight_dimension_numbers=axes),  # The momentum.
        optax.stateless(orthogonal),
        optax.add_decayed_weights(decay),
        optax.scale_by_learning_rate(rate),
    )
    adam = optax.adamw(rate, b1=momentum, weight_decay=0.0, nesterov=True)
    return optax.partition({"muon": for_matrices, "adam": adam}, rules)


def make_optimizer(
    settings: Settings,
    slow_parts: tuple[str, ...] = (),
    start_layer: str | None = None,
    steps: int = 0,
) -> optax.GradientTransformation:
    """`slow_parts` is the encoder's, and `start_layer` the family's. `steps` are the run's."""

    def decays(params: Params) -> Any:
        """Decay would pull pretrained vectors, and the untrained score's scale, towards nothing."""
        return path_aware_map(
            lambda path, _: str(path[-1]).endswith("kernel") and path[0] != start_layer, params
        )

    def rule(name: str, peak: float, decay: float) -> optax.GradientTransformation:
        rate: optax.ScalarOrSchedule = peak
        if warmup := settings.warmup_steps:
            rate = optax.linear_schedule(peak / warmup, peak, warmup)
        if settings.linear_decay:
            warmup = min(warmup, steps // 10)  # Or a short run would never reach its step size.
            falling = optax.linear_schedule(peak, 0.0, max(steps - warmup, 1))
            rate = optax.join_schedules(
                [optax.linear_schedule(peak / max(warmup, 1), peak, warmup), falling], [warmup]
            )
        if name == "muon":
            return muon(rate, decay, settings.momentum)
        if name == "adam":
            return optax.adamw(rate, b1=settings.momentum, weight_decay=decay, mask=decays)
        sgd = optax.sgd(rate, momentum=settings.momentum)
        return optax.chain(optax.add_decayed_weights(decay, decays), sgd) if decay else sgd

    fresh = rule(settings.optimizer, settings.learning_rate, settings.weight_decay)
    if not slow_parts:
        return fresh
    slow = "sgd" if settings.optimizer == "sgd" else "adam"
    return optax.partition(
        {False: fresh, True: rule(slow, settings.encoder_learning_rate, 0.0)},
        lambda params: path_aware_map(lambda p, _: p[0] in slow_parts, params),
    )
