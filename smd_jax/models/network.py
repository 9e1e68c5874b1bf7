"""A module with its family, its encoder and its parameters."""

import dataclasses
import functools
from typing import Any, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float

from smd_jax.base import InputError, TextPairs, forks, option
from smd_jax.batching.encoded import Batch, EncodedPairs, padded_length
from smd_jax.models import compiling, cross, flow, paper, sentence, siamese, word_flow
from smd_jax.models.encoders import loading
from smd_jax.models.encoders.encoder import PARTS, Embed, Encoder, Params
from smd_jax.models.encoders.reads_tokens import lower_states
from smd_jax.models.encoders.static import builtin_embedder
from smd_jax.models.family import Family
from smd_jax.models.policy import Policy
from smd_jax.models.settings import Settings
from smd_jax.models.user_module import USER_MODULE, UserModule
from smd_jax.text.encoding import Reading, TextReader
from smd_jax.text.multilingual import Multilingual
from smd_jax.text.vocabulary import Vocabulary

# By the setting `relation`.
FAMILIES = {
    "flow": flow.FLOW,
    "pretrained": word_flow.WORD_FLOW,
    "paper": paper.PAPER,
    "energy": paper.ENERGY,
    "siamese": siamese.SIAMESE,
    "cross": cross.CROSS,
    "sentence": sentence.SENTENCE,
    "module": USER_MODULE,
}


