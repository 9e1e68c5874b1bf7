"""SGD with momentum on a table of vectors, at the cost of the rows that a batch touches.

A row that gets no gradient still moves: its velocity v shrinks by the momentum m at each step, and
is subtracted times the step size. Let drift(t) be all that a unit velocity would yet move it from
step t on. From step s to step t the row then moves by v (drift(s) − m^(t−s) drift(t)), so it can
wait until it is next read, and catch up at once.
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, Shaped

from smd_jax.batching.encoded import Batch
from smd_jax.ops import _library
from smd_jax.training.step import Params, TrainState, batch_loss, updated

# A row holds a vector, its velocity and the steps that it has taken. In an array of their own, XLA
# would copy the counts at every step. A count is two digits in this base, which floats hold.
Table = Float[Array, "tokens 2*size+2"]
_BASE = 2**16


@dataclasses.dataclass(frozen=True)
class LazyMomentum:
    """Equals `optax.sgd(rate, momentum)`, where the rate rises to its peak over `warmup` steps."""

    peak: float
    momentum: float
    warmup: int = 0
    native: bool = False  # Whether to read and update rows on the CPU kernel.

    def init(self, vectors: Float[Array, "tokens size"]) -> Table:
        return jnp.pad(vectors.astype(jnp.float32), [(0, 0), (0, vectors.shape[1] + 2)])

    def vectors(self, table: Table, step: Int[Array, ""]) -> Float[Array, "tokens size"]:
        """The whole table as it stands before this step."""
        return self.caught_up(table, step)[0]

    def caught_up(self, table: Table, step: Int[Array, ""]) -> tuple[Array, Array]:
        """The vectors and velocities of these rows before this step."""
        vectors, velocities = jnp.split(table[:, :-2], 2, axis=-1)
        steps = table[:, -2].astype(jnp.int32) * _BASE + table[:, -1].astype(jnp.int32)
        drift = jnp.asarray(self._drifts(), jnp.float32)
        left = self.momentum ** (step - steps).astype(jnp.float32)
        moved = drift.take(steps, mode="clip") - left * drift.take(step, mode="clip")
        return vectors - moved[..., None] * velocities, left[..., None] * velocities

    def read(self, table: Table, step: Array, ids: Int[Array, " ids"]) -> Float[Array, "ids size"]:
        """These vectors as they stand before this step."""
        if self.native:
            kernel = _library.call(_library.READ_ROWS, [(len(ids), table.shape[1] // 2 - 1)])
            return kernel(table, step, ids, **self._for_kernel())[0]
        return self.vectors(table.take(ids, axis=0, mode="clip"), step)

    def update(
        self, table: Table, step: Array, ids: Array, gradients: Float[Array, "ids size"]
    ) -> Table:
        """Takes this step in the rows `ids`, which may repeat."""
        rate = jnp.asarray(self._rates(), jnp.float32).take(step, mode="clip")
        if self.native:
            kernel = _library.call(_library.UPDATE_ROWS, [table.shape], input_output_aliases={0: 0})
            return kernel(table, step, ids, gradients, rate, **self._for_kernel())[0]
        rows = self.caught_up(table.take(ids, axis=0, mode="clip"), step)
        coasting = self.momentum * rows[1]
        taken = jnp.tile(jnp.array(divmod(step + 1, _BASE), jnp.float32), (len(ids), 1))
        coasted = jnp.concatenate([rows[0] - rate * coasting, coasting, taken], axis=-1)
        pushes = jnp.concatenate([-rate * gradients, gradients, jnp.zeros_like(taken)], axis=-1)
        # Every copy of a repeated row writes the same values, and then adds its own gradient.
        return table.at[ids].set(coasted, mode="clip").at[ids].add(pushes, mode="clip")

    def _for_kernel(self) -> dict[str, Any]:
        return {"drifts": np.array(self._drifts(), "f4"), "momentum": np.float32(self.momentum)}

    def _rates(self) -> np.ndarray:
        """The step size of each step, until it stays the same."""
        return np.linspace(self.peak / max(self.warmup, 1), self.peak, self.warmup + 1)

    def _drifts(self) -> list[float]:
        drifts = [self.peak * self.momentum / (1 - self.momentum)]
        for rate in self._rates()[-2::-1]:
            drifts.append(self.momentum * (rate + drifts[-1]))
        return drifts[::-1]


def train_step(
    state: TrainState,
    table: Table,
    batch: Batch,
    targets: Shaped[Array, " pairs"],
    weights: Float[Array, " pairs"] | None = None,
    *,
    model: nn.Module,
    optimizer: optax.GradientTransformation,
    table_optimizer: LazyMomentum,
    key: Array | None = None,
) -> tuple[TrainState, Table, Float[Array, ""]]:
    """As `step.train_step`, with the embedding table apart from the other parameters."""
    ids = batch.ids.reshape(-1).astype(jnp.int32)
    rows = table_optimizer.read(table, state.step, ids)

    def objective(params: Params, vectors: Any) -> Array:
        given = batch._replace(states=vectors.reshape(*batch.ids.shape, -1))
        return batch_loss(model, params, given, targets, weights, key, state.step)

    value, (gradients, by_row) = jax.value_and_grad(objective, (0, 1))(state.params, rows)
    table = table_optimizer.update(table, state.step, ids, by_row)
    return updated(state, gradients, optimizer, 0.0), table, value
