"""What the systems are built from, each loaded on first use, or else replaced by a stand-in."""

import dataclasses
import functools
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from baselines.idf import Idf
from baselines.memo import Memo
from baselines.settings import PREPARED
from baselines.stopwords import StopList, load_stopwords
from smd_jax.base import InputError, StrPath
from smd_jax.data import Layout, Pairs, load_split
from smd_jax.data.pairs import with_labels
from smd_jax.inference.cosine import Embed
from smd_jax.storage import folders
from smd_jax.storage.cache import cache_dir
from smd_jax.text import Vectors, load_vectors

if TYPE_CHECKING:  # These import JAX, which the baselines do without.
    from baselines.paragraph_vectors.model import ParagraphVectors
    from baselines.skip_thoughts.encoder import SkipThoughts
    from smd_jax import PairModel

_log = logging.getLogger(__name__)

_PRETRAINED = "the default model, whose teacher saw some STS pairs"


class Resources:
    """Share one among several systems, and each resource is loaded once.

    Args:
        folder: What `smd prepare` wrote. By default its place in the cache.
        vectors: As for `smd_jax.text.load_vectors`.
        stopwords: `onix`, `sklearn`, `none` or a file. By default Onix, if it can be had.
        training: Scored pairs to fit on. By default STS 2012, 2013 and 2015, if they can be had.
    """

    def __init__(
        self,
        folder: StrPath | None = None,
        *,
        vectors: StrPath = "builtin",
        stopwords: StrPath | None = None,
        training: Pairs | None = None,
    ) -> None:
        self._folder = cache_dir() / "resources" if folder is None else Path(folder).expanduser()
        if folder is not None:
            _check_folder(self._folder)
        self.vectors_source = vectors
        self._stopwords_source = stopwords
        self._training = training

    @functools.cached_property
    def stopwords(self) -> StopList:
        """The stop list of the three baselines."""
        return load_stopwords(self._stopwords_source)

    @functools.cached_property
    def vectors(self) -> Vectors:
        """The word vectors."""
        return load_vectors(self.vectors_source)

    @functools.cached_property
    def idf(self) -> Idf:
        """The prepared idf table, or else an estimate from general English."""
        folder = self._prepared("idf")
        return Idf.load(folder) if folder else Idf.from_wordfreq()

    @functools.cached_property
    def paragraph_vectors(self) -> "ParagraphVectors":
        """The prepared PV-DM model, or else a small one trained on `training`."""
        from baselines import stand_ins
        from baselines.paragraph_vectors.model import ParagraphVectors

        if folder := self._prepared("paragraph-vectors"):
            return ParagraphVectors.load(folder)
        return stand_ins.paragraph_vectors(self.training)

    @functools.cached_property
    def skip_thoughts(self) -> "SkipThoughts":
        """The prepared or published encoder, or else a small one trained on `training`."""
        from baselines import stand_ins
        from baselines.skip_thoughts import encoder, published

        if folder := self._prepared("skip-thoughts"):
            if any((folder / name).exists() for name in published.FILES):
                return published.load_published(folder)
            return encoder.SkipThoughts.load(folder)
        return stand_ins.skip_thoughts(self.training)

    @functools.cached_property
    def pretrained(self) -> "PairModel":
        """The default model, or the copy of it that a saved ensemble has kept."""
        from smd_jax import PairModel

        kept = self._folder / "pretrained"
        return PairModel.load(kept) if kept.exists() else PairModel.pretrained()

    @functools.cached_property
    def embed_paragraphs(self) -> Embed:
        """From texts to their paragraph vectors, which it remembers."""
        return Memo(self.paragraph_vectors.embed)

    @functools.cached_property
    def embed_thoughts(self) -> Embed:
        """From texts to their skip-thought vectors, which it remembers."""
        return Memo(self.skip_thoughts.embed)

    @functools.cached_property
    def training(self) -> Pairs:
        """The scored pairs that systems are fitted on."""
        if self._training is not None:
            return self._training.labelled(keep_minus_one=True)
        try:
            pairs, name = load_split("sts16", "train"), "STS 2012, 2013 and 2015"
        except InputError as error:
            _log.warning(
                "The sample's training pairs stand in for the earlier STS years. %s", error
            )
            pairs = load_split("sample", "train", Layout(label="score"))
            name = "the sample's training pairs (stand-in)"
        return dataclasses.replace(with_labels(pairs), source=name)

    def describe(self, needs: Iterable[str]) -> list[str]:
        """A few words for each of these attributes."""
        names = {x: _PRETRAINED if x == "pretrained" else getattr(self, x).name for x in needs}
        return [name + " vectors" * (need == "vectors") for need, name in names.items()]

    def save(self, folder: Path, needs: Iterable[str]) -> None:
        """Writes the named resources, each in a folder of its own."""
        for need in needs:
            getattr(self, need).save(folder / need.replace("_", "-"))

    @classmethod
    def saved(cls, folder: Path, needs: Iterable[str]) -> Self:
        """What `save` wrote. Nothing that it lacks may be replaced by a stand-in."""
        for need in needs:
            folders.read_manifest(folder / need.replace("_", "-"))
        resources = cls(vectors=folder / "vectors", stopwords=folder / "stopwords")
        resources._folder = folder
        return resources

    def _prepared(self, kind: str) -> Path | None:
        if (self._folder / kind).exists():
            return self._folder / kind
        _log.warning("%s has no %s, so a stand-in is used. See `smd prepare`.", self._folder, kind)
        return None


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. `smd prepare --out={folder}` makes it.")
    if any(folder.iterdir()) and not any((folder / kind).exists() for kind in PREPARED):
        raise InputError(
            f"{folder} has no folder named {', '.join(PREPARED)}. Give the folder above those."
        )
