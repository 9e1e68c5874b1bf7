"""A published tokeniser: its `tokenizer.json`, as its `tokenizer_config.json` changes it."""

import json
from typing import NamedTuple

from smd_jax.base import InputError
from smd_jax.models.encoders import known_settings
from smd_jax.models.encoders.known_settings import Config
from smd_jax.storage import folders
from smd_jax.storage.hub import Checkpoint
from smd_jax.text.subwords import SubwordTokenizer

FILE = "tokenizer_config.json"

# transformers builds a tokeniser of a named class anew from the settings, and takes the others from
# tokenizer.json as they are. Each class has its kind of vocabulary here.
_AS_STORED = "pretrained"
_CLASSES = {
    **dict.fromkeys(("bert", "distilbert", "electra", "mpnet"), "WordPiece"),
    "roberta": "BPE",
    **dict.fromkeys(("xlmroberta", "camembert"), "Unigram"),
    **dict.fromkeys((_AS_STORED, "tokenizersbackend"), None),
}


class Tokenising(NamedTuple):
    tokenizer: SubwordTokenizer
    longest: int | None  # In tokens.
    two_types: bool  # Whether the model is told which tokens are of a pair's second text.


def read(checkpoint: Checkpoint, config: Config) -> Tokenising:
    """`config` is the encoder's. With no settings, `tokenizer.json` stands as it is."""
    settings = known_settings.read(checkpoint, FILE, known_settings.TOKENIZER)
    named = settings.get("tokenizer_class") or config.get("tokenizer_class") or config["model_type"]
    name = named.removesuffix("Fast").removesuffix("Tokenizer").replace("-", "").lower()
    name = name if settings else _AS_STORED
    known_settings.one_of(checkpoint, "tokeniser", name, _CLASSES)
    file, kind, description = checkpoint.require(SubwordTokenizer.FILE), _CLASSES[name], None
    if kind == "Unigram":
        fixed = known_settings.TOKENIZER | {"add_prefix_space": [True]}
        known_settings.check(checkpoint, FILE, settings, fixed)
    elif kind:
        stored = folders.read_json(file)
        known_settings.one_of(checkpoint, "vocabulary", stored["model"].get("type", kind), [kind])
        if (changed := stored | _rebuilt(kind, settings)) != stored:
            description = json.dumps(changed).encode()

    tokenizer = SubwordTokenizer(file, description)
    if "truncation_side" not in settings:
        check_side(checkpoint, tokenizer)
    if any(int(token) >= tokenizer.size for token in settings.get("added_tokens_decoder", ())):
        raise InputError(f"{checkpoint.source} adds tokens in {FILE} that {file.name} lacks.")
    usual = ["token_type_ids"] if name in ("bert", "electra") or not settings else []
    told = "token_type_ids" in settings.get("model_input_names", usual)
    longest = settings.get("model_max_length") or settings.get("max_len")
    return Tokenising(tokenizer, longest, told and tokenizer.marks_second_text)


def check_side(checkpoint: Checkpoint, tokenizer: SubwordTokenizer) -> None:
    """We always keep the start of a long text."""
    side = tokenizer.truncation.get("direction", "right")
    known_settings.one_of(checkpoint, "side for cutting texts", side, ["right"])


def _rebuilt(kind: str, settings: Config) -> Config:
    """The parts of `tokenizer.json` that the settings, or their defaults, replace."""
    if kind == "BPE":
        spaced = bool(settings.get("add_prefix_space"))
        splitter = {"add_prefix_space": spaced, "trim_offsets": True, "use_regex": True}
        return {"normalizer": None, "pre_tokenizer": {"type": "ByteLevel", **splitter}}
    normaliser = {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": settings.get("tokenize_chinese_chars", True),
        "strip_accents": settings.get("strip_accents"),
        "lowercase": settings.get("do_lower_case", True),
    }
    return {"normalizer": normaliser, "pre_tokenizer": {"type": "BertPreTokenizer"}}
