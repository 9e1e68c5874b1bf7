"""Work that a training run can do once, or leave out, without changing what it learns."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from smd_jax.base.progress import progress
from smd_jax.batching.encoded import EncodedPairs, in_parts
from smd_jax.models.network import Network
from smd_jax.storage import scratch

_TOKENS_AT_ONCE = 16_384


def with_frozen_states(network: Network, pairs: EncodedPairs) -> EncodedPairs:
    """Runs an encoder's frozen layers once for each text, instead of once an epoch.

    The states are kept in half precision, in a temporary file, since they may not fit in memory.
    """
    tokens = pairs.texts.tokens
    if not network.encoder.costly or pairs.joiner or not len(tokens.ids):
        return pairs
    # Written, and only then mapped: on a full disk, a write to a map would kill the process.
    with scratch.file() as file, progress("Encoding", len(tokens), "texts") as advance:
        for texts in in_parts(tokens.lengths, _TOKENS_AT_ONCE):
            some = pairs.of_texts(texts)
            some = network.encoder.with_states(network.module, network.params, some, lower=True)
            file.write(np.asarray(some.states, np.float16).tobytes())
            advance(len(texts))
        file.flush()
        shape = len(tokens.ids), network.module.vector_size
        states = np.memmap(file, np.float16, "r", shape=shape)
    return dataclasses.replace(pairs, states=states)


def with_used_vectors(
    network: Network, sets: Sequence[EncodedPairs]
) -> tuple[Network, list[EncodedPairs], Callable[[Network], Network]]:
    """Shrinks the table to the rows that these pairs use, so that a step updates only those.

    Returns the small network, the pairs renumbered for it, and a function that writes a trained
    network's rows back into the whole table.
    """
    table = network.params["embedding"]["table"]
    used = np.unique(np.concatenate([[0], *(pairs.table_ids for pairs in sets)]))

    def restore(trained: Network) -> Network:
        whole = np.array(table, np.float32)
        whole[used] = trained.params["embedding"]["table"]
        return trained.with_table(whole)

    renumbered = [pairs.with_table_ids(np.searchsorted(used, pairs.table_ids)) for pairs in sets]
    return network.with_table(np.asarray(table)[used].astype(np.float32)), renumbered, restore
