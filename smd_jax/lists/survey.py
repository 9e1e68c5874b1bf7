"""One pass over a list: a vector for each text, and whether the model can read it whole."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from smd_jax.lists.neighbours import Vectors
from smd_jax.models.network import Network
from smd_jax.progress import progress
from smd_jax.settings import Settings
from smd_jax.text import load_vectors
from smd_jax.text.encoding import TextReader
from smd_jax.text.subwords import SubwordTokenizer
from smd_jax.text.tokens import Tokens

_log = logging.getLogger(__name__)

_TEXTS_AT_ONCE, _TEXTS_AT_ONCE_FOR_ENCODER = 16_384, 512
_FRAME = 2  # An encoder's special tokens.


@dataclasses.dataclass(frozen=True)
class Survey:
    """What is known of each text before any pair is scored.

    Attributes:
        vectors: The direction of the mean of its token vectors, or of an encoder's states.
        fill: Its length as a share of what the model reads: over 1 if it is cut.
        unreadable: Whether the model knows few of its words.
    """

    vectors: Vectors
    fill: Float[np.ndarray, " texts"]
    unreadable: Bool[np.ndarray, " texts"]

    @classmethod
    def of(cls, texts: Sequence[str], network: Network | None) -> Self:
        """`network` is the scorer's, if it has one."""
        reader, table = _static_vectors(network)
        size = _TEXTS_AT_ONCE_FOR_ENCODER if table is None else _TEXTS_AT_ONCE
        vectors = np.zeros((0, 0), np.float32)
        fill, unreadable = np.zeros(len(texts)), np.zeros(len(texts), bool)
        with progress("Reading", len(texts), "texts") as advance:
            for start in range(0, len(texts), size):
                rows = slice(start, start + size)
                tokens = _tokens(texts[rows], reader)
                if table is None:
                    assert network is not None
                    sums = _summed_states(texts[rows], network)
                else:
                    sums = _summed_vectors(tokens, table)
                if not start:
                    vectors = np.empty((len(texts), sums.shape[1]), np.float32)
                vectors[rows] = sums / np.maximum(np.linalg.norm(sums, axis=1)[:, None], 1e-12)
                if network:
                    own = network.reader
                    tokens = tokens if own is reader else _tokens(texts[rows], own)
                    fill[rows] = (tokens.lengths + _FRAME * own.contextual) / own.max_tokens
                    unreadable[start + own.strange(tokens)] = True
                advance(len(sums))
        if unreadable.any():
            _log.warning(
                "The model knows few of the words in %s text(s), such as %r, so their scores are "
                "unreliable. For another language, train with --preset=accurate and a "
                "multilingual --encoder.",
                *(f"{unreadable.sum():,}", texts[int(unreadable.argmax())][:60]),
            )
        return cls(vectors, fill, unreadable)


def _static_vectors(network: Network | None) -> tuple[TextReader, Vectors | None]:
    """The reader and the table to search with. An encoder needs no table."""
    if network and network.bert:
        return network.reader, None
    # Sums of GloVe or word2vec vectors are all alike, so those models search with the built-in.
    if network and isinstance(network.reader.tokenizer, SubwordTokenizer):
        return network.reader, np.asarray(network.params["embedding"]["table"], np.float32)
    builtin = load_vectors("builtin")
    return TextReader(builtin.tokenizer, Settings().max_tokens), builtin.table.astype(np.float32)


def _tokens(texts: Sequence[str], reader: TextReader) -> Tokens:
    """Never cut, so that texts which share only a long opening are not neighbours."""
    return reader.tokenizer.tokens([reader.prepare(text) for text in texts])


def _summed_vectors(tokens: Tokens, table: Vectors) -> Vectors:
    import scipy.sparse

    counts = np.ones(len(tokens.ids), np.float32), tokens.ids, tokens.offsets
    return scipy.sparse.csr_array(counts, shape=(len(tokens), len(table))) @ table


def _summed_states(texts: Sequence[str], network: Network) -> Vectors:
    encoded = network.encode([(text, text) for text in texts])
    lengths = encoded.texts.tokens.lengths
    # The network takes two texts at a time, so each goes with one of about its length.
    order = np.argsort(lengths, kind="stable")
    couples = np.resize(order[::-1], (len(order) + 1) // 2 * 2).reshape(-1, 2)
    sums = np.zeros((len(lengths), network.params["embedding"]["table"].shape[1]), np.float32)
    for rows, states in network.run("states", encoded.with_pairs(couples)):
        mask = np.arange(states.shape[2]) < lengths[couples[rows], None]
        sums[couples[rows]] = np.where(mask[..., None], states, 0).sum(axis=2)
    return sums[encoded.pairs[:, 0]]
