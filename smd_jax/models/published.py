"""Opens a published cross-encoder, sentence model or static model, to run as its authors meant."""

import dataclasses
import re
from typing import Any, NamedTuple

import numpy as np

from smd_jax.data import Labels
from smd_jax.models import pipeline
from smd_jax.models.encoders import hugging_face, tokenizer_settings
from smd_jax.models.encoders import known_settings as known
from smd_jax.models.encoders.encoder import Encoder, Params
from smd_jax.models.encoders.head import ACTIVATIONS, POOLINGS, Head
from smd_jax.models.encoders.hugging_face import Arrays, Loaded
from smd_jax.models.encoders.known_settings import Config
from smd_jax.models.encoders.pooled import PooledVectors
from smd_jax.models.encoders.transformer import Transformer
from smd_jax.models.network import Network
from smd_jax.models.pipeline import Module, Pipeline
from smd_jax.models.readout import Readout
from smd_jax.models.sentence import SIMILARITIES
from smd_jax.models.settings import PRESETS, Settings
from smd_jax.storage import folders
from smd_jax.storage.hub import Checkpoint
from smd_jax.tables.spelling import polarity
from smd_jax.text import load_vectors
from smd_jax.text.encoding import Reading
from smd_jax.text.subwords import SubwordTokenizer

Model = tuple[Network, Readout, Settings]

# A classifier's hidden layer, that layer's activation, and its last layer. The rest are RoBERTa's.
_CLASSIFIERS = {
    "bert": ("pooler.dense", "tanh", "classifier"),
    "distilbert": ("pre_classifier", "relu", "classifier"),
}
_ROBERTA_CLASSIFIER = ("classifier.dense", "tanh", "classifier.out_proj")
_MOST_TOKENS, _MODEL2VEC_TOKENS = 8192, 512


def load(checkpoint: Checkpoint) -> Model:
    """Every small file is read and checked before the weights are fetched."""
    with folders.blaming_damage(checkpoint.source):
        parts = pipeline.read(checkpoint)
        if parts.is_cross:
            return _cross(parts)
        return _static(parts) if parts.modules[0].kind == "staticembedding" else _sentence(parts)


def _cross(parts: Pipeline) -> Model:
    files = parts.modules[0].files
    known.one_of(files, "modules", " and ".join(x.kind for x in parts.modules), ["transformer"])
    known.one_of(files, "prompt", parts.prompt or "none", ["none"])
    config = hugging_face.read_config(files)
    named = config.get("id2label") or dict.fromkeys(
        map(str, range(config.get("num_labels", 2))), ""
    )
    names = [re.sub(r"^(LABEL_\d+)?$", str(i), named[str(i)]) for i in range(len(named))]
    activation = pipeline.class_name(
        parts.settings.get("activation_fn")
        or (config.get("sentence_transformers") or {}).get("activation_fn")
        or config.get("sbert_ce_default_activation_function")
        or ("torch.nn.Sigmoid" if len(names) == 1 else "torch.nn.Identity"),
        "torch",
    )
    supported = ("identity", "sigmoid", "tanh") if len(names) == 1 else ("identity", "softmax")
    known.one_of(files, "activation", activation, supported)

    loaded, reading, longest = _transformer(parts, config)
    hidden, between, last = _CLASSIFIERS.get(config["model_type"], _ROBERTA_CLASSIFIER)
    output = loaded.arrays.layer(last)
    if len(output["bias"]) != len(names):
        raise ValueError(f"it has {len(output['bias'])} outputs for {len(names)} labels")
    if len(names) == 2 and polarity(names[0]) > polarity(names[1]):  # The positive is second.
        names, output = names[::-1], {key: x[..., ::-1] for key, x in output.items()}
    readout = Readout(Labels(tuple(names))) if names[1:] else Readout(None, scale=activation)
    head = Head(("cls",), layers=((between, loaded.shape.width),))
    params = loaded.params | {"top": {"layer_0": loaded.arrays.layer(hidden)}, "output": output}
    settings = dataclasses.replace(
        PRESETS["cross"], encoder=files.source, max_tokens=longest, symmetric=False
    )
    encoder = Transformer(loaded.tokenizer, loaded.shape, head)
    network = Network.assemble(settings, readout.outputs, encoder, params, reading=reading)
    return network, readout, settings


def _sentence(parts: Pipeline) -> Model:
    files, pooling = parts.modules[0].files, {}
    if parts.listed:
        first = " and ".join(module.kind for module in parts.modules[:2])
        known.one_of(files, "first modules", first, ["transformer and pooling", "staticembedding"])
        pooling = known.read(parts.modules[1].files, files.CONFIG, known.POOLING, required=True)
    switched = [x for x, key in zip(POOLINGS, known.SWITCHES, strict=True) if pooling.get(key)]
    modes = pooling.get("pooling_mode") or switched or "mean"
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    for mode in modes:
        known.one_of(files, "pooling", mode, POOLINGS)
    top = _Top.read(parts, parts.modules[2:])

    loaded, reading, longest = _transformer(parts, hugging_face.read_config(files))
    skipped, prompt = 0, reading.prompt
    if prompt and not pooling.get("include_prompt", True):
        [pieces] = loaded.tokenizer.encode([prompt.lower() if reading.lowercase else prompt])
        skipped = len(loaded.tokenizer.frame[0]) + len(pieces)
    head, params = top.load(Head(modes, skipped), loaded.shape.width)
    encoder = Transformer(loaded.tokenizer, loaded.shape, head)
    chosen = {"encoder": files.source, "max_tokens": longest}
    return _by_similarity(encoder, loaded.params | params, reading, chosen)


