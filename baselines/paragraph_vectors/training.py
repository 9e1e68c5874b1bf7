"""Trains PV-DM with gensim."""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from baselines.corpus.corpus import Corpus
from baselines.paragraph_vectors.documents import Documents, write_documents
from baselines.paragraph_vectors.model import ParagraphVectors
from baselines.settings import ParagraphSettings
from smd_jax.base import InputError
from smd_jax.base.imports import require
from smd_jax.base.progress import progress

_LAST_RATE = 1e-4


def train_paragraph_vectors(corpus: Corpus, settings: ParagraphSettings) -> ParagraphVectors:
    """gensim keeps a vector for each paragraph, so a large corpus is taken a shard at a time."""
    models = require("gensim.models", "Training paragraph vectors")
    with corpus.scratch() as folder:
        documents, counter = write_documents(corpus, Path(folder))
        counts = counter.commonest(settings.vocabulary, at_least=settings.min_count)
        del counter
        if len(counts) < 2:
            raise InputError(
                f"{corpus.name} is too small for paragraph vectors, which learn from words that "
                f"occur {settings.min_count} times in paragraphs of five words or more."
            )
        model = models.Doc2Vec(
            dm=1,
            vector_size=settings.size,
            window=settings.window,
            negative=settings.negative,
            sample=settings.sample,
            min_count=settings.min_count,
            seed=settings.seed,
            workers=settings.threads or joblib.cpu_count(),
        )
        model.build_vocab_from_freq(counts)
        _train(model, documents, settings)
    return from_gensim(model, f"PV-DM on {corpus.description}")


def from_gensim(model: Any, name: str) -> ParagraphVectors:
    words = model.wv.index_to_key
    counts = np.array([model.wv.get_vecattr(word, "count") for word in words], np.int64)
    tables = model.wv.vectors, model.syn1neg
    return ParagraphVectors(
        name, words, counts, *tables, model.window, model.negative, model.sample
    )


def _train(model: Any, documents: Documents, settings: ParagraphSettings) -> None:
    shards = math.ceil(documents.paragraphs / settings.shard_paragraphs)
    rates = np.linspace(settings.learning_rate, _LAST_RATE, shards + 1)
    total = documents.tokens * settings.epochs
    with progress("Training paragraph vectors", total, "tokens") as advance:
        for index in range(shards):
            shard = documents.shard(index, shards)
            _renew_paragraph_vectors(model, shard.paragraphs, settings.seed + index + 1)
            model.min_alpha_yet_reached = settings.learning_rate  # Or gensim warns of each shard.
            model.train(
                corpus_file=str(shard.file),
                total_examples=shard.paragraphs,
                total_words=shard.tokens,
                epochs=settings.epochs,
                start_alpha=rates[index],
                end_alpha=rates[index + 1],
                callbacks=[_after_each_epoch(functools.partial(advance, shard.tokens))],
            )


def _renew_paragraph_vectors(model: Any, count: int, seed: int) -> None:
    model.dv.index_to_key = list(range(count))
    model.dv.vectors = np.empty((0, model.vector_size), np.float32)
    model.dv.resize_vectors(seed=seed)


def _after_each_epoch(action: Callable[[], object]) -> Any:
    callback = require("gensim.models.callbacks", "Training paragraph vectors").CallbackAny2Vec()
    callback.on_epoch_end = lambda model: action()
    return callback
