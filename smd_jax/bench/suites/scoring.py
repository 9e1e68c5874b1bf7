"""`PairModel.score` from raw text, beside sentence-transformers."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float

from smd_jax.api.pair_model import PairModel
from smd_jax.base import TextPairs
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.workloads import Model, Workloads, part_of
from smd_jax.inference import scoring
from smd_jax.saving import model_folder
from smd_jax.text.tokens import normalise

if TYPE_CHECKING:
    from smd_jax.bench.peers.sentence_cosine import SentenceCosine

_MOST_PAIRS = 1500
_SMALL_CALLS = 9
_SMALL_BATCHES = ((1, 1), (32, 1), (8, 8))  # Pairs in a call, and sentences joined in a text.
_CHECKED_TEXTS, _CHECKED_CHARACTERS = 16, 120


def contests(workloads: Workloads) -> Iterator[Contest]:
    texts, name = workloads.test_texts, Path(workloads.dataset.name).name
    part = texts[: workloads.options.max_pairs or _MOST_PAIRS]
    built = workloads.given_models or [
        workloads.fast_model,
        *filter(None, [workloads.accurate_model]),
    ]
    models = [_Scorer(model) for model in built]
    peer = _peer(workloads, part)
    stand_ins = dict.fromkeys(model.remark for model in built if model.remark)

    def work(title: str, pairs: int, remark: str) -> Work:
        remark = "; ".join([remark, *stand_ins])
        return Work(op="score", title=f"scoring {title}", pairs=pairs, remark=remark)

    if peer:
        contenders = _with_peer(peer, workloads.encoder_name, models, part)
    else:
        contenders = [model.on_a_new_file(part) for model in models]
    remark = part_of(name, len(part), len(texts))
    yield Contest(work(f"{len(part):,} pairs of {name}", len(part), remark), contenders, calls=3)

    static = [model.on_a_new_file(texts) for model in models if not model.costly]
    if static and len(part) < len(texts):
        whole = work(f"all {len(texts):,} pairs of {name}", len(texts), "static vectors only")
        yield Contest(whole, static, calls=3)

    for pairs, joined in _SMALL_BATCHES:
        batches = _batches(workloads.all_texts, pairs, joined)
        contenders = [
            Contender(model.name, _in_turn(model.reload().score, batches), model.form, "ours")
            for model in models
        ]
        if peer:
            contenders.append(Contender("sentence-transformers", _in_turn(peer.score, batches)))
        title = "one pair" if pairs == 1 else f"{pairs} pairs"
        title += f" of {joined} sentences a text" if joined > 1 else ""
        remark = f"each call takes the next pairs of {name}"
        yield Contest(work(title, pairs, remark), contenders, calls=_SMALL_CALLS)


class _Scorer:
    """A saved model that can be loaded anew, which drops whatever it remembers of earlier texts."""

    def __init__(self, model: Model) -> None:
        self.name, self._folder = model.name, model.folder
        self._model = PairModel.load(self._folder)
        settings, network = self._model.settings, model_folder.load(self._folder).network
        self.encoder, self.tuned = settings.encoder, settings.tuned_layers or settings.tune_vectors
        self.costly = network.encoder.costly
        self.form = "native" if scoring.kernel_instructions(network) else "xla"

    def reload(self) -> PairModel:
        self._model = PairModel.load(self._folder)
        self._model.score([("a", "b")])  # Whatever loading leaves for the first call.
        return self._model

    def on_a_new_file(self, pairs: TextPairs, checked: Sequence[str] = ()) -> Contender:
        def run() -> None:
            self._model.score(pairs)

        def check() -> list[np.ndarray]:
            run()
            return [self._mean_states(checked)] if checked else []

        return Contender(self.name, run, self.form, "ours", check=check, reset=self.reload)

    def _mean_states(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        network = model_folder.load(self._folder).network
        embed = network.encoder.embedder(network.module, network.params, network.reader)
        sums = embed(texts, network.reader.uncut_tokens(texts))  # Of the states that scoring gets.
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _peer(workloads: Workloads, pairs: TextPairs) -> "SentenceCosine | None":
    device = workloads.torch_device
    if not (device and workloads.has_module("sentence_transformers", "sentence-transformers")):
        return None
    if not workloads.encoder:
        return None
    try:
        from smd_jax.bench.peers.sentence_cosine import SentenceCosine

        peer = SentenceCosine(workloads.encoder, device)
    except (ImportError, OSError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        workloads.note(f"sentence-transformers cannot load {workloads.encoder_name}: {cause}")
        return None
    peer.tune(pairs)
    return peer


def _with_peer(
    peer: "SentenceCosine", encoder: str, models: Sequence[_Scorer], pairs: TextPairs
) -> list[Contender]:
    """The scores differ by design. A model on the peer's encoder must give its mean states."""
    texts = [normalise(left)[:_CHECKED_CHARACTERS] for left, _ in pairs[:_CHECKED_TEXTS]]
    texts = [text for text in texts if text and peer.takes_the_mean]
    names = (encoder, str(peer.folder))
    alike = [model.encoder in names and not model.tuned for model in models]
    return [
        *(m.on_a_new_file(pairs, texts * same) for m, same in zip(models, alike, strict=True)),
        Contender(
            "sentence-transformers",
            lambda: peer.score(pairs),
            f"{Path(encoder).name}, batches of {peer.batch_size}",
            check=lambda: [peer.embed(texts)] if texts and any(alike) else [],
        ),
    ]


def _batches(texts: TextPairs, pairs: int, joined: int) -> list[TextPairs]:
    source = itertools.cycle(texts)

    def pair() -> tuple[str, str]:
        left, right = zip(*itertools.islice(source, joined), strict=True)
        return " ".join(left), " ".join(right)

    return [[pair() for _ in range(pairs)] for _ in range(_SMALL_CALLS + 1)]


def _in_turn(score: Callable[[TextPairs], Any], batches: Sequence[TextPairs]) -> Callable[[], None]:
    upcoming = itertools.cycle(batches)

    def run() -> None:
        score(next(upcoming))

    return run
