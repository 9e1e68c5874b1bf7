"""Picks the scorer that a command is to use."""

from typing import TYPE_CHECKING

from smd_jax.base import InputError

if TYPE_CHECKING:
    from smd_jax import Scorer


def load_scorer(path: str | None) -> "Scorer":
    """The model in a folder or on the hub, by its manifest's kind. With none, the mover."""
    import smd_jax
    from smd_jax.storage import folders, hub

    if path is None:
        return smd_jax.Mover()
    if not path:  # An unset shell variable must not pass for a choice of the untrained score.
        raise InputError("--model is empty. Give a folder, or leave the flag out.")
    folder = hub.saved_folder(path)
    kind = folders.read_manifest(folder)["kind"]
    if kind == "pair model":
        return smd_jax.PairModel.load(folder)
    if kind == "ensemble":
        import baselines

        return baselines.load_ensemble(folder)
    raise InputError(f"{path} holds a saved {kind}, which cannot score pairs.")


def seed_of(scorer: "Scorer") -> int:
    """The seed it was trained with, so that a seeded split is the one that it did not see."""
    return getattr(getattr(scorer, "settings", None), "seed", 0)
