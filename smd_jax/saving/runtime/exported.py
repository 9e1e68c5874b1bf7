"""Runs an exported scorer."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from smd_jax.base import InputError, TextPairs
from smd_jax.batching.encoded import IDENTICAL, Batch, EncodedPairs, scoring_batches
from smd_jax.conflicts import verdicts
from smd_jax.inference import passage_flow
from smd_jax.storage import folders
from smd_jax.text.encoding import Reading, TextReader
from smd_jax.text.vocabulary import Vocabulary
from smd_jax.text.word_reader import WordReader, load_any_tokenizer

KIND, VERSION = "export", 2
FUNCTION, WEIGHTS = "function.jaxexport", "weights.safetensors"
TERMS, READOUT = "terms.jaxexport", "readout.jaxexport"  # Its two halves, for long texts.
LENGTH_STEP = 8  # The function takes any number of tokens that is a multiple of this.


class ExportedScorer:
    """Gives the scores and labels of the model that was exported to `folder`."""

    def __init__(self, folder: Path) -> None:
        self._manifest = manifest = folders.open_folder(folder, KIND, VERSION)
        tokenizer = load_any_tokenizer(folder)
        kind: Any = WordReader if isinstance(tokenizer, Vocabulary) else TextReader
        reading = Reading(**manifest["reading"])
        self._reader = kind(tokenizer, manifest["max_tokens"], manifest["contextual"], reading)
        weights = folders.read_weights(folder / WEIGHTS)
        self._table = weights["embedding/table"] if manifest["whole_words"] else None
        self._weights = jax.device_put(weights)
        self._functions = {
            name: jax.jit(jax.export.deserialize(bytearray((folder / name).read_bytes())).call)
            for name in (FUNCTION, *(TERMS, READOUT) * bool(reading.passages))
        }

    def score(self, pairs: Iterable[Sequence[str]]) -> Float[np.ndarray, " pairs"]:
        """One score for each pair of texts, in their order."""
        return self._run([_pair(*item) for item in enumerate(pairs)])[0]

    def predict(
        self, pairs: Iterable[Sequence[str]]
    ) -> tuple[Float[np.ndarray, " pairs"], list[Any] | None]:
        """The scores and, unless the task is regression, the labels."""
        texts, classes = [_pair(*item) for item in enumerate(pairs)], self._manifest["classes"]
        scores, chosen = self._run(texts)
        if rule := self._manifest["label_rule"]:
            chosen = verdicts.labels(texts, scores, self.score, **rule)
        return scores, classes and [classes[index] for index in chosen.tolist()]

    def _run(self, pairs: list[tuple[str, str]]) -> tuple[Float[np.ndarray, " pairs"], np.ndarray]:
        """The scores, and each pair's class by its score alone."""
        scores, chosen = passage_flow.of_texts(self._reader, pairs, self._short, self._long).T
        if (manifest := self._manifest)["classes"] is None:
            scores = manifest["low"] + scores * (manifest["high"] - manifest["low"])
        return scores, chosen.astype(int)

    def _short(self, pairs: TextPairs) -> Float[np.ndarray, "pairs 2"]:
        encoded = EncodedPairs.of(pairs, self._reader)
        encoded = encoded if self._table is None else encoded.whole_words(self._table)
        found = np.zeros((len(encoded), 2))
        for rows, results in self._in_batches(FUNCTION, encoded):
            found[rows] = np.transpose(results)[: len(rows)]
        return found

    def _long(self, texts: list[str], pairs: np.ndarray) -> Float[np.ndarray, "pairs 2"]:
        kernel, bias = (np.asarray(self._weights[f"start/{x}"]) for x in ("kernel", "bias"))

        def of_words(encoded: EncodedPairs) -> np.ndarray:
            found = np.zeros((len(encoded), 2, len(bias)))
            for rows, terms in self._in_batches(TERMS, encoded):
                found[rows] = np.asarray(terms)[: len(rows)]
            return found

        assert self._table is not None
        flow = passage_flow.PassageFlow(self._reader, self._table, (kernel, bias), of_words)
        return np.transpose(self._functions[READOUT](flow.terms(texts, pairs).astype("f4")))

    def _in_batches(self, name: str, encoded: EncodedPairs) -> Iterator[tuple[np.ndarray, Any]]:
        if self._manifest["symmetric"]:  # One order makes it symmetric to the last bit.
            encoded = encoded.with_pairs(np.sort(encoded.pairs, axis=1))
        for rows, batch in scoring_batches(encoded):
            yield rows, self._functions[name](self._weights, inputs(batch))


def inputs(batch: Batch) -> dict[str, Any]:
    """What the function takes: a `Batch`'s arrays, and whether each pair's texts are equal."""
    arrays = {name: part for name, part in batch._asdict().items() if part is not None}
    return {"equal": arrays["kinds"][:, 0, 0] & IDENTICAL > 0, **arrays}


def main(folder: Path, words: Sequence[str]) -> None:
    """Scores two texts, or the JSON lists of two texts on standard input, one a line."""
    usage = 'Usage: python scorer.py TEXT TEXT, or lines of ["TEXT", "TEXT"] on standard input.'
    if len(words) not in (0, 2) or (not words and sys.stdin.isatty()):
        sys.exit(usage)
    try:
        pairs = (
            [words] if words else [json.loads(line) for line in sys.stdin.buffer if line.strip()]
        )
    except ValueError as error:
        sys.exit(f"error: a line is not JSON ({error}).\n{usage}")
    try:
        scores, labels = ExportedScorer(folder).predict(pairs)
    except InputError as error:
        sys.exit(f"error: {error}")
    print(json.dumps({"scores": scores.tolist(), "labels": labels}))


def _pair(index: int, item: Any) -> tuple[str, str]:
    match item.tolist() if isinstance(item, np.ndarray) else item:
        case [str(left), str(right)]:
            return left, right
    raise InputError(f"Expected pairs of texts, but item {index} is {item!r:.60}.")