@dataclasses.dataclass(frozen=True)
class Network:
    family: Family
    encoder: Encoder
    module: nn.Module
    params: Params
    reader: TextReader

    @classmethod
    def assemble(
        cls,
        settings: Settings,
        outputs: int,
        encoder: Encoder,
        params: Params,
        module: nn.Module | None = None,
        reading: Reading | None = None,
    ) -> Self:
        """`params` holds at least the encoder's. `module` is the user's own, if there is one."""
        family, (tokens, size) = FAMILIES[settings.relation], params["embedding"]["table"].shape
        if module is not None and family is not USER_MODULE:
            raise InputError("This model was not trained with a `module`. Leave that out.")
        given: dict[str, Any] = {"tokens": tokens, "vector_size": size, "outputs": outputs}
        given |= {} if module is None else {"module": module}
        symmetric = bool(settings.symmetric or family.symmetric)
        built = family.build(settings, encoder, symmetric=symmetric, **given)
        forks.check()
        params = jax.tree.map(jnp.asarray, params)
        reading = dataclasses.replace(reading or Reading(), joined=family.joins_texts)
        reader = dataclasses.replace(encoder.reader(settings.max_tokens), reading=reading)
        return cls(family, encoder, built, params, reader)

    @classmethod
    def pretrained(
        cls,
        settings: Settings,
        outputs: int,
        module: nn.Module | None = None,
        english: bool = False,
    ) -> Self:
        """A network that has only the parameters that come trained. See `with_missing_params`.

        With `english`, the English model stands in for the default one.
        """
        forks.check()
        encoder, params = loading.pretrained(
            settings, FAMILIES[settings.relation].joins_texts, english
        )
        return cls.assemble(settings, outputs, encoder, params, module)

    @classmethod
    def untrained(cls, vectors: Any = "builtin", encoder: Any = None) -> Self:
        """The network whose one term is the untrained score."""
        network = cls.pretrained(Settings(vectors=vectors, encoder=encoder, symmetric=True), 1)
        return dataclasses.replace(network, family=flow.MOVER)

    def at_precision(self, precision: str) -> Self:
        """The same network, set to score in "float32" or "int8"."""
        if precision not in ("float32", "int8"):
            raise InputError(f"{option('precision')} must be float32 or int8, not {precision!r}.")
        if precision == "float32":
            return self
        return dataclasses.replace(self, encoder=self.encoder.in_int8())

    def in_one_order(self) -> Self:
        """The same network, but if it would read both orders of a pair, it reads the given one."""
        if not self.family.joins_texts:
            return self
        return dataclasses.replace(self, module=self.module.clone(symmetric=False))

    def with_topic(self) -> Self:
        """A network from `smd pretrain`, with the topic of a pair as its second term."""
        return dataclasses.replace(self, module=self.module.clone(topic=True))

    def with_reading(self, **changes: Any) -> Self:
        """The same network, with these fields of its `Reading` changed."""
        reading = dataclasses.replace(self.reader.reading, **changes)
        return dataclasses.replace(self, reader=dataclasses.replace(self.reader, reading=reading))

    def embedder(self) -> Embed:
        """A function that gives each text one vector, by which to search for its neighbours."""
        if self.family.joins_texts:  # Its states say little of a text that stands alone.
            return builtin_embedder(self.reader)
        return self.encoder.embedder(self.module, self.params, self.reader)

    def with_params(self, params: Params) -> Self:
        """Replaces the given leaves."""
        flat = flatten_dict(self.params) | flatten_dict(jax.tree.map(jnp.asarray, params))
        return dataclasses.replace(self, params=unflatten_dict(flat))

    def with_table(self, table: Float[np.ndarray, "tokens size"]) -> Self:
        """Replaces the table of token vectors by one of any length."""
        resized = dataclasses.replace(self, module=self.module.clone(tokens=len(table)))
        return resized.with_params({"embedding": {"table": table}})

    def with_missing_params(self, seed: int) -> Self:
        """Draws the parameters that it lacks."""
        return self.with_params(_draw(self.module, frozenset(flatten_dict(self.params)), seed))

    def fits_module(self) -> bool:
        """Whether the parameters are the ones, and of the shapes, that the module needs."""
        needed = jax.eval_shape(lambda: _init(self.module, 0))
        return jax.tree.map(np.shape, needed) == jax.tree.map(np.shape, self.params)

    def encode(self, pairs: TextPairs) -> EncodedPairs:
        forks.check()
        return self.family.encode(pairs, self.reader, self.encoder, self.params)

    @property
    def english(self) -> bool:
        """Whether it is an English model from `smd pretrain`, or was trained on from one."""
        return type(self.reader.tokenizer) is Vocabulary

    @property
    def multilingual(self) -> bool:
        """Likewise, of one to which `smd pretrain` added other languages."""
        return isinstance(self.reader.tokenizer, Multilingual)

    @property
    def policy(self) -> Policy:
        """How `dedupe` and `match` treat it."""
        words, costly = self.reader.tokenizer, self.encoder.costly
        return dataclasses.replace(
            self.family.policy,
            vocabulary=words if isinstance(words, Vocabulary) else None,
            other_languages=(costly or self.multilingual, costly),
        )

    @property
    def user_module(self) -> nn.Module | None:
        return self.module.held.module if isinstance(self.module, UserModule) else None

    @property
    def identity(self) -> list[Any]:
        """Arrays and strings that differ if a run would start from another encoder or module."""
        shapes = repr(jax.tree.map(np.shape, self.public_params)) if self.user_module else None
        return [*map(self.params.get, PARTS), shapes]

    # What `PairModel` shows. A user's module comes back as it was given, without our encoder.

    @property
    def public_params(self) -> Params:
        own = self.params.get("module", {}) if self.user_module else self.params
        return jax.tree.map(lambda x: x, own)  # New dictionaries, which the caller may change.

    def public_batch(self, pairs: TextPairs) -> Batch:
        encoded = self.encode(pairs)
        length = int(padded_length(encoded.lengths.max(initial=0), costly=self.encoder.costly))
        batch = encoded.batch(np.arange(len(encoded)), len(encoded), length)
        if self.user_module:
            states = compiling.run(lower_states, self.module, self.params, batch)
            batch = batch._replace(states=states)
        return jax.tree.map(jnp.asarray, batch)

    def public_terms(self, params: Params, batch: Batch) -> Float[Array, "pairs terms outputs"]:
        params = {**self.params, "module": params} if self.user_module else params
        with compiling.scoring_precision():
            return self.family.terms(self.module, params, batch)


def same_kind(first: Settings, second: Settings) -> bool:
    """Whether the way that one of them trains suits a model of the other."""
    builders = {FAMILIES[settings.relation].build for settings in (first, second)}
    alike = len(builders) == 1 or USER_MODULE.build in builders
    return alike and bool(first.encoder) == bool(second.encoder)


def _init(module: nn.Module, seed: Any) -> Params:
    ids = jnp.zeros((1, 2, 4), jnp.int32)
    variables = dict(module.init(jax.random.key(seed), Batch(ids, ids == 0, ids, ids)))
    params = dict(variables.pop("params"))
    if variables:
        raise InputError(f"`module` has {min(variables)!r}, but only 'params' can be trained.")
    for path, leaf in flatten_dict(params).items():
        if not hasattr(leaf, "dtype") or "/" in "".join(path):
            raise InputError(f"The parameter {path[1:]} must be one array, named without a slash.")
    return params


# Under jit, the parameters that are not returned are never computed.
@functools.partial(compiling.jit, static_argnums=(0, 1))
def _draw(module: nn.Module, present: frozenset[tuple[str, ...]], seed: int) -> Params:
    drawn = flatten_dict(_init(module, seed))
    return unflatten_dict({path: x for path, x in drawn.items() if path not in present})
