"""Computes a network's terms for many pairs, by the quickest way that the devices allow."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from smd_jax.base import TextPairs, heap, parallel
from smd_jax.base.progress import Advance, progress
from smd_jax.batching.encoded import Batch, EncodedPairs, Rows, in_parts, scoring_batches
from smd_jax.inference import (
    devices,
    encoder_kernels,
    few_pairs,
    flow_kernel,
    passage_flow,
    word_kernel,
    word_states,
)
from smd_jax.inference.passage_flow import PassageFlow
from smd_jax.inference.scorer import finite
from smd_jax.models import compiling
from smd_jax.models.network import Network
from smd_jax.models.readout import Terms
from smd_jax.text import input_warnings
from smd_jax.text.postings import numbered
from smd_jax.text.readings import Readings

Results = Iterator[tuple[Rows, np.ndarray]]

_TOKENS_HELD = 32_768  # A costly encoder's states wait in memory for the kernel.
_LARGE_JOB = 2_000_000  # Characters.
_CHARACTERS_IN_A_TOKEN = 4.5


def terms_of_texts(network: Network, pairs: TextPairs) -> Terms:
    characters = sum(map(len, itertools.chain.from_iterable(pairs)))
    tokens = characters / _CHARACTERS_IN_A_TOKEN
    few = few_pairs.suits(network, pairs) and devices.process()[1] == 1
    instructions = few and kernel_instructions(network, tokens)
    if instructions and (found := few_pairs.terms(network, pairs, instructions)) is not None:
        return finite(found)
    compiling.expect(network.encoder.seconds(tokens))
    with progress("Scoring", len(pairs), "pairs") as advance, input_warnings.gathered():
        found = passage_flow.of_texts(
            network.reader,
            pairs,
            lambda short: _terms_in_parts(network, short, advance),
            lambda texts, long: passages_of(network).terms(texts, long, advance),
        )
    if characters > _LARGE_JOB:
        heap.give_back_pages()
    return finite(found)


def terms_among(
    network: Network, texts: Sequence[str], pairs: Int[np.ndarray, "pairs 2"], advance: Advance
) -> Terms:
    """The same for pairs of indices into `texts`, each of which is read once. Nothing warns."""
    found = np.zeros((len(pairs), network.family.term_count, network.module.outputs))
    long = passage_flow.are_long(network.reader, texts)[pairs].any(axis=1)
    if long.any():
        found[long] = passages_of(network).terms(texts, pairs[long], advance)
    if not long.all():
        with input_warnings.gathered(silent=True):
            encoded = _encoded(network, texts, *numbered(pairs[~long]))
        found[~long] = terms(network, encoded, advance)
    return finite(found)


def _encoded(
    network: Network, texts: Sequence[str], used: Rows, pairs: Int[np.ndarray, "pairs 2"]
) -> EncodedPairs:
    """The pairs are indices into the `used` texts."""
    if network.family.pretrained:
        found = Readings.of(network.reader, texts, used)
        if found.tokens.lengths.max() <= network.reader.room:
            # In an order that depends on the two texts alone, as in `EncodedPairs.of`.
            _, firsts, places = np.unique(found.forms, return_index=True, return_inverse=True)
            encoded = EncodedPairs(found.only(firsts).encoded(), places[pairs])
            return network.encoder.words(network.params, encoded)
    each = network.encode([(texts[i], texts[i]) for i in used.tolist()])
    return each.with_pairs(each.pairs[pairs, 0])


def passages_of(network: Network) -> PassageFlow:
    """For a network whose reading has `passages`."""
    table, start = network.params["embedding"]["table"], network.params["start"]
    layer = np.asarray(start["kernel"]), np.asarray(start["bias"])
    of_words = functools.partial(terms, network)
    return PassageFlow(network.reader, np.asarray(table), layer, of_words, network.module.topic)


def _terms_in_parts(network: Network, pairs: TextPairs, advance: Advance) -> Terms:
    """This thread reads a part at a time, while others compute the parts that it has read."""
    if len(pairs) <= (size := network.encoder.pairs_at_once):
        return terms(network, network.encode(pairs), advance)
    count = math.ceil(len(pairs) / size)
    ends = itertools.pairwise(len(pairs) * part // count for part in range(count + 1))
    # Several processes must make their calls in one order.
    threads = 1 if network.encoder.costly or devices.process()[1] > 1 else 2
    parts = (network.encode(pairs[start:end]) for start, end in ends)
    calls = (compiling.for_any_thread(terms, network, part, advance) for part in parts)
    return np.concatenate(list(parallel.as_they_come(calls, threads)))


def terms(network: Network, pairs: EncodedPairs, advance: Advance | None = None) -> Terms:
    """Each distinct pair is computed once, and by one of the processes."""
    devices.check_same("their model or their pairs", [network.params, pairs.content])
    # One fixed order of the two texts makes a symmetric model symmetric to the last bit.
    ordered = np.sort(pairs.pairs, axis=1) if network.module.symmetric else pairs.pairs
    texts = max(len(pairs.texts.tokens), 1)
    keys, places = np.unique(ordered[:, 0] * np.int64(texts) + ordered[:, 1], return_inverse=True)
    process, processes = devices.process()
    ours = np.arange(process, len(keys), processes)
    distinct = pairs.with_pairs(np.stack(np.divmod(keys[ours], texts), axis=1))
    if instructions := kernel_instructions(network, distinct.sizes.sum()):
        results = on_kernel(network, distinct, instructions)
    else:
        results = on_xla(network, distinct, network.family.terms)
    found = np.zeros((len(keys), network.family.term_count, network.module.outputs), np.float32)
    for rows, values in results:
        found[ours[rows]] = values
        if advance and len(rows):
            advance(len(rows) * len(pairs) / len(ours))
    return devices.from_all(found).sum(axis=0, dtype=np.float64)[places]


def kernel_instructions(network: Network, tokens: float = math.inf) -> str | None:
    """The instruction set of the CPU kernel that scores so many tokens, or None if XLA does."""
    seconds = network.encoder.seconds(tokens)
    return compiling.kernel_instructions(seconds) if network.family.kernel else None


def on_xla(network: Network, pairs: EncodedPairs, function: Callable[..., Any]) -> Results:
    """Yields `function(module, params, batch)` for each batch, which the local devices share."""
    local = devices.Devices(local=True)
    params = local.replicate(network.params)
    fill: Callable[[Batch], Batch] = lambda batch: batch  # noqa: E731
    if pairs.vectors is not None and pairs.texts.distinct:
        fill = word_states.filler(pairs.texts.distinct, params["embedding"]["table"], local)
        pairs = dataclasses.replace(pairs, vectors=None)
    batches = scoring_batches(
        pairs, costly=network.encoder.costly, scale=local.count, boost=compiling.batch_scale()
    )
    started = compiling.one_ahead(
        (rows, compiling.run(function, network.module, params, fill(local.split(batch))))
        for rows, batch in batches
    )
    return ((rows, np.asarray(values)[: len(rows)]) for rows, values in started)


def on_kernel(network: Network, pairs: EncodedPairs, instructions: str) -> Results:
    """Yields the terms of some pairs at a time, computed with no padding."""
    return _KERNELS[str(network.family.kernel)](network, pairs, instructions)


def _flow(network: Network, pairs: EncodedPairs, instructions: str) -> Results:
    """Takes all the pairs at once if they have their vectors, or as many as there is room for."""
    module, params = network.module, network.params
    if pairs.vectors is not None:
        yield from flow_kernel.terms(module, params, pairs, instructions)
        return
    for rows in in_parts(pairs.sizes.sum(axis=1), _TOKENS_HELD):
        part = pairs.with_pairs(pairs.pairs[rows]).compacted()
        part = network.encoder.with_states(module, params, part)
        for done, values in flow_kernel.terms(module, params, part, instructions):
            yield rows[done], values


# By `Family.kernel`.
_KERNELS = {
    "flow": _flow,
    "words": word_kernel.terms,
    "cross": encoder_kernels.cross,
    "sentence": encoder_kernels.sentence,
}
