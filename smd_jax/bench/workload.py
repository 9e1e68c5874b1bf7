"""One computation to time, and the form in which a library offers to run it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Workload:
    """`op` ("all_pairs_mean" or "relation") on `pairs` pairs of `tokens` real tokens a text."""

    op: str
    pairs: int
    tokens: int
    width: int
    backward: bool

    def arrays(self) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
        """The differentiable arguments, the two masks, and the result's cotangent.

        The arguments are the two texts and, for "relation", the kernel and the bias. They lie on a
        grid on which float32 is exact, so that rounding cannot put one pair on different sides of
        the ReLU's kink in two libraries, and gradients can be compared closely.
        """
        random = np.random.default_rng(0)

        def grid(step: float, *shape: int) -> np.ndarray:
            return (step * random.integers(-64, 65, shape)).astype(np.float32)

        arguments = [grid(2**-6, self.pairs, self.tokens, self.width) for _ in range(2)]
        if self.op == "relation":
            arguments += [grid(2**-9, 2 * self.width, self.width), grid(2**-9, self.width)]
        masks = [np.ones((self.pairs, self.tokens), bool) for _ in range(2)]
        return arguments, masks, grid(2**-6, self.pairs, self.width)


@dataclasses.dataclass(frozen=True)
class Contender:
    """`run` returns the result, then any gradients. Its first call compiles it."""

    name: str
    run: Callable[[], Sequence[Any]]
    form: str | None = None
