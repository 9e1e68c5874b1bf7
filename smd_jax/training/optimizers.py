"""Which parameters are trained, and by what rule."""

import jax
import optax
from flax.traverse_util import flatten_dict, path_aware_map, unflatten_dict

from smd_jax.models.network import Network, Params
from smd_jax.settings import Settings


def partition(network: Network, settings: Settings) -> tuple[Params, Params]:
    """The parameters to train, and the frozen ones."""
    layers = network.bert.layers if network.bert else 0
    tuned = {f"layer_{i}" for i in range(layers - settings.tuned_layers, layers)}

    def is_trained(path: tuple[str, ...]) -> bool:
        if path[0] == "embedding":
            return settings.tune_vectors
        return path[0] != "encoder" or path[1] in tuned

    flat = flatten_dict(network.params)
    trained = {path: value for path, value in flat.items() if is_trained(path)}
    frozen = {path: value for path, value in flat.items() if path not in trained}
    return unflatten_dict(trained), unflatten_dict(frozen)


def make_optimizer(settings: Settings) -> optax.GradientTransformation:
    def rule(peak: float, decay: float) -> optax.GradientTransformation:
        rate: optax.ScalarOrSchedule = peak
        if warmup := settings.warmup_steps:
            rate = optax.linear_schedule(peak / warmup, peak, warmup)
        if settings.optimizer == "adam":
            return optax.adamw(rate, b1=settings.momentum, weight_decay=decay, mask=_decays)
        sgd = optax.sgd(rate, momentum=settings.momentum)
        return optax.chain(optax.add_decayed_weights(decay, _decays), sgd) if decay else sgd

    fresh = rule(settings.learning_rate, settings.weight_decay)
    if not settings.encoder:
        return fresh
    return optax.partition(
        {False: fresh, True: rule(settings.encoder_learning_rate, 0.0)},
        lambda params: path_aware_map(lambda p, _: p[0] in ("embedding", "encoder"), params),
    )


def _decays(params: Params) -> Params:
    """Decay would pull pretrained vectors, and the untrained score's scale, towards nothing."""
    return jax.tree_util.tree_map_with_path(
        lambda path, _: path[-1].key.endswith("kernel") and path[0].key != "start", params
    )
