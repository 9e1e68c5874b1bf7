"""Chooses a model's encoder, from its settings or from what its folder records."""

from pathlib import Path
from typing import Any

from flax.traverse_util import unflatten_dict

from smd_jax.base import InputError, option
from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.encoder import Encoder, Params
from smd_jax.models.encoders.head import Head
from smd_jax.models.encoders.hugging_face import load_encoder
from smd_jax.models.encoders.pooled import PooledVectors
from smd_jax.models.encoders.spelt import SpeltVectors
from smd_jax.models.encoders.static import StaticVectors
from smd_jax.models.encoders.transformer import Transformer
from smd_jax.models.settings import PRESETS, Settings, shape_of
from smd_jax.storage import folders
from smd_jax.text import load_vectors
from smd_jax.text.multilingual import Multilingual
from smd_jax.text.vectors import Tokenizer
from smd_jax.text.vocabulary import Vocabulary

SHIPPED = Path(__file__).parents[2] / "pretrained"  # The default model's folder.
# The layers of the English model, which that was made from. The two share its rows.
ENGLISH = SHIPPED.with_name("pretrained_english")


def pretrained(settings: Settings, joined: bool, english: bool) -> tuple[Encoder, Params]:
    if settings.relation == "pretrained":
        return _shipped(settings, english)
    if settings.encoder:
        tokenizer, shape, params, _ = load_encoder(settings.encoder, joined=joined)
        return Transformer(tokenizer, shape), params
    vectors = load_vectors(settings.vectors)
    encoder = StaticVectors(vectors.tokenizer, builtin=settings.vectors == "builtin")
    return encoder, {"embedding": {"table": vectors.full_table()}}


def _shipped(settings: Settings, english: bool) -> tuple[Encoder, Params]:
    """All of its weights come with it, but for the layers that depend on the labels."""
    if shape_of(settings) != shape_of(PRESETS["fast"]):
        raise InputError(f"Give the model that `smd pretrain` wrote as {option('init_from')}.")
    encoder, params = shipped(english)
    del params["start"], params["output"]
    return encoder, params


def shipped(english: bool) -> tuple[Encoder, Params]:
    """The default model or the `english` one."""
    words = (Vocabulary if english else Multilingual).load(SHIPPED)
    arrays = folders.read_arrays(SHIPPED / "model.safetensors")
    if english:
        table = {"embedding/table": arrays["embedding/table"][: words.size]}
        arrays = folders.read_arrays(ENGLISH / "layers.safetensors") | table
    return SpeltVectors(words), unflatten_dict(arrays, sep="/")


def saved(
    tokenizer: Tokenizer | Vocabulary, shape: dict[str, Any] | None, head: dict[str, Any] | None
) -> Encoder:
    if isinstance(tokenizer, Vocabulary):
        return SpeltVectors(tokenizer)
    top = Head.from_json(head) if head else None
    if shape:
        return Transformer(tokenizer, BertShape(**shape), top)
    return PooledVectors(tokenizer, head=top) if top else StaticVectors(tokenizer)
