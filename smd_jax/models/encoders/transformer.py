"""A BERT-family transformer as an encoder: a token's state depends on its whole text."""

import dataclasses
import logging
import os
import weakref
from collections.abc import Sequence
from typing import Any, Self

import flax.linen as nn
import jax
import numpy as np

from smd_jax.base import option
from smd_jax.batching.encoded import EncodedPairs
from smd_jax.batching.joining import SECOND_PART
from smd_jax.batching.packing import packed_batches
from smd_jax.models import compiling
from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.bert_kernel import FLOATS, PackedBert, byte_arithmetic
from smd_jax.models.encoders.encoder import PARTS, Embed, Origin, Params
from smd_jax.models.encoders.head import Head
from smd_jax.models.settings import PRESETS, Settings
from smd_jax.storage import hub
from smd_jax.text.encoding import TextReader
from smd_jax.text.tokens import Tokens
from smd_jax.text.vectors import Tokenizer

_log = logging.getLogger(__name__)

_FLOPS_OF_A_CORE = 6e10
_PACKED_TOKENS = 1024
# For each encoder, the parameters that it last ran on the kernel, and their layout for it.
_packed_weights = weakref.WeakKeyDictionary["Transformer", tuple[list[Any], PackedBert]]()


@dataclasses.dataclass(eq=False)
class Transformer:
    """An `Encoder`. Its methods take a module that is a `ReadsTokens`."""

    tokenizer: Tokenizer
    shape: BertShape
    head: Head | None = None
    int8: bool = False

    # Tokenising takes no time beside the rest, and many pairs at once share more of their texts.
    costly, pairs_at_once = True, 65_536
    slow_parts: tuple[str, ...] = PARTS
    builtin = False

    @property
    def texts_at_once(self) -> int:
        return 256 * compiling.batch_scale()

    def reader(self, max_tokens: int) -> TextReader:
        return TextReader(self.tokenizer, min(max_tokens, self.shape.positions), contextual=True)

    def words(self, params: Params, pairs: EncodedPairs) -> EncodedPairs:
        return pairs

    def seconds(self, tokens: float) -> float:
        return tokens * self.shape.layers * 24 * self.shape.width**2 / _FLOPS_OF_A_CORE

    def in_int8(self) -> Self:
        if (instructions := compiling.kernel_instructions()) and byte_arithmetic(instructions):
            return dataclasses.replace(self, int8=True)
        _log.warning(
            "%s needs the CPU kernel, on one x86-64 device with AVX2. Scoring in float32.",
            option("precision", "int8"),
        )
        return self

    def with_states(
        self, module: nn.Module, params: Params, pairs: EncodedPairs, *, lower: bool = False
    ) -> EncodedPairs:
        if pairs.states is not None and not module.tuned_layers:
            return pairs
        instructions = compiling.kernel_instructions(self.seconds(len(pairs.texts.tokens.ids)))
        if instructions is None:
            return dataclasses.replace(pairs, states=self._on_xla(module, params, pairs, lower))
        kernel = self._kernel(params, instructions)
        tokens, every = pairs.texts.tokens, self.shape.layers
        frozen = max(every - module.tuned_layers, 0)
        if pairs.states is None:
            table = np.asarray(params["embedding"]["table"])
            second = pairs.texts.kinds & SECOND_PART
            states = kernel.states(table, tokens, range(frozen if lower else every), second)
        else:
            rows = Tokens(np.arange(len(tokens.ids)), tokens.offsets)
            states = kernel.states(pairs.states, rows, range(frozen, every), embedded=True)
        return dataclasses.replace(pairs, states=states)

    def first_states(self, params: Params, pairs: EncodedPairs, instructions: str) -> np.ndarray:
        """The final state of each text's first token, on the CPU kernel."""
        table, texts = np.asarray(params["embedding"]["table"]), pairs.texts
        kernel, layers = self._kernel(params, instructions), range(self.shape.layers)
        return kernel.states(
            table, texts.tokens, layers, texts.kinds & SECOND_PART, first_only=True
        )

    def embedder(self, module: nn.Module, params: Params, reader: TextReader) -> Embed:
        def embed(texts: Sequence[str]) -> np.ndarray:
            pairs = EncodedPairs.of([(text, text) for text in texts], reader)
            states: Any = self.with_states(module, params, pairs).states
            if self.head:
                vectors = self.head.pool_packed(states, pairs.texts.tokens)
                return self.head.project(params.get("top", {}), vectors)[pairs.pairs[:, 0]]
            rows = Tokens(np.arange(len(states)), pairs.texts.tokens.offsets)
            return rows.sums(states)[pairs.pairs[:, 0]]

        return embed

    def trains(self, path: tuple[str, ...], settings: Settings) -> bool:
        top = range(max(self.shape.layers - settings.tuned_layers, 0), self.shape.layers)
        tuned = path[1] in {f"layer_{i}" for i in top}
        return settings.tune_vectors if path[0] == "embedding" else tuned

    def origin(self, settings: Settings) -> Origin:
        name = str(settings.encoder)
        usual = name.partition("@")[0] in {preset.encoder for preset in PRESETS.values()}
        # `models/bert` may have been a folder, here or where it was trained, so a name needs proof.
        on_hub = not os.path.exists(name) and bool(usual or hub.cached(name, "config.json"))
        shown = name if on_hub else os.path.basename(name.replace("\\", "/").rstrip("/"))
        return Origin("encoder", shown, english=usual, on_hub=on_hub)

    def _kernel(self, params: Params, instructions: str) -> PackedBert:
        leaves = jax.tree.leaves(params["encoder"])
        known, kernel = _packed_weights.get(self, ([], None))
        if kernel is None or list(map(id, known)) != list(map(id, leaves)):
            way = (self.int8 and byte_arithmetic(instructions)) or (instructions, FLOATS)
            kernel = PackedBert(self.shape, params["encoder"], *way)
            _packed_weights[self] = leaves, kernel
        return kernel

    def _on_xla(
        self, module: nn.Module, params: Params, pairs: EncodedPairs, lower: bool
    ) -> np.ndarray:
        tokens, own = pairs.texts.tokens, {part: params[part] for part in PARTS}
        states = np.empty((len(tokens.ids), self.shape.width), np.float32)
        inputs = tokens.ids if pairs.states is None else pairs.states
        function = _lower if lower else _whole
        # A small job has one small shape, so that one text is not padded to thousands.
        room = _PACKED_TOKENS * compiling.batch_scale()
        room = room if len(tokens.ids) >= room else _PACKED_TOKENS
        started = (
            (places, segments > 0, compiling.run(function, module, own, inputs[places], segments))
            for places, segments in packed_batches(tokens, room)
        )
        for places, real, values in compiling.one_ahead(started):
            states[places[real]] = np.asarray(values)[real]
        return states


def _whole(module: nn.Module, params: Params, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs, method="packed_states")


def _lower(module: nn.Module, params: Params, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs, lower=True, method="packed_states")
