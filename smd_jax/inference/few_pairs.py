"""The pretrained model on a few plain pairs, where each call of NumPy would cost more than a word.

It reads a word at a time, and remembers each. `scoring.terms` is its reference.
"""

import array
import struct
import weakref
from typing import Any

import numpy as np

from smd_jax.base import TextPairs
from smd_jax.inference import word_kernel
from smd_jax.models.network import Network
from smd_jax.models.readout import Terms
from smd_jax.models.word_flow import JUDGED, Blend, score_of
from smd_jax.ops._library import aligned, padded
from smd_jax.text.passages import is_long
from smd_jax.text.word_reader import TRAITS

_MOST_PAIRS = 8
_REMEMBERED = 16_384  # Words, of about a kilobyte each.

_Word = tuple[bytes, int, int]  # Its state, its hash and its kind.


class _Model:
    """What is kept of a network between calls."""

    def __init__(self, network: Network) -> None:
        params = network.params
        self.problem, self.table = word_kernel.with_weights(network), params["embedding"]["table"]
        self.table, self.words = np.asarray(self.table, np.float32), dict[str, _Word | None]()
        self.blend = Blend(*np.asarray(params["blend"]).tolist())
        kernel, bias = (np.asarray(params["start"][key]).ravel() for key in ("kernel", "bias"))
        self.start = list(zip(kernel.tolist(), bias.tolist(), strict=True))

    def word(self, reader: Any, name: str) -> _Word | None:
        if (found := reader.word(name)) is not None:
            pieces, spelling, code, kind = found
            vector = sum((self.table[i] for i in pieces[1:]), self.table[pieces[0]])
            found = vector.tobytes() + struct.pack(f"{len(spelling)}f", *spelling), code, kind
        if len(self.words) < _REMEMBERED:
            self.words[name] = found
        return found


_models: dict[int, _Model] = {}  # By the id of a network, for as long as that lasts.


def suits(network: Network, pairs: TextPairs) -> bool:
    return 0 < len(pairs) <= _MOST_PAIRS and network.multilingual and not network.module.topic


def terms(network: Network, pairs: TextPairs, instructions: str) -> Terms | None:
    """None if a text calls for more: if it is empty, long, strange or the same as its partner."""
    if (model := _models.get(id(network))) is None:
        model = _models[id(network)] = _Model(network)
        weakref.finalize(network, _models.pop, id(network), None)
    reader: Any = network.reader
    names, offsets, symmetric = list[str](), [0], network.module.symmetric
    for pair in pairs:
        if is_long(pair[0]) or is_long(pair[1]):
            return None
        left, right = map(reader.prepare, pair)
        # One order of the two makes a symmetric model symmetric to the last bit.
        for text in (right, left) if symmetric and right < left else (left, right):
            found = reader.tokenizer.plain_names(text)
            if not found or len(found) > reader.max_tokens or left == right:
                return None
            names += found
            offsets.append(len(names))
    words: Any = {x: model.words.get(x) or model.word(reader, x) for x in names}
    if None in words.values():
        return None
    found = []
    for raw in _raw(model, words, names, offsets, instructions):
        score, (first, second) = score_of(raw, model.blend), (x[JUDGED:] for x in raw)
        outputs = range(len(model.start))
        correction = [(first[i] + second[i]) / 2 if symmetric else first[i] for i in outputs]
        found.append([[score * weight + bias for weight, bias in model.start], correction])
    return np.array(found, np.float32).astype(float)


def _raw(
    model: _Model, words: dict[str, _Word], names: list[str], offsets: list[int], instructions: str
) -> list[list[list[float]]]:
    """As `word_kernel.raw`. Text i has the words `names[offsets[i] : offsets[i + 1]]`."""
    problem = type(model.problem).from_buffer_copy(model.problem)
    ids, pairs = dict(zip(words, range(len(words)), strict=True)), len(offsets) // 2
    arrays: dict[str, array.array[Any]] = {
        "pairs": array.array("q", range(2 * pairs)),
        "offsets": array.array("q", offsets),
        "ids": array.array("i", [ids[name] for name in names]),
        "words": array.array("I", [words[name][1] for name in names]),
        "kinds": array.array("i", [words[name][2] for name in names]),
        "states": array.array("f", b"".join([word[0] for word in words.values()])),
    }
    for name, values in arrays.items():
        setattr(problem, name, values.buffer_info()[0])
    results, records = 2 * pairs * problem.values, len(words) * (problem.width + padded(TRAITS + 2))
    room = aligned(results + records + len(words) * problem.hidden)
    problem.raw = room.ctypes.data
    problem.records = problem.raw + room.itemsize * results
    problem.projected = problem.records + room.itemsize * records
    problem.row_count, problem.pair_count = len(words), pairs
    problem.run(0, instructions)
    problem.run(1, instructions)
    return room[:results].reshape(pairs, 2, -1).tolist()
