"""Small models for when nothing is prepared, trained on the spot and cached.

They learn from the texts of the training pairs and the sample's training split, never a label.
"""

import dataclasses
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from baselines.corpus.corpus import corpus_of
from baselines.paragraph_vectors.model import ParagraphVectors
from baselines.settings import ParagraphSettings, SkipThoughtSettings
from baselines.skip_thoughts.encoder import SkipThoughts
from smd_jax.base.imports import require
from smd_jax.data import Pairs, load_split
from smd_jax.storage.cache import key, made_once
from smd_jax.text import load_vectors

_log = logging.getLogger(__name__)
Model = TypeVar("Model", ParagraphVectors, SkipThoughts)

_MOST_PAIRS = 10_000
_PARAGRAPHS = ParagraphSettings(size=100, sample=1e-3, min_count=1, epochs=10, threads=1)
_SKIP_THOUGHTS = SkipThoughtSettings(
    hidden_size=128, steps=100, batch_size=32, vocabulary=5000, length=20, noise_words=128
)


def paragraph_vectors(training: Pairs) -> ParagraphVectors:
    pairs = _pairs(training)

    def train() -> ParagraphVectors:
        from baselines.paragraph_vectors.training import train_paragraph_vectors

        require("gensim", "With none prepared, paragraph-vectors (which both ensembles use)")
        texts = dict.fromkeys(text for pair in pairs for text in pair)
        with corpus_of(texts, "training texts") as corpus:
            return train_paragraph_vectors(corpus, _PARAGRAPHS)

    return _cached(ParagraphVectors, train, pairs, _PARAGRAPHS)


def skip_thoughts(training: Pairs) -> SkipThoughts:
    pairs = _pairs(training)

    def train() -> SkipThoughts:
        from baselines.skip_thoughts.training import train_skip_thoughts

        # Pairs have no running text, so the left text is both neighbours of the right one.
        texts = (text for left, right in pairs for text in (left, right, left, ""))
        with corpus_of(texts, "training texts") as corpus:
            return train_skip_thoughts(corpus, load_vectors("builtin"), _SKIP_THOUGHTS)

    return _cached(SkipThoughts, train, pairs, _SKIP_THOUGHTS)


def _pairs(training: Pairs) -> list[tuple[str, str]]:
    spread = training.texts[:: len(training) // _MOST_PAIRS + 1]
    return list(dict.fromkeys([*spread, *load_split("sample", "train").texts]))


def _cached(
    kind: type[Model], train: Callable[[], Model], pairs: list[tuple[str, str]], settings: Any
) -> Model:
    identity = key(json.dumps([repr(settings), pairs]))

    def make(folder: Path) -> None:
        _log.info("Training a small stand-in for %s, once.", kind.KIND)
        model = train()
        dataclasses.replace(model, name=f"stand-in {model.name}").save(folder)

    return made_once(f"stand-ins/{kind.KIND}-{identity}", make, kind.load)
