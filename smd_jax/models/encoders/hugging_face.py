"""Reads a Hugging Face checkpoint of the BERT family, without PyTorch."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax.base import InputError, option
from smd_jax.models.encoders.bert import BertShape
from smd_jax.storage import folders, hub
from smd_jax.text.subwords import SubwordTokenizer

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_FAMILY = ("bert", "distilbert", *_ROBERTAS)

# Our name for each part of a layer, then BERT's and DistilBERT's.
_PARTS = {
    "query": ("attention.self.query", "attention.q_lin"),
    "key": ("attention.self.key", "attention.k_lin"),
    "value": ("attention.self.value", "attention.v_lin"),
    "mix": ("attention.output.dense", "attention.out_lin"),
    "mix_norm": ("attention.output.LayerNorm", "sa_layer_norm"),
    "widen": ("intermediate.dense", "ffn.lin1"),
    "narrow": ("output.dense", "ffn.lin2"),
    "norm": ("output.LayerNorm", "output_layer_norm"),
}


def load_encoder(source: str) -> tuple[SubwordTokenizer, BertShape, dict[str, Any]]:
    """The tokeniser, the shape, and the `embedding` and `encoder` parameters."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        if source.startswith((".", "/", "~")):
            raise InputError(f"{source}: no such folder.")
        folder = _download(source)
    for name in _FILES:
        if not (folder / name).is_file():
            raise InputError(f"{source} has no {name}. An encoder needs {', '.join(_FILES)}.")
    config = folders.read_json(folder / "config.json")
    _check_supported(config, source)
    try:
        shape, params = _convert(config, folders.read_arrays(folder / "model.safetensors"))
    except KeyError as error:
        raise InputError(f"{source} is not a whole encoder: it lacks {error}.") from None
    return SubwordTokenizer.load(folder), shape, params


def _download(name: str) -> Path:
    try:
        return hub.checkpoint(name, _FILES)
    except hub.Unavailable as cause:
        raise InputError(
            f"{name} is not a folder, and could not be fetched from the model hub ({cause}). "
            f"Give {option('encoder')} a folder with {', '.join(_FILES)}, or use "
            f"{option('preset', 'fast')}."
        ) from None


def _check_supported(config: Any, source: str) -> None:
    kind = config.get("model_type") if isinstance(config, dict) else None
    if kind not in _FAMILY:
        raise InputError(f"{source} is of type {kind}. The types we read: {', '.join(_FAMILY)}.")
    needed = {"hidden_act": "gelu", "activation": "gelu", "position_embedding_type": "absolute"}
    for key, value in needed.items():
        if config.get(key, value) != value:
            raise InputError(f"{source} has {key} = {config[key]}, and only {value} is supported.")


def _convert(
    config: dict[str, Any], stored: dict[str, np.ndarray]
) -> tuple[BertShape, dict[str, Any]]:
    arrays = {_plain_name(name): array.astype(np.float32) for name, array in stored.items()}
    distilled = config["model_type"] == "distilbert"

    def part(name: str) -> dict[str, np.ndarray]:
        weight, bias = arrays[f"{name}.weight"], arrays[f"{name}.bias"]
        return {"scale" if weight.ndim == 1 else "kernel": weight.T, "bias": bias}

    positions = arrays["embeddings.position_embeddings.weight"]
    if config["model_type"] in _ROBERTAS:  # They count positions from after the padding id.
        positions = positions[config.get("pad_token_id", 1) + 1 :]
    if not distilled:  # Each text is encoded alone, as the first segment.
        positions = positions + arrays["embeddings.token_type_embeddings.weight"][0]

    layers = config["n_layers" if distilled else "num_hidden_layers"]
    encoder: dict[str, Any] = {"positions": positions, "norm": part("embeddings.LayerNorm")}
    for i in range(layers):
        encoder[f"layer_{i}"] = {
            ours: part(f"layer.{i}.{theirs[distilled]}") for ours, theirs in _PARTS.items()
        }
    shape = BertShape(
        layers=layers,
        width=positions.shape[1],
        heads=config["n_heads" if distilled else "num_attention_heads"],
        inner_width=len(encoder["layer_0"]["widen"]["bias"]),
        positions=len(positions),
        epsilon=config.get("layer_norm_eps", 1e-12),
    )
    table = arrays["embeddings.word_embeddings.weight"]
    return shape, {"embedding": {"table": table}, "encoder": encoder}


def _plain_name(name: str) -> str:
    """Drops the prefix of a task model, and renames the norms of early checkpoints."""
    name = re.sub(r"^((bert|distilbert|roberta)\.)?((encoder|transformer)\.)?", "", name)
    return name.replace(".gamma", ".weight").replace(".beta", ".bias")
