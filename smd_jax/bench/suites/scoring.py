"""`PairModel.score` from raw text, beside sentence-transformers and ONNX Runtime."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from smd_jax.api.pair_model import PairModel
from smd_jax.base import TextPairs
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.peers.embedding_cosine import EmbeddingCosine
from smd_jax.bench.workloads import Model, Workloads, part_of
from smd_jax.inference import scoring
from smd_jax.models.encoders.head import unit
from smd_jax.saving import finding
from smd_jax.text.tokens import normalise

_MOST_PAIRS = 1500
_SMALL_CALLS, _IN_A_STREAM = 9, 500
_SMALL_BATCHES = ((1, 1), (32, 1), (8, 8))  # Pairs in a call, and sentences joined in a text.
_CHECKED_TEXTS, _CHECKED_CHARACTERS = 16, 120


def contests(workloads: Workloads) -> Iterator[Contest]:
    texts, name = workloads.test_texts, Path(workloads.dataset.name).name
    part = texts[: workloads.options.max_pairs or _MOST_PAIRS]
    built = workloads.given_models or [
        workloads.fast_model,
        *filter(None, [workloads.accurate_model]),
    ]
    in_both = (Scorer(model, precision) for model in built for precision in ("float32", "int8"))
    models = [model for model in in_both if model.runs_as_asked]
    peers = [*_sentence_transformers(workloads), *_onnx_runtime(workloads)]
    for peer in peers:
        peer.tune(part)
    stand_ins = dict.fromkeys(model.remark for model in built if model.remark)

    def work(title: str, pairs: int, remark: str) -> Work:
        remark = "; ".join([remark, *stand_ins])
        return Work(op="score", title=f"scoring {title}", pairs=pairs, remark=remark)

    contenders = _on_a_file(workloads, models, peers, part)
    remark = part_of(name, len(part), len(texts))
    yield Contest(work(f"{len(part):,} pairs of {name}", len(part), remark), contenders, calls=3)

    static = [model.on_a_new_file(texts) for model in models if not model.costly]
    if static and len(part) < len(texts):
        whole = work(f"all {len(texts):,} pairs of {name}", len(texts), "static vectors only")
        yield Contest(whole, static, calls=3)

    for pairs, joined in _SMALL_BATCHES:
        batches = _batches(workloads.all_texts, pairs, joined)
        contenders = [model.contender(_in_turn(model.reload().score, batches)) for model in models]
        contenders += [
            Contender(peer.name, _in_turn(peer.score, batches), precision=peer.precision)
            for peer in peers
        ]
        title = "one pair" if pairs == 1 else f"{pairs} pairs"
        title += f" of {joined} sentences a text" if joined > 1 else ""
        remark = f"each call takes the next pairs of {name}"
        yield Contest(work(title, pairs, remark), contenders, calls=_SMALL_CALLS)

    stream = part[:_IN_A_STREAM]
    contenders = [model.on_a_new_file(stream, size=1) for model in models]
    contenders += [
        Contender(x.name, functools.partial(_in_calls, x.score, stream, 1), precision=x.precision)
        for x in peers
    ]
    title = f"{len(stream):,} pairs, one at a time"
    yield Contest(work(title, len(stream), "no pause between the calls"), contenders, calls=3)


class Scorer:
    """A saved model that can be loaded anew, which drops whatever it remembers of earlier texts."""

    def __init__(self, model: Model, precision: str) -> None:
        self.name, self._folder = model.name + ", int8" * (precision == "int8"), model.folder
        self._precision, self._model = precision, PairModel.load(self._folder)
        self._network = finding.find(self._folder).network.at_precision(precision)
        settings, encoder = self._model.settings, self._network.encoder
        self.costly, self.runs_as_asked = encoder.costly, encoder.int8 == (precision == "int8")
        tuned = settings.tuned_layers or settings.tune_vectors or encoder.head
        self.encoder = None if tuned else settings.encoder
        self.form = "native" if scoring.kernel_instructions(self._network) else "xla"

    def reload(self) -> PairModel:
        self._model = PairModel.load(self._folder, precision=self._precision)
        self._model.score([("a", "b")])  # Whatever loading leaves for the first call.
        return self._model

    def contender(self, run: Callable[[], None], **more: Any) -> Contender:
        """A model with no encoder is set against the quickest peer of any precision."""
        precision = self._precision if self.costly else None
        return Contender(self.name, run, self.form, "ours", precision=precision, **more)

    def on_a_new_file(
        self, pairs: TextPairs, checked: Sequence[str] = (), size: int = 0
    ) -> Contender:
        def run() -> None:
            _in_calls(self._model.score, pairs, size or len(pairs))

        def check() -> list[np.ndarray]:
            run()
            return [self._mean_states(checked)] if checked else []

        return self.contender(run, check=check, reset=self.reload)

    def _mean_states(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        """Of the states that scoring gets."""
        return unit(self._network.embedder()(texts))


def _sentence_transformers(workloads: Workloads) -> list[EmbeddingCosine]:
    device = workloads.torch_device
    if not (device and workloads.has_module("sentence_transformers", "sentence-transformers")):
        return []
    try:
        from smd_jax.bench.peers.sentence_cosine import SentenceCosine

        return [SentenceCosine(workloads.encoder, device)] if workloads.encoder else []
    except (ImportError, OSError, TypeError, ValueError) as error:
        _cannot_load("sentence-transformers", workloads, error)
        return []


def _onnx_runtime(workloads: Workloads) -> Sequence[EmbeddingCosine]:
    if not (workloads.options.peers and jax.default_backend() == "cpu"):
        return []
    if workloads.options.avx2:
        workloads.note("ONNX Runtime is left out, because it cannot be held to AVX2.")
        return []
    needed = {"onnxruntime": "ONNX Runtime", "onnx": "onnx"}
    if not (all(itertools.starmap(workloads.has_module, needed.items())) and workloads.encoder):
        return []
    try:
        from smd_jax.bench.peers import onnx_cosine

        return onnx_cosine.in_each_precision(workloads.encoder, workloads.scratch)
    except (ImportError, ValueError) as error:
        _cannot_load("ONNX Runtime", workloads, error)
        return []


def _cannot_load(peer: str, workloads: Workloads, error: Exception) -> None:
    cause = str(error).partition("\n")[0]
    workloads.note(f"{peer} cannot load {workloads.encoder_name}: {cause}")


def _on_a_file(
    workloads: Workloads,
    models: Sequence[Scorer],
    peers: Sequence[EmbeddingCosine],
    pairs: TextPairs,
) -> list[Contender]:
    """The scores differ by design. A model on the peers' encoder must give their mean states."""
    texts = [normalise(left)[:_CHECKED_CHARACTERS] for left, _ in pairs[:_CHECKED_TEXTS]]
    texts = [text for text in texts if text and peers]
    names = (workloads.encoder_name, str(workloads.encoder)) if peers else ()

    def contender(peer: EmbeddingCosine) -> Contender:
        return Contender(
            peer.name,
            lambda: peer.score(pairs),
            f"{Path(workloads.encoder_name).name}, batches of {peer.batch_size} {peer.unit}",
            check=lambda: [peer.embed(texts)] if texts and peer.takes_the_mean else [],
            precision=peer.precision,
        )

    ours = [model.on_a_new_file(pairs, texts * (model.encoder in names)) for model in models]
    return [*ours, *map(contender, peers)]


def _batches(texts: TextPairs, pairs: int, joined: int) -> list[TextPairs]:
    source = itertools.cycle(texts)

    def pair() -> tuple[str, str]:
        left, right = zip(*itertools.islice(source, joined), strict=True)
        return " ".join(left), " ".join(right)

    return [[pair() for _ in range(pairs)] for _ in range(_SMALL_CALLS + 1)]


def _in_calls(score: Callable[[TextPairs], Any], pairs: TextPairs, size: int) -> None:
    for start in range(0, len(pairs), size):
        score(pairs[start : start + size])


def _in_turn(score: Callable[[TextPairs], Any], batches: Sequence[TextPairs]) -> Callable[[], None]:
    upcoming = itertools.cycle(batches)

    def run() -> None:
        score(next(upcoming))

    return run
