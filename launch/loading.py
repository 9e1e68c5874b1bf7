"""Picks the scorer that a command is to use."""

from typing import TYPE_CHECKING

from smd_jax.errors import InputError

if TYPE_CHECKING:
    from smd_jax import Scorer


def load_scorer(path: str | None) -> "Scorer":
    """The model saved at `path`, by the kind in its manifest. With no path, the untrained mover."""
    import smd_jax
    from smd_jax.storage import folders

    if path is None:
        return smd_jax.Mover()
    if not path:  # An unset shell variable must not pass for a choice of the untrained score.
        raise InputError("--model is empty. Give a folder, or leave the flag out.")
    kind = folders.read_manifest(path)["kind"]
    if kind == "pair model":
        return smd_jax.PairModel.load(path)
    if kind == "ensemble":
        import baselines

        return baselines.load_ensemble(path)
    raise InputError(f"{path} holds a saved {kind}, which cannot score pairs.")


def seed_of(scorer: "Scorer") -> int:
    """The seed it was trained with, so that a seeded split is the one that it did not see."""
    return getattr(getattr(scorer, "settings", None), "seed", 0)
