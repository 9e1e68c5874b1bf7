"""Reads a Hugging Face checkpoint of the BERT family, without PyTorch."""

import logging
import re
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.models.encoders import known_settings, tokenizer_settings
from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.encoder import Params
from smd_jax.models.encoders.tokenizer_settings import Tokenising
from smd_jax.storage import folders
from smd_jax.storage.hub import Checkpoint, Unavailable
from smd_jax.text.subwords import SubwordTokenizer

_log = logging.getLogger(__name__)

WEIGHTS = "model.safetensors"
_SHARDS, _ADAPTER = f"{WEIGHTS}.index.json", "adapter_config.json"
_FILES = f"{Checkpoint.CONFIG}, {SubwordTokenizer.FILE} and {WEIGHTS}"
_AFTER_PADDING = ("roberta", "xlm-roberta", "camembert", "mpnet")  # Where their positions start.
_FAMILY = ("bert", "distilbert", *_AFTER_PADDING)

# Our name for each part of a layer, then BERT's, DistilBERT's and MPNet's.
_PARTS = {
    "query": ("attention.self.query", "attention.q_lin", "attention.attn.q"),
    "key": ("attention.self.key", "attention.k_lin", "attention.attn.k"),
    "value": ("attention.self.value", "attention.v_lin", "attention.attn.v"),
    "mix": ("attention.output.dense", "attention.out_lin", "attention.attn.o"),
    "mix_norm": ("attention.output.LayerNorm", "sa_layer_norm", "attention.LayerNorm"),
    "widen": ("intermediate.dense", "ffn.lin1", "intermediate.dense"),
    "narrow": ("output.dense", "ffn.lin2", "output.dense"),
    "norm": ("output.LayerNorm", "output_layer_norm", "output.LayerNorm"),
}


class Arrays(dict[str, np.ndarray]):
    """A model's arrays, from one file or its shards, named without a task model's prefix."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        files = [WEIGHTS]
        if not checkpoint.find(WEIGHTS) and (index := checkpoint.find(_SHARDS)):
            files = sorted(set(folders.read_json(index)["weight_map"].values()))
        super().__init__(
            (_plain_name(name), array.astype(np.float32, copy=False))
            for file in files
            for name, array in folders.read_weights(checkpoint.require(file)).items()
        )
        self._source = checkpoint.source

    def __missing__(self, name: str) -> np.ndarray:
        raise InputError(f"{self._source} is not a whole encoder: it lacks {name!r}.")

    def layer(self, name: str) -> dict[str, np.ndarray]:
        weight = self[f"{name}.weight"]
        return {"scale" if weight.ndim == 1 else "kernel": weight.T, "bias": self[f"{name}.bias"]}


class Loaded(NamedTuple):
    tokenizer: SubwordTokenizer
    shape: BertShape
    params: Params  # `embedding` and `encoder`.
    arrays: Arrays


def load_encoder(source: str, *, joined: bool = False) -> Loaded:
    """Takes a folder or `NAME[@REVISION]`. `joined` says that it is to read two texts at once."""
    try:
        checkpoint = Checkpoint(source)
        if is_cross_encoder(config := read_config(checkpoint)) and not joined:
            _log.warning(
                "%s is a cross-encoder or another classifier, so its token states alone give poor "
                "scores. To use it as it was trained, load it as the model and not as the encoder. "
                "To fine-tune it, train with %s.",
                *(source, option("preset", "cross")),
            )
        with folders.blaming_damage(source):
            tokenising = tokenizer_settings.read(checkpoint, config)
            return read_encoder(checkpoint, config, tokenising, joined=joined)
    except Unavailable as cause:
        raise InputError(
            f"{source} is not a folder, and could not be fetched from the model hub ({cause}). "
            f"Give {option('encoder')} a folder with {_FILES}, or use {option('preset', 'fast')}."
        ) from None


def read_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """Refuses what we cannot run, before any weights are fetched."""
    config, source = folders.read_json(checkpoint.require(Checkpoint.CONFIG)), checkpoint.source
    kind = config.get("model_type") if isinstance(config, dict) else None
    if kind not in _FAMILY:
        raise InputError(f"{source} is of type {kind}. The types we read: {', '.join(_FAMILY)}.")
    known_settings.check(checkpoint, Checkpoint.CONFIG, config, known_settings.ENCODER)
    if checkpoint.find(_ADAPTER):
        raise InputError(
            f"{source} has an adapter, in {_ADAPTER}. Merge it into the weights first."
        )
    return config


def is_cross_encoder(config: dict[str, Any]) -> bool:
    return "ForSequenceClassification" in str(config.get("architectures"))


def read_encoder(
    checkpoint: Checkpoint, config: dict[str, Any], tokenising: Tokenising, *, joined: bool
) -> Loaded:
    arrays = Arrays(checkpoint)
    shape, params = _convert(config, arrays, joined and tokenising.two_types)
    return Loaded(tokenising.tokenizer, shape, params, arrays)


def _convert(config: dict[str, Any], arrays: Arrays, two_types: bool) -> tuple[BertShape, Params]:
    kind = config["model_type"]
    positions = arrays["embeddings.position_embeddings.weight"]
    if kind in _AFTER_PADDING:
        positions = positions[config.get("pad_token_id", 1) + 1 :]
    encoder: Params = {"positions": positions, "norm": arrays.layer("embeddings.LayerNorm")}
    if kind == "mpnet":
        encoder["distances"] = arrays["relative_attention_bias.weight"]
    elif kind != "distilbert":
        types = arrays["embeddings.token_type_embeddings.weight"]
        encoder["positions"] = positions + types[0]
        if two_types and kind == "bert" and len(types) > 1:
            encoder["second_type"] = types[1] - types[0]

    naming = {"distilbert": 1, "mpnet": 2}.get(kind, 0)
    layers = config["n_layers" if kind == "distilbert" else "num_hidden_layers"]
    for i in range(layers):
        encoder[f"layer_{i}"] = {
            ours: arrays.layer(f"layer.{i}.{theirs[naming]}") for ours, theirs in _PARTS.items()
        }
    shape = BertShape(
        layers=layers,
        width=positions.shape[1],
        heads=config["n_heads" if kind == "distilbert" else "num_attention_heads"],
        inner_width=len(encoder["layer_0"]["widen"]["bias"]),
        positions=len(positions),
        epsilon=config.get("layer_norm_eps", 1e-12),
        distances="distances" in encoder,
        second_type="second_type" in encoder,
    )
    if shape.width % shape.heads:
        raise ValueError(f"{shape.heads} heads cannot share a width of {shape.width}")
    table = arrays["embeddings.word_embeddings.weight"]
    return shape, {"embedding": {"table": table}, "encoder": encoder}


def _plain_name(name: str) -> str:
    """Drops the prefix of a task model, and renames the norms of early checkpoints."""
    name = re.sub(r"^((bert|distilbert|roberta|mpnet)\.)?((encoder|transformer)\.)?", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
