"""Runs training steps on the devices, several to a dispatch."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, Shaped

from smd_jax.batching.encoded import Batch, EncodedPairs, Rows
from smd_jax.batching.schedule import Schedule
from smd_jax.inference import devices
from smd_jax.models import compiling
from smd_jax.models.network import Network
from smd_jax.models.settings import Settings
from smd_jax.training import sparse
from smd_jax.training.calibration import Targets
from smd_jax.training.optimizers import make_optimizer, partition
from smd_jax.training.step import Params, TrainState, init_state, merge, train_step
from smd_jax.training.word_vectors import WithVectors, WordVectors

_log = logging.getLogger(__name__)

_STEPS_IN_A_DISPATCH = 8


@dataclasses.dataclass(frozen=True)
class Examples:
    pairs: EncodedPairs
    targets: Targets
    groups: list[str] | None = None
    queries: Int[np.ndarray, " pairs"] | None = None  # If the pairs are the candidates of searches.
    mined: bool = False  # Whether its mismatches were drawn from among the nearest texts.


class State(NamedTuple):
    """All that a step changes. `table` is there when the embedding is updated sparsely."""

    dense: TrainState
    table: sparse.Table | None


class Steps(NamedTuple):
    """The inputs of one dispatch. Each array has a first axis of steps."""

    batch: Batch
    targets: Shaped[Array, "steps pairs"]
    weights: Float[Array, "steps pairs"]


class Constants(NamedTuple):
    frozen: Params
    vectors: WordVectors | None  # For a model of whole words.
    seed: Int[Array, ""]


class Trainer:
    """Holds the state on the devices. While they work, the host prepares the next batches."""

    def __init__(self, network: Network, examples: Examples, settings: Settings) -> None:
        pathless = {**dataclasses.asdict(settings), "vectors": None, "encoder": None}
        given = [examples.pairs.content, examples.targets, repr(pathless)]
        devices.check_same("their settings or their training pairs", given)
        self._network, self._devices = network, devices.Devices(local=False)
        if self._devices.count > 1:
            _log.info("Sharing each batch between %d devices.", self._devices.count)
        self._pairs = dataclasses.replace(examples.pairs, vectors=None)
        self._targets = examples.targets
        on_cpu = jax.default_backend() == "cpu"
        usual = network.family.cpu_steps_per_dispatch if on_cpu else _STEPS_IN_A_DISPATCH
        self.schedule = Schedule.of(
            examples.pairs.lengths,
            settings.batch_size,
            settings.buckets,
            settings.seed,
            settings.steps_per_dispatch or usual,
            network.family.work_of_compiling,
        )
        params, frozen = partition(network, settings)
        steps = len(self.schedule.epoch(0)) * settings.epochs_for(len(examples.pairs))
        vectors, slow_parts = None, network.encoder.slow_parts
        if examples.pairs.vectors is not None:
            vectors = WordVectors.of(examples.pairs, params.get("embedding", {}).get("table"))
            slow_parts = ("embedding",) * settings.tune_vectors
        kernel = compiling.kernel_instructions() if self._devices.count == 1 else None
        self._config = StepConfig.of(network, settings, slow_parts, steps, kernel)
        constants = Constants(frozen, vectors, np.int32(settings.seed))  # type: ignore[arg-type]
        self._constants = self._devices.replicate(constants)
        self.state: State = _begin(self._config, self._devices.replicate(params))

    def run(self, epoch: int, skip: int = 0) -> Iterator[tuple[int, int, Float[Array, ""]]]:
        """Starts each dispatch after the first `skip`. Yields its pairs, steps and summed loss."""
        tunes = self._config.settings.tune_vectors or self._config.settings.tuned_layers
        dispatch = _fully_compiled_dispatch if tunes else _dispatch
        for parts, size, length in self.schedule.dispatches(epoch)[skip:]:
            steps = self._steps(parts, self._devices.round_up(size), length)
            inputs = self.state, self._constants, self._devices.split(steps, axis=1)
            # Outside the jit, because some ops write their products only as they are lowered.
            with compiling.precision(self._config.settings.precision):
                self.state, loss = dispatch(self._config, self._devices.replicated, *inputs)
            yield sum(map(len, parts)), len(parts), loss

    def run_epoch(self, epoch: int) -> float:
        """The mean loss of a whole epoch, once it is done."""
        _, steps, losses = zip(*self.run(epoch), strict=True)
        return float(np.sum(jax.device_get(losses)) / sum(steps))

    def weights(self) -> Params:
        """A copy of the trained parameters as they are to be used: averaged, and caught up."""
        return jax.tree.map(np.array, _weights(self._config, self.state))

    def network(self) -> Network:
        return self._network.with_params(self.weights())

    def restore(self, leaves: Sequence[np.ndarray]) -> None:
        """Takes up the state that had these leaves."""
        state = jax.tree.unflatten(jax.tree.structure(self.state), leaves)
        self.state = jax.tree.map(jnp.copy, self._devices.replicate(state))

    def _steps(self, parts: Sequence[Rows], size: int, length: int) -> Steps:
        rows = np.full((self.schedule.steps_per_dispatch, size), -1)
        for step, part in enumerate(parts):
            rows[step, : len(part)] = part
        batch, real = self._pairs.batch(rows.ravel(), rows.size, length), rows >= 0
        batch = jax.tree.map(lambda x: x.reshape(*rows.shape, *x.shape[1:]), batch)
        if not self._network.user_module:  # Which may well divide by a text's length.
            batch = batch._replace(mask=batch.mask & real[..., None, None])
        return Steps(batch, self._targets[rows], real.astype(np.float32))  # type: ignore[arg-type]


@dataclasses.dataclass(frozen=True)
class StepConfig:
    """What a compiled step depends on, so that runs that differ otherwise compile only once."""

    module: nn.Module
    settings: Settings
    slow_parts: tuple[str, ...]
    start_layer: str | None
    total_steps: int  # Of the whole run, if the step size depends on that.
    on_kernel: bool  # Whether one CPU takes the step, and has the kernel.

    @classmethod
    def of(
        cls,
        network: Network,
        settings: Settings,
        slow_parts: tuple[str, ...],
        steps: int,
        kernel: str | None,
    ) -> "StepConfig":
        module, quicker = network.module, network.family.on_training_kernel
        if kernel and quicker and settings.precision == "float32":
            module = quicker(module, kernel, settings)
        unused = {"seed": 0, "epochs": None, "patience": 1, "task": None, "positive": None}
        settings = dataclasses.replace(settings, **unused)  # type: ignore[arg-type]
        parts = slow_parts, network.family.start_layer
        return cls(module, settings, *parts, steps * settings.linear_decay, bool(kernel))

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return make_optimizer(self.settings, self.slow_parts, self.start_layer, self.total_steps)

    @property
    def table_optimizer(self) -> sparse.LazyMomentum | None:
        """Adam's moments and a running average move every row in ways with no closed form."""
        s = self.settings
        if (
            s.tune_vectors
            and s.optimizer == "sgd"
            and not (s.averaging or s.linear_decay or self.slow_parts)
        ):
            return sparse.LazyMomentum(s.learning_rate, s.momentum, s.warmup_steps, self.on_kernel)
        return None

    def begin(self, params: Params) -> State:
        table = None
        if lazy := self.table_optimizer:
            params = dict(params)
            table = lazy.init(params.pop("embedding")["table"])
        # Each step overwrites its state, so the state starts as a copy.
        params = jax.tree.map(lambda x: jnp.array(x, jnp.float32), params)
        return State(init_state(params, self.optimizer, averaging=self.settings.averaging), table)

    def weights(self, state: State) -> Params:
        params = state.dense.params if state.dense.average is None else state.dense.average
        if state.table is None or not (lazy := self.table_optimizer):
            return params
        return merge(params, {"embedding": {"table": lazy.vectors(state.table, state.dense.step)}})

    def step(self, state: State, constants: Constants, inputs: Steps) -> tuple[State, Array]:
        batch, targets, weights = inputs
        vectors = constants.vectors
        given: dict[str, Any] = {
            "model": self.module if vectors is None else WithVectors(self.module, vectors),
            "optimizer": self.optimizer,
            "key": jax.random.fold_in(jax.random.key(constants.seed), 1),
        }
        if state.table is not None and (lazy := self.table_optimizer):
            dense, table, loss = sparse.train_step(
                state.dense, state.table, batch, targets, weights, table_optimizer=lazy, **given
            )
            return State(dense, table), loss
        given |= {"frozen": constants.frozen, "averaging": self.settings.averaging}
        dense, loss = train_step(state.dense, batch, targets, weights, **given)
        return State(dense, None), loss

    def steps(self, state: State, constants: Constants, inputs: Steps) -> tuple[State, Array]:
        """Takes the steps that have any pairs, which come first. Returns their summed loss."""

        def take(step: Any, carry: tuple[State, Array]) -> tuple[State, Array]:
            state, loss = self.step(carry[0], constants, jax.tree.map(lambda x: x[step], inputs))
            return state, carry[1] + loss

        start = state, jnp.zeros((), jnp.float32)
        if len(inputs.weights) == 1:
            return take(0, start)
        return jax.lax.fori_loop(0, inputs.weights.any(axis=1).sum(), take, start)


_begin = compiling.jit(StepConfig.begin, static_argnums=0)
_weights = compiling.jit(StepConfig.weights, static_argnums=0)


def _steps(
    config: StepConfig, sharding: Any, state: State, constants: Constants, inputs: Steps
) -> tuple[State, Array]:
    results = config.steps(state, constants, inputs)
    return jax.lax.with_sharding_constraint(results, sharding) if sharding else results


_OPTIONS: dict[str, Any] = {"static_argnums": (0, 1), "donate_argnums": 2}
_dispatch = compiling.jit(_steps, **_OPTIONS)
# The code generator that compiles quickly makes slow loops of a scatter and of GELU's gradient.
_fully_compiled_dispatch = jax.jit(_steps, **_OPTIONS)
