"""A user's own Flax module as a model family."""

import dataclasses
import inspect
from typing import Any

import flax.linen as nn
import jax
from jaxtyping import Array, Float

from smd_jax.base import InputError
from smd_jax.batching.encoded import Batch
from smd_jax.models.encoders.encoder import Encoder
from smd_jax.models.family import Family, PairModule
from smd_jax.models.settings import Settings


@dataclasses.dataclass(frozen=True, eq=False)
class _Held:
    """Compares by identity, as a static argument of `jit`. A module may hold lists or arrays."""

    module: nn.Module

    def __hash__(self) -> int:
        return id(self.module)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Held) and other.module is self.module


class UserModule(PairModule):
    """Gives the user's module the frozen token states, and keeps its parameters apart from ours."""

    held: _Held

    def setup(self) -> None:
        super().setup()
        self.module = self.held.module.copy(name=None)

    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "... pairs outputs"]:
        batch = batch._replace(states=self.states(batch))
        outputs = self._outputs(batch, train)
        if self.symmetric:
            return (outputs + self._outputs(jax.tree.map(lambda x: x[:, ::-1], batch), train)) / 2
        return outputs

    def _outputs(self, batch: Batch, train: bool) -> Float[Array, "... pairs outputs"]:
        takes_train = "train" in inspect.signature(self.module.__call__).parameters
        outputs = self.module(batch, train=train) if takes_train else self.module(batch)
        shape, pairs = getattr(outputs, "shape", None), batch.mask.shape[0]
        if shape == (pairs,) and self.outputs == 1:
            return outputs[:, None]
        if shape is None or (shape[-2:] if train else shape) != (pairs, self.outputs):
            raise InputError(
                f"For these labels, `module` must give an array of shape [pairs, {self.outputs}]: "
                f"a logit for each class, or one score. For {pairs} pair(s) it gave "
                f"{type(outputs).__name__ if shape is None else list(shape)}."
            )
        return outputs


def _build(settings: Settings, encoder: Encoder, module: Any = None, **given: Any) -> UserModule:
    if module is None:
        raise InputError(
            "This model needs its maker's own Flax module, which is code and so is never saved. In "
            "Python, pass it as `module` to `PairModel` or `PairModel.load`."
        )
    if not isinstance(module, nn.Module):
        raise InputError(
            f"`module` must be an instance of `flax.linen.Module`, not {module!r:.80}."
        )
    return UserModule.build(settings, encoder, held=_Held(module), **given)


USER_MODULE = Family(title="Its maker's own Flax module", build=_build, output_layers=())
