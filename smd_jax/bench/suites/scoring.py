"""`PairModel.score` from raw text, beside sentence-transformers."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Float

from smd_jax import model_folder, ops
from smd_jax.bench.comparison import Comparison, Contender, Work
from smd_jax.bench.materials import Materials, Model, Texts, part_of
from smd_jax.models import scoring
from smd_jax.pair_model import PairModel
from smd_jax.text.tokens import normalise

if TYPE_CHECKING:
    from smd_jax.bench.peers.sentence_cosine import SentenceCosine

_MOST_PAIRS = 1500
_SMALL_CALLS = 9
_SMALL_BATCHES = ((1, 1), (32, 1), (8, 8))  # Pairs in a call, and sentences joined in a text.
_CHECKED_TEXTS, _CHECKED_CHARACTERS = 16, 120


def comparisons(materials: Materials) -> Iterator[Comparison]:
    texts, name = materials.test_texts, Path(materials.dataset.name).name
    part = texts[: materials.options.max_pairs or _MOST_PAIRS]
    built = materials.given_models or [
        materials.fast_model,
        *filter(None, [materials.accurate_model]),
    ]
    models = [_Scorer(model) for model in built]
    peer = _peer(materials, part)
    stand_ins = dict.fromkeys(model.remark for model in built if model.remark)

    def work(title: str, pairs: int, remark: str) -> Work:
        remark = "; ".join([remark, *stand_ins])
        return Work(op="score", title=f"scoring {title}", pairs=pairs, remark=remark)

    if peer:
        contenders = _with_peer(peer, materials.encoder_name, models, part)
    else:
        contenders = [model.on_a_new_file(part) for model in models]
    remark = part_of(name, len(part), len(texts))
    yield Comparison(work(f"{len(part):,} pairs of {name}", len(part), remark), contenders, calls=3)

    static = [model.on_a_new_file(texts) for model in models if not model.encoder]
    if static and len(part) < len(texts):
        whole = work(f"all {len(texts):,} pairs of {name}", len(texts), "static vectors only")
        yield Comparison(whole, static, calls=3)

    for pairs, joined in _SMALL_BATCHES:
        batches = _batches(materials.all_texts, pairs, joined)
        contenders = [
            Contender(model.name, _in_turn(model.reload().score, batches), model.form, "ours")
            for model in models
        ]
        if peer:
            contenders.append(Contender("sentence-transformers", _in_turn(peer.score, batches)))
        title = "one pair" if pairs == 1 else f"{pairs} pairs"
        title += f" of {joined} sentences a text" if joined > 1 else ""
        remark = f"each call takes the next pairs of {name}"
        yield Comparison(work(title, pairs, remark), contenders, calls=_SMALL_CALLS)


class _Scorer:
    """A saved model that can be loaded anew, which drops whatever it remembers of earlier texts."""

    def __init__(self, model: Model) -> None:
        self.name, self._folder = model.name, model.folder
        self._model = PairModel.load(self._folder)
        settings = self._model.settings
        self.encoder, self.tuned = settings.encoder, settings.tuned_layers or settings.tune_vectors
        one_cpu = jax.default_backend() == "cpu" and jax.local_device_count() == 1
        self.form = "native" if one_cpu and ops.native_kernel() else "xla"

    def reload(self) -> PairModel:
        self._model = PairModel.load(self._folder)
        self._model.score([("a", "b")])  # Whatever loading leaves for the first call.
        return self._model

    def on_a_new_file(self, pairs: Texts, checked: Sequence[str] = ()) -> Contender:
        def run() -> None:
            self._model.score(pairs)

        def check() -> list[np.ndarray]:
            run()
            return [self._mean_states(checked)] if checked else []

        return Contender(self.name, run, self.form, "ours", check=check, reset=self.reload)

    def _mean_states(self, texts: Sequence[str]) -> Float[np.ndarray, "texts width"]:
        network = model_folder.load(self._folder).network
        pairs = network.encode([(text, text) for text in texts])
        module: Any = network.module
        states = scoring._states(module, network.params, pairs)  # As scoring itself gets them.
        sums = np.add.reduceat(states, pairs.texts.tokens.offsets[:-1])[pairs.pairs[:, 0]]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def _peer(materials: Materials, pairs: Texts) -> "SentenceCosine | None":
    device = materials.torch_device
    if not (device and materials.has_module("sentence_transformers", "sentence-transformers")):
        return None
    if not materials.encoder:
        return None
    try:
        from smd_jax.bench.peers.sentence_cosine import SentenceCosine

        peer = SentenceCosine(materials.encoder, device)
    except (ImportError, OSError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        materials.note(f"sentence-transformers cannot load {materials.encoder_name}: {cause}")
        return None
    peer.tune(pairs)
    return peer


def _with_peer(
    peer: "SentenceCosine", encoder: str, models: Sequence[_Scorer], pairs: Texts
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


def _batches(texts: Texts, pairs: int, joined: int) -> list[Texts]:
    source = itertools.cycle(texts)

    def pair() -> tuple[str, str]:
        left, right = zip(*itertools.islice(source, joined), strict=True)
        return " ".join(left), " ".join(right)

    return [[pair() for _ in range(pairs)] for _ in range(_SMALL_CALLS + 1)]


def _in_turn(score: Callable[[Texts], Any], batches: Sequence[Texts]) -> Callable[[], None]:
    upcoming = itertools.cycle(batches)

    def run() -> None:
        score(next(upcoming))

    return run
