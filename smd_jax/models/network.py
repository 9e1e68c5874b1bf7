"""A module with its parameters and its tokeniser, built from settings and run over pairs."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from smd_jax.data.batching import Batch, EncodedPairs, Rows, scoring_batches
from smd_jax.models import compiling
from smd_jax.models.bert import BertShape
from smd_jax.models.flow import FlowModel
from smd_jax.models.paper import SupervisedMoversDistance
from smd_jax.models.pretrained import load_encoder
from smd_jax.settings import Settings
from smd_jax.text import load_vectors
from smd_jax.text.encoding import TextReader
from smd_jax.text.vectors import Tokenizer

Module = SupervisedMoversDistance | FlowModel
Params = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Network:
    module: Module
    params: Params
    reader: TextReader

    @classmethod
    def assemble(
        cls,
        settings: Settings,
        outputs: int,
        tokenizer: Tokenizer,
        bert: BertShape | None,
        params: Params,
    ) -> Self:
        """`params` holds at least the pretrained parts; see `with_missing_params`."""
        tokens, vector_size = params["embedding"]["table"].shape
        common: dict[str, Any] = {
            "tokens": tokens,
            "vector_size": vector_size,
            "outputs": outputs,
            "layers": settings.layers,
            "hidden_size": settings.hidden_size,
            "relation_size": settings.relation_size,
            "symmetric": bool(settings.symmetric),
            "dropout": settings.dropout,
        }
        module: Module
        if settings.relation == "flow":
            module = FlowModel(
                **common, members=settings.members, bert=bert, tuned_layers=settings.tuned_layers
            )
        else:
            module = SupervisedMoversDistance(
                **common, bidirectional=settings.bidirectional, energy=settings.relation == "energy"
            )
        max_tokens = min(settings.max_tokens, bert.positions) if bert else settings.max_tokens
        reader = TextReader(tokenizer, max_tokens, contextual=bert is not None)
        return cls(module, jax.tree.map(jnp.asarray, params), reader)

    @classmethod
    def pretrained(cls, settings: Settings, outputs: int) -> Self:
        """A network that has only the parameters of its vectors or its encoder."""
        if settings.encoder:
            return cls.assemble(settings, outputs, *load_encoder(settings.encoder))
        vectors = load_vectors(settings.vectors)
        params = {"embedding": {"table": vectors.full_table()}}
        return cls.assemble(settings, outputs, vectors.tokenizer, None, params)

    @property
    def bert(self) -> BertShape | None:
        return getattr(self.module, "bert", None)

    def with_params(self, params: Params) -> Self:
        """Replaces the given top-level parts."""
        return dataclasses.replace(
            self, params={**self.params, **jax.tree.map(jnp.asarray, params)}
        )

    def with_weights(self, weights: Params) -> Self:
        """Replaces the given leaves."""
        flat = flatten_dict(self.params) | flatten_dict(jax.tree.map(jnp.asarray, weights))
        return dataclasses.replace(self, params=unflatten_dict(flat))

    def with_missing_params(self, seed: int) -> Self:
        """Draws the parameters that it lacks."""

        @compiling.jit  # Which drops the work of drawing the others.
        def missing(key: Array) -> Params:
            return jax.tree_util.tree_map_with_path(
                lambda path, drawn: drawn if _find(self.params, path) is None else None,
                self._init(key),
            )

        params = jax.tree_util.tree_map_with_path(
            lambda path, drawn: _find(self.params, path) if drawn is None else drawn,
            missing(jax.random.key(seed)),
            is_leaf=lambda drawn: drawn is None,
        )
        return dataclasses.replace(self, params=params)

    def fits_module(self) -> bool:
        """Whether the parameters are the ones, and of the shapes, that the module needs."""
        needed = jax.eval_shape(lambda: self._init(jax.random.key(0)))
        return jax.tree.map(np.shape, needed) == jax.tree.map(np.shape, self.params)

    def encode(self, pairs: Sequence[tuple[str, str]]) -> EncodedPairs:
        """On static vectors the flow model compares whole words, which match better than pieces."""
        encoded = EncodedPairs.of(pairs, self.reader)
        if isinstance(self.module, FlowModel) and not self.bert:
            return encoded.whole_words(np.asarray(self.params["embedding"]["table"]))
        return encoded

    def terms(
        self, pairs: EncodedPairs, advance: Callable[[float], None] | None = None
    ) -> Float[np.ndarray, "pairs terms outputs"]:
        """Terms that add up to the outputs, and that calibration may weigh apart."""
        module = self.module
        if isinstance(module, FlowModel):
            return self._collect("terms", pairs, module.symmetric, (2, module.outputs), advance)
        symmetric = module.symmetric or module.energy
        return self._collect("__call__", pairs, symmetric, (module.outputs,), advance)[:, None]

    def sparing_equal_texts(
        self, terms: Float[np.ndarray, "pairs terms outputs"], pairs: EncodedPairs
    ) -> Float[np.ndarray, "pairs terms outputs"]:
        """Drops any correction that makes a text less like itself, in a symmetric task.

        Training sets seldom hold equal texts, and their nearest pairs are often hard negatives.
        """
        if not (isinstance(self.module, FlowModel) and self.module.symmetric) or terms.shape[2] > 2:
            return terms
        alike = np.asarray(self.params["start"]["kernel"])[0]
        alike = alike - alike.mean() if len(alike) == 2 else alike
        terms = terms.copy()
        terms[(pairs.pairs[:, 0] == pairs.pairs[:, 1]) & (terms[:, 1] @ alike < 0), 1] = 0
        return terms

    def similarities(
        self, pairs: EncodedPairs, advance: Callable[[float], None] | None = None
    ) -> Float[np.ndarray, " pairs"]:
        """The flow model's untrained score."""
        return self._collect("similarity", pairs, True, (), advance)

    def run(self, method: str, pairs: EncodedPairs) -> Iterator[tuple[Rows, np.ndarray]]:
        """Yields a method's results, a batch at a time, preparing each while the last one runs."""
        costly = self.bert is not None
        running = None
        for rows, batch in scoring_batches(pairs, costly=costly):
            started = rows, _apply(self.params, batch, self.module, method)
            if running:
                yield running[0], np.asarray(running[1])[: len(running[0])]
            running = started
        if running:
            yield running[0], np.asarray(running[1])[: len(running[0])]

    def _collect(
        self,
        method: str,
        pairs: EncodedPairs,
        symmetric: bool,
        shape: tuple[int, ...],
        advance: Callable[[float], None] | None,
    ) -> np.ndarray:
        # One fixed order of the two texts makes a symmetric model symmetric to the last bit.
        ordered = np.sort(pairs.pairs, axis=1) if symmetric else pairs.pairs
        distinct, places = np.unique(ordered, axis=0, return_inverse=True)
        results = np.zeros((len(distinct), *shape))
        for rows, values in self.run(method, pairs.with_pairs(distinct)):
            results[rows] = values
            if advance:
                advance(len(rows) * len(pairs) / len(distinct))
        return results[places.reshape(-1)]

    def _init(self, key: Array) -> Params:
        ids = jnp.zeros((1, 2, 4), jnp.int32)
        return dict(self.module.init(key, Batch(ids, ids == 0, ids, ids))["params"])


@functools.partial(compiling.jit, static_argnames=("module", "method"))
def _apply(params: Params, batch: Batch, module: Module, method: str) -> Any:
    # An accelerator's default rounding would let a score depend on its batch.
    with jax.default_matmul_precision("highest"):
        return module.apply({"params": params}, batch, method=method)


def _find(params: Any, path: tuple[Any, ...]) -> Any:
    for step in path:
        params = None if params is None else params.get(step.key)
    return params
