"""Trains a skip-thought encoder on a corpus, starting from word vectors or at random."""

import functools
import itertools
import logging
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from baselines.corpus.corpus import Corpus
from baselines.settings import SkipThoughtSettings
from baselines.skip_thoughts.encoder import SkipThoughts
from baselines.skip_thoughts.lexicon import Expansion, Lexicon
from baselines.skip_thoughts.network import Network, init_network, redrawn_as_published, train_step
from baselines.skip_thoughts.triples import SPECIAL_WORDS, Triples, write_triples
from smd_jax.base import InputError
from smd_jax.base.progress import progress
from smd_jax.text import Vectors

_log = logging.getLogger(__name__)
_LARGEST_GRADIENT = 5.0


def train_skip_thoughts(
    corpus: Corpus, vectors: Vectors, settings: SkipThoughtSettings
) -> SkipThoughts:
    """With `settings.steps` 0, the encoder is a control, and its name says that it is untrained."""
    with corpus.scratch() as folder:
        triples = write_triples(
            corpus, Path(folder), vocabulary=settings.vocabulary, length=settings.length
        )
        table = jnp.asarray(_first_table(triples.words, vectors, settings))
        key = jax.random.key(settings.seed)
        network = init_network(key, table, settings.hidden_size, settings.memory)
        if settings.random_start:
            network = redrawn_as_published(key, network)
        if settings.steps:
            network = _train(network, triples, settings)
    words, learnt, specials = triples.words, np.asarray(network.table), len(SPECIAL_WORDS)
    lexicon = Lexicon(words, learnt, Expansion.fit(vectors, words[specials:], learnt[specials:]))
    training = (
        f"{settings.steps:,} steps on {corpus.description}" if settings.steps else "UNTRAINED"
    )
    start = "random weights" if settings.random_start else f"{vectors.name} vectors"
    name = f"{2 * settings.hidden_size}-wide GRUs from {start}, {training}"
    encoders = network.uni, network.forward, network.backward
    return SkipThoughts(name, lexicon, *encoders, lower_case=True)


def _first_table(
    words: list[str], vectors: Vectors, settings: SkipThoughtSettings
) -> Float[np.ndarray, "words size"]:
    """The pretrained vectors at a standard scale, and random ones for the words that lack them."""
    table, found = vectors.word_vectors(words)
    found[: len(SPECIAL_WORDS)] = False
    if not table[found].any():
        raise InputError(f"The vectors {vectors.name} know none of the corpus's words.")
    table /= np.sqrt(np.mean(np.square(table[found])))
    table[~found] = np.random.default_rng(settings.seed).normal(0, 0.3, table[~found].shape)
    return table * settings.embedding_scale


def _train(network: Network, triples: Triples, settings: SkipThoughtSettings) -> Network:
    schedule = optax.linear_schedule(settings.learning_rate, 0, settings.steps)
    optimizer = optax.chain(optax.clip_by_global_norm(_LARGEST_GRADIENT), optax.adam(schedule))
    state = optimizer.init(network)
    step = jax.jit(functools.partial(train_step, optimizer), donate_argnums=(0, 1))
    random = np.random.default_rng(settings.seed)
    frequencies = triples.counts / triples.counts.sum()
    batches = triples.batches(settings.batch_size, settings.seed)
    losses = []
    with progress("Training skip-thoughts", settings.steps, "steps") as advance:
        for batch in itertools.islice(batches, settings.steps):
            noise = random.choice(len(frequencies), settings.noise_words, p=frequencies)
            network, state, loss = step(network, state, batch, noise)
            losses.append(float(loss))
            advance(1)
    batches.close()
    _log.info(
        "Skip-thoughts saw %s triples, of %s in the corpus. The loss went from %.2f to %.2f.",
        *(f"{settings.steps * settings.batch_size:,}", f"{triples.total:,}"),
        *(losses[0], np.mean(losses[-50:])),
    )
    return network
