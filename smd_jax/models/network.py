"""A module with its parameters and its tokeniser, built from settings and run over pairs."""

import contextvars
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Float

from smd_jax.data.batching import Batch, EncodedPairs, Rows
from smd_jax.models import compiling, devices, scoring
from smd_jax.models.bert import BertShape
from smd_jax.models.flow import FlowModel
from smd_jax.models.paper import SupervisedMoversDistance
from smd_jax.models.pretrained import load_encoder
from smd_jax.settings import Settings
from smd_jax.text import load_vectors, troubles
from smd_jax.text.encoding import TextReader
from smd_jax.text.vectors import Tokenizer

Module = SupervisedMoversDistance | FlowModel
Params = dict[str, Any]

_PAIRS_AT_ONCE = 8192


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
        return self.with_weights(_draw(self.module, frozenset(flatten_dict(self.params)), seed))

    def fits_module(self) -> bool:
        """Whether the parameters are the ones, and of the shapes, that the module needs."""
        needed = jax.eval_shape(lambda: _init(self.module, 0))
        return jax.tree.map(np.shape, needed) == jax.tree.map(np.shape, self.params)

    def encode(self, pairs: Sequence[tuple[str, str]]) -> EncodedPairs:
        """On static vectors the flow model compares whole words, which match better than pieces."""
        encoded = EncodedPairs.of(pairs, self.reader)
        if isinstance(self.module, FlowModel) and not self.bert:
            return encoded.whole_words(np.asarray(self.params["embedding"]["table"]))
        return encoded

    def over_texts(
        self, pairs: Sequence[tuple[str, str]], compute: Callable[[EncodedPairs], np.ndarray]
    ) -> np.ndarray:
        """Computes on a part of the pairs at a time, while a thread tokenises the next part."""
        # An encoder's tokenising takes no time beside the rest, and it gains from shared texts.
        size = _PAIRS_AT_ONCE * (8 if self.bert else 1)
        if len(pairs) <= size // 2:
            return compute(self.encode(pairs))
        parts = max(-(-len(pairs) // size), 2)
        ends = [len(pairs) * part // parts for part in range(parts + 1)]
        with troubles.gathered(), ThreadPoolExecutor(1) as thread:
            started = (
                thread.submit(contextvars.copy_context().run, self.encode, pairs[start:end])
                for start, end in itertools.pairwise(ends)
            )
            return np.concatenate([compute(part.result()) for part in scoring.one_ahead(started)])

    def terms(
        self, pairs: EncodedPairs, advance: Callable[[float], None] | None = None
    ) -> Float[np.ndarray, "pairs terms outputs"]:
        """Terms that add up to the outputs, and that calibration may weigh apart."""
        module = self.module
        if isinstance(module, FlowModel):
            terms = self._collect("terms", pairs, module.symmetric, (2, module.outputs), advance)
            return self.sparing_equal_texts(terms, pairs)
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
        return scoring.on_best(self.module, self.params, method, pairs)

    def _collect(
        self,
        method: str,
        pairs: EncodedPairs,
        symmetric: bool,
        shape: tuple[int, ...],
        advance: Callable[[float], None] | None,
    ) -> np.ndarray:
        devices.check_same("their model or their pairs", [self.params, pairs.content])
        return scoring.collect(
            functools.partial(self.run, method), pairs, symmetric, shape, advance
        )


def _init(module: Module, seed: Any) -> Params:
    ids = jnp.zeros((1, 2, 4), jnp.int32)
    return dict(module.init(jax.random.key(seed), Batch(ids, ids == 0, ids, ids))["params"])


@functools.partial(compiling.jit, static_argnums=(0, 1))  # Which drops the work on the others.
def _draw(module: Module, present: frozenset[tuple[str, ...]], seed: int) -> Params:
    drawn = flatten_dict(_init(module, seed))
    return unflatten_dict({path: x for path, x in drawn.items() if path not in present})
