"""Builds the resources that come from a corpus."""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from baselines.corpus.corpus import open_corpus
from baselines.idf import Idf
from baselines.paragraph_vectors.training import train_paragraph_vectors
from baselines.settings import PREPARED, ParagraphSettings, SkipThoughtSettings
from baselines.skip_thoughts.training import train_skip_thoughts
from smd_jax.base import InputError, StrPath
from smd_jax.base.imports import require
from smd_jax.data.overwriting import refuse_overwrite
from smd_jax.storage import folders
from smd_jax.text import load_vectors

_log = logging.getLogger(__name__)
_SMALL_CORPUS = 1_000_000


def prepare(
    corpus_path: StrPath,
    out: Path,
    kinds: Sequence[str],
    vectors_source: str,
    paragraphs: ParagraphSettings,
    skip_thoughts: SkipThoughtSettings,
) -> Iterator[dict[str, Any]]:
    """Saves each resource in `out / kind`, and yields a record of it as soon as it is there."""
    # Whatever can be refused is refused now, and not after an hour of training.
    for kind in kinds:
        if kind not in PREPARED:
            raise InputError(f"There is no resource '{kind}'. Choose from {', '.join(PREPARED)}.")
        folders.check_replaceable(out / kind, kind)
        refuse_overwrite(out / kind, corpus_path, vectors_source)
        if (out / kind).exists():
            _log.warning("%s will be replaced when the new one is whole.", out / kind)
    if "paragraph-vectors" in kinds:
        require("gensim", "Training paragraph vectors")
    vectors = load_vectors(vectors_source) if "skip-thoughts" in kinds else None
    with open_corpus(corpus_path) as corpus:
        _log.info("Read %s.", corpus.description)
        if corpus.tokens < _SMALL_CORPUS:
            _log.warning(
                "%s has under a million tokens. What is learnt from so little misses many common "
                "words, and may score below the stand-ins that it replaces.",
                corpus.name,
            )
        for kind in (kind for kind in PREPARED if kind in kinds):
            start = time.perf_counter()
            resource: Any
            if kind == "idf":
                resource = Idf.count(corpus)
            elif kind == "paragraph-vectors":
                resource = train_paragraph_vectors(corpus, paragraphs)
            else:
                assert vectors is not None
                resource = train_skip_thoughts(corpus, vectors, skip_thoughts)
            resource.save(out / kind)
            yield {
                "kind": kind,
                "name": resource.name,
                "folder": str(out / kind),
                "tokens": corpus.tokens,
                "seconds": round(time.perf_counter() - start, 1),
            }
