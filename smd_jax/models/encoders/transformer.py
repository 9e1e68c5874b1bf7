"""A BERT-family transformer as an encoder: a token's state depends on its whole text."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import numpy as np

from smd_jax.batching.encoded import EncodedPairs
from smd_jax.batching.packing import packed_batches
from smd_jax.models import compiling
from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.encoder import PARTS, Embed, Origin, Params
from smd_jax.models.settings import PRESETS, Settings
from smd_jax.storage import hub
from smd_jax.text.encoding import TextReader
from smd_jax.text.tokens import Tokens
from smd_jax.text.vectors import Tokenizer

_PACKED_TOKENS = 1024


@dataclasses.dataclass
class Transformer:
    """An `Encoder`. Its methods take a module that is a `ReadsTokens`."""

    tokenizer: Tokenizer
    shape: BertShape

    # Tokenising takes no time beside the rest, and many pairs at once share more of their texts.
    costly, pairs_at_once, texts_at_once = True, 65_536, 256
    slow_parts: tuple[str, ...] = PARTS

    def reader(self, max_tokens: int) -> TextReader:
        return TextReader(self.tokenizer, min(max_tokens, self.shape.positions), contextual=True)

    def words(self, params: Params, pairs: EncodedPairs) -> EncodedPairs:
        return pairs

    def with_states(self, module: nn.Module, params: Params, pairs: EncodedPairs) -> EncodedPairs:
        if pairs.states is not None and not module.tuned_layers:
            return pairs
        tokens, own = pairs.texts.tokens, {part: params[part] for part in PARTS}
        states = np.empty((len(tokens.ids), self.shape.width), np.float32)
        inputs = tokens.ids if pairs.states is None else pairs.states
        started = (
            (places, segments > 0, compiling.run(_packed, module, own, inputs[places], segments))
            for places, segments in packed_batches(tokens, _PACKED_TOKENS)
        )
        for places, real, values in compiling.one_ahead(started):
            states[places[real]] = np.asarray(values)[real]
        return dataclasses.replace(pairs, states=states)

    def embedder(self, module: nn.Module, params: Params, reader: TextReader) -> Embed:
        def embed(texts: Sequence[str], tokens: Tokens) -> np.ndarray:
            pairs = EncodedPairs.of([(text, text) for text in texts], reader)
            states: Any = self.with_states(module, params, pairs).states
            rows = Tokens(np.arange(len(states)), pairs.texts.tokens.offsets)
            return rows.sums(states)[pairs.pairs[:, 0]]

        return embed

    def trains(self, path: tuple[str, ...], settings: Settings) -> bool:
        top = range(self.shape.layers - settings.tuned_layers, self.shape.layers)
        tuned = path[1] in {f"layer_{i}" for i in top}
        return settings.tune_vectors if path[0] == "embedding" else tuned

    def origin(self, settings: Settings) -> Origin:
        name = str(settings.encoder)
        usual = name == PRESETS["accurate"].encoder
        # `models/bert` may have been a folder, here or where it was trained, so a name needs proof.
        on_hub = not os.path.exists(name) and bool(usual or hub.cached(name, "config.json"))
        shown = name if on_hub else os.path.basename(name.replace("\\", "/").rstrip("/"))
        return Origin("encoder", shown, english=usual, on_hub=on_hub)


def _packed(module: nn.Module, params: Params, *inputs: Any) -> Any:
    return module.apply({"params": params}, *inputs, method="packed_states")
