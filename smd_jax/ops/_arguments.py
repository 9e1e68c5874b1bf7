"""Checks the ops' arguments, and brings them to one dtype and one batch shape."""

import functools
from collections.abc import Mapping, Sequence

import jax.numpy as jnp
from jax.typing import ArrayLike, DTypeLike
from jaxtyping import Array, Bool, Float


def check_implementation(implementation: str, known: Sequence[str]) -> None:
    if implementation not in known:
        raise ValueError(f"implementation must be one of {tuple(known)}, got {implementation!r}.")


def check_shape(name: str, array: Array, *expected: int | str) -> None:
    """A name in `expected` matches any size, and a leading "..." any number of dimensions."""
    shape = jnp.shape(array)
    batched = expected[0] == "..."
    sizes = expected[1:] if batched else expected
    actual = shape[-len(sizes) :] if batched else shape
    if len(actual) != len(sizes) or any(
        not isinstance(size, str) and size != found
        for size, found in zip(sizes, actual, strict=True)
    ):
        raise ValueError(
            f"Expected {name} of shape [{', '.join(map(str, expected))}], got {list(shape)}."
        )


def float_dtype(*arrays: ArrayLike) -> DTypeLike:
    """The dtype of a result: that of the arguments together, or a float if they are integers."""
    return jnp.result_type(*arrays, float)


def sequence(
    name: str, vectors: Array, mask: Array, width: int | str = "width"
) -> tuple[Float[Array, "... n d"], Bool[Array, "... n"]]:
    """Checks one padded sequence against its mask."""
    vectors, mask = jnp.asarray(vectors), jnp.asarray(mask, bool)
    check_shape(name, vectors, "...", "tokens", width)
    check_shape(f"the mask of {name}", mask, "...", vectors.shape[-2])
    check_batch({name: vectors.shape[:-2], "its mask": mask.shape[:-1]})
    return vectors, mask


def check_batch(shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Checks that the named arguments' leading dimensions broadcast."""
    try:
        jnp.broadcast_shapes(*shapes.values())
    except ValueError:
        found = ", ".join(f"{list(shape)} for {name}" for name, shape in shapes.items())
        raise ValueError(f"Expected batch dimensions that broadcast, got {found}.") from None


def pair(
    left: Array, right: Array, left_mask: Array, right_mask: Array, names: str = "left right"
) -> tuple[Array, Array, Array, Array]:
    """Checks two padded sequences against their masks, and against each other."""
    left, left_mask = sequence(names.split()[0], left, left_mask)
    right, right_mask = sequence(names.split()[1], right, right_mask, left.shape[-1])
    shapes = {"the left sequence": left.shape[:-2], "the right sequence": right.shape[:-2]}
    masks = {"the left mask": left_mask.shape[:-1], "the right mask": right_mask.shape[:-1]}
    check_batch(shapes | masks)
    return left, right, left_mask, right_mask


def broadcast_batch(*arrays: Array, ranks: Sequence[int]) -> list[Array]:
    """Gives the arrays the same batch dimensions. `ranks` counts each one's other dimensions.

    A kernel's operands and a scan's carry must also agree in how they are sharded, which
    `broadcast_to` leaves alone. Selecting by an all-true array with every argument's batch type
    has JAX settle both, and XLA then folds the selection away.
    """
    tails = [tuple(range(-rank, 0)) for rank in ranks]
    trues = (jnp.ones_like(x, bool)[..., :0].all(t) for x, t in zip(arrays, tails, strict=True))
    everywhere = functools.reduce(jnp.logical_and, trues)
    return [
        jnp.where(jnp.expand_dims(everywhere, tail), x, jnp.zeros((), x.dtype))
        for x, tail in zip(arrays, tails, strict=True)
    ]


def without_padding(
    vectors: Float[Array, "... n d"], mask: Bool[Array, "... n"]
) -> Float[Array, "... n d"]:
    """Selects zeros, because multiplying by the mask would let NaN through."""
    return jnp.where(mask[..., None], vectors, 0)
