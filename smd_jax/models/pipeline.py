"""The modules and settings that sentence-transformers saves around an encoder, read and checked."""

import dataclasses
import logging
from typing import Any, NamedTuple

from smd_jax.base import InputError
from smd_jax.models.encoders import hugging_face
from smd_jax.models.encoders import known_settings as known
from smd_jax.models.encoders.known_settings import Config
from smd_jax.storage import folders
from smd_jax.storage.hub import Checkpoint

_log = logging.getLogger(__name__)

_SETTINGS = "config_sentence_transformers.json"
_KINDS = {"SentenceTransformer": known.SENTENCE_MODEL, "CrossEncoder": known.CROSS_ENCODER}
# Early releases named the transformer's settings after its type. The first that has any counts.
_OLD_TYPES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")


class Module(NamedTuple):
    kind: str
    files: Checkpoint


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """A model's modules in order, and its own settings.

    Attributes:
        listed: Whether the model names its modules. If not, they are those that its type implies.
    """

    modules: list[Module]
    settings: Config
    is_cross: bool
    listed: bool = True

    @property
    def prompt(self) -> str:
        if (name := self.settings.get("default_prompt_name")) is None:
            return ""
        prompts = {"query": "", "document": ""} | (self.settings.get("prompts") or {})
        known.one_of(self.modules[0].files, "default prompt", name, prompts)
        return prompts[name] or ""

    def text_settings(self) -> Config:
        """Those of the first module, which is a transformer."""
        table = known.transformer(
            *("sequence-classification", "logits", "scores")
            if self.is_cross
            else ("feature-extraction", "last_hidden_state", "token_embeddings")
        )
        names = [f"sentence_{kind}_config.json" for kind in _OLD_TYPES if self.listed]
        found = (known.read(self.modules[0].files, name, table) for name in names)
        return next(filter(None, found), {})


def read(checkpoint: Checkpoint) -> Pipeline:
    """A list of modules decides what a model is. `architectures` counts only without one."""
    if (file := checkpoint.find(Checkpoint.MODULES)) is None:
        return _implied(checkpoint)
    settings = folders.read_json(found) if (found := checkpoint.find(_SETTINGS)) else {}
    kind = settings.get("model_type", "SentenceTransformer")
    known.one_of(checkpoint, "kind of model", kind, _KINDS)
    known.check(checkpoint, _SETTINGS, settings, _KINDS[kind])
    modules = []
    for entry in folders.read_json(file):
        known.check(checkpoint, file.name, entry, known.MODULE)
        if (name := class_name(entry["type"], "sentence_transformers")) != "dropout":
            modules.append(Module(name, checkpoint.within(entry["path"])))
    if not modules:
        raise InputError(f"{checkpoint.source} is damaged: {file.name} lists no modules.")
    return Pipeline(modules, settings, kind == "CrossEncoder")


def class_name(python_class: str, library: str) -> str:
    """`torch.nn.Tanh` gives `tanh`. Another library's class keeps its path, so we never know it."""
    is_theirs = python_class.startswith(f"{library}.")
    return python_class.rpartition(".")[2].lower() if is_theirs else f"class {python_class}"


def _implied(checkpoint: Checkpoint) -> Pipeline:
    config: Any = folders.read_json(checkpoint.require(Checkpoint.CONFIG))
    if config.get("model_type") == "model2vec":
        return Pipeline([Module("staticembedding", checkpoint)], {}, False, listed=False)
    is_cross = hugging_face.is_cross_encoder(hugging_face.read_config(checkpoint))
    if not is_cross:
        checkpoint.find(
            Checkpoint.MODULES, certain=True
        )  # The cache alone cannot show it has none.
        _log.warning(
            "%s is a plain encoder, which was not trained to compare texts. Its score is the "
            "cosine of their mean states.",
            checkpoint.source,
        )
    return Pipeline([Module("transformer", checkpoint)], {}, is_cross, listed=False)
