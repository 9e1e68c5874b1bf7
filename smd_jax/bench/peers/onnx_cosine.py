"""The cosine of two texts' mean token states, with the encoder in ONNX Runtime on a CPU."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers
from jaxtyping import Float, Int

from smd_jax.bench import machine
from smd_jax.bench.peers import onnx_graph
from smd_jax.bench.peers.embedding_cosine import EmbeddingCosine
from smd_jax.models.encoders.head import unit
from smd_jax.models.encoders.hugging_face import load_encoder

_TOKENS_IN_A_BATCH = (128, 256, 512, 1024, 2048)
_TRIAL_TEXTS = 256


def in_each_precision(folder: Path, scratch: Path) -> list["OnnxCosine"]:
    """The encoder in `folder`, in float32 and in int8."""
    _, shape, params, _ = load_encoder(str(folder))
    if shape.distances:
        raise ValueError("its fused attention has no bias for MPNet's distances")
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(shape.positions)
    files = {precision: scratch / f"{precision}.onnx" for precision in ("float32", "int8")}
    onnx_graph.write(shape, params, files["float32"])
    onnx_graph.quantise(files["float32"], files["int8"])
    return [OnnxCosine(file, tokenizer, precision) for precision, file in files.items()]


class OnnxCosine(EmbeddingCosine):
    """Texts are sorted by their tokens, so that a batch holds next to no padding."""

    unit = "tokens"

    def __init__(self, file: Path, tokenizer: tokenizers.Tokenizer, precision: str) -> None:
        super().__init__(_TOKENS_IN_A_BATCH, _TRIAL_TEXTS)
        self.name, self.precision = f"ONNX Runtime, {precision}", precision
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = machine.cores()  # It would not count hyperthreads.
        self._session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
        self._tokenizer = tokenizer

    def embed_in_batches(self, texts: Sequence[str], size: int) -> Float[np.ndarray, "texts width"]:
        tokens = [found.ids for found in self._tokenizer.encode_batch_fast(list(texts))]
        lengths, sums = np.array([len(ids) for ids in tokens]), []
        order = np.argsort(-lengths, kind="stable")
        for rows in _batches(order, lengths, size):
            mask = np.arange(lengths[rows[0]]) < lengths[rows, None]
            ids = np.zeros(mask.shape, np.int32)
            ids[mask] = np.concatenate([tokens[row] for row in rows])
            given = {"input_ids": ids, "attention_mask": mask.astype(np.int32)}
            [states] = self._session.run(None, given)
            sums.append(np.einsum("ntw,nt->nw", states, mask.astype(np.float32)))
        return unit(np.concatenate(sums))[np.argsort(order)]


def _batches(
    order: Int[np.ndarray, " texts"], lengths: Int[np.ndarray, " texts"], tokens: int
) -> Iterator[Int[np.ndarray, " rows"]]:
    """`order` runs from the longest text to the shortest."""
    while len(order):
        count = max(tokens // max(lengths[order[0]], 1), 1)
        yield order[:count]
        order = order[count:]