def _static(parts: Pipeline) -> Model:
    """As model2vec runs it if that library saved it, or else as sentence-transformers does."""
    files, top = parts.modules[0].files, _Top.read(parts, parts.modules[1:])
    model2vec = known.read(files, files.CONFIG, known.MODEL2VEC)
    tokenizer = SubwordTokenizer(files.require(SubwordTokenizer.FILE))
    tokenizer_settings.check_side(files, tokenizer)
    table = load_vectors(files.require(hugging_face.WEIGHTS).parent).table
    if model2vec and not parts.settings:
        longest = model2vec.get("max_length", _MODEL2VEC_TOKENS)
        # It leaves the unknown token out. To a cosine, a row of zeros is the same.
        table = table * (np.arange(len(table)) != tokenizer.unknown_token)[:, None]
    else:
        longest = tokenizer.truncation.get("max_length")
    head, params = top.load(Head(), table.shape[1])
    params["embedding"] = {"table": table}
    chosen = {"vectors": files.source, "max_tokens": min(longest or _MOST_TOKENS, _MOST_TOKENS)}
    reading = Reading(verbatim=True, prompt=parts.prompt)
    return _by_similarity(PooledVectors(tokenizer, head=head), params, reading, chosen)


def _transformer(parts: Pipeline, config: Config) -> tuple[Loaded, Reading, int]:
    """The first module, how it reads a text, and the most tokens that it takes."""
    files, text = parts.modules[0].files, parts.text_settings()
    reading = Reading(verbatim=True, prompt=parts.prompt, lowercase=bool(text.get("do_lower_case")))
    tokenising = tokenizer_settings.read(files, config)
    loaded = hugging_face.read_encoder(files, config, tokenising, joined=parts.is_cross)
    of_call = ((text.get("processing_kwargs") or {}).get("text") or {}).get("max_length")
    longest = of_call or text.get("max_seq_length") or tokenising.longest or _MOST_TOKENS
    return loaded, reading, int(min(longest, loaded.shape.positions, _MOST_TOKENS))


def _by_similarity(encoder: Encoder, params: Params, reading: Reading, chosen: Config) -> Model:
    settings = Settings(relation="sentence", symmetric=True, **chosen)
    readout = Readout(None, scale="cosine" if encoder.head.similarity == "cosine" else "identity")
    network = Network.assemble(settings, readout.outputs, encoder, params, reading=reading)
    return network, readout, settings


class _Top(NamedTuple):
    """What follows the pooling: each module with its `Head.layers`, a cut, and the similarity."""

    layers: list[tuple[Module, tuple[str, int]]]
    kept: int | None
    similarity: str

    @classmethod
    def read(cls, parts: Pipeline, modules: list[Module]) -> "_Top":
        similarity = (parts.settings.get("similarity_fn_name") or "cosine").replace("_product", "")
        known.one_of(parts.modules[0].files, "similarity", similarity, SIMILARITIES)
        kept = parts.settings.get("truncate_dim")
        if kept is not None and (type(kept) is not int or kept < 1):
            raise ValueError(f"its truncate_dim is {kept!r:.80}")
        return cls([(module, _layer(*module)) for module in modules], kept, similarity)

    def load(self, pooling: Head, width: int) -> tuple[Head, Params]:
        """The whole head and its parameters, over token states of that width."""
        layers, width = [layer for _, layer in self.layers], width * len(pooling.pooling)
        top: dict[str, Any] = {}
        for i, ((kind, files), (_, size)) in enumerate(self.layers):
            if kind == "dense":
                arrays = Arrays(files)
                arrays.setdefault("linear.bias", np.zeros(size, np.float32))
                if arrays["linear.weight"].shape != (size, width):
                    raise ValueError(f"a dense layer does not take {width} values to {size}")
                top[f"layer_{i}"], width = arrays.layer("linear"), size
        if self.kept and self.kept < width:  # One more dense layer keeps the first values.
            kernel = np.eye(width, self.kept, dtype=np.float32)
            top[f"layer_{len(layers)}"] = {"kernel": kernel, "bias": np.zeros_like(kernel[0])}
            layers.append(("identity", self.kept))
        head = dataclasses.replace(pooling, layers=tuple(layers), similarity=self.similarity)
        return head, {"top": top} if top else {}


def _layer(kind: str, files: Checkpoint) -> tuple[str, int]:
    known.one_of(files, "module", kind, ("dense", "normalize"))
    if kind == "normalize":
        known.read(files, files.CONFIG, known.NORMALIZE)
        return kind, 0
    config = known.read(files, files.CONFIG, known.DENSE, required=True)
    activation = pipeline.class_name(config.get("activation_function", "torch.nn.Tanh"), "torch")
    known.one_of(files, "activation", activation, ACTIVATIONS)
    return activation, config["out_features"]
