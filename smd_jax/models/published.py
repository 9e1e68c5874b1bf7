"""Opens a published cross-encoder or sentence-transformers model, to run as its authors meant."""

import dataclasses
import logging
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from smd_jax.base import InputError
from smd_jax.data import Labels
from smd_jax.models.encoders import hugging_face
from smd_jax.models.encoders.head import ACTIVATIONS, POOLINGS, Head
from smd_jax.models.encoders.hugging_face import Arrays, Loaded
from smd_jax.models.encoders.transformer import Transformer
from smd_jax.models.network import Network
from smd_jax.models.readout import Readout
from smd_jax.models.sentence import SIMILARITIES
from smd_jax.models.settings import PRESETS, Settings
from smd_jax.storage import folders
from smd_jax.storage.hub import Checkpoint
from smd_jax.tables.spelling import polarity
from smd_jax.text.encoding import Reading

_log = logging.getLogger(__name__)

Config = dict[str, Any]

# A classifier's hidden layer, that layer's activation, and its last layer. The rest are RoBERTa's.
_CLASSIFIERS = {
    "bert": ("pooler.dense", "tanh", "classifier"),
    "distilbert": ("pre_classifier", "relu", "classifier"),
}
_ROBERTA_CLASSIFIER = ("classifier.dense", "tanh", "classifier.out_proj")
# Early releases of sentence-transformers had a switch for each way of pooling.
_SWITCHES = (
    "cls_token",
    "max_tokens",
    "mean_tokens",
    "mean_sqrt_len_tokens",
    "weightedmean_tokens",
    "lasttoken",
)


def load(checkpoint: Checkpoint) -> tuple[Network, Readout, Settings]:
    """Every small file is read and checked before the weights are fetched."""
    config = hugging_face.read_config(checkpoint)
    with folders.blaming_damage(checkpoint.source):
        published = _Published(checkpoint, config)
        return published.cross() if hugging_face.is_cross_encoder(config) else published.sentence()


class _Published:
    def __init__(self, checkpoint: Checkpoint, config: Config) -> None:
        self._checkpoint, self._config = checkpoint, config
        self._model = self._json("config_sentence_transformers.json")
        self._text = self._json("sentence_bert_config.json")
        self._longest = self._text.get("max_seq_length")
        self._longest = self._longest or self._json("tokenizer_config.json").get("model_max_length")
        prompt = (self._model.get("prompts") or {}).get(self._model.get("default_prompt_name"))
        lowercase = bool(self._text.get("do_lower_case"))
        self._reading = Reading(verbatim=True, prompt=prompt or "", lowercase=lowercase)

    def cross(self) -> tuple[Network, Readout, Settings]:
        config = self._config
        named = config.get("id2label") or dict.fromkeys(
            map(str, range(config.get("num_labels", 2))), ""
        )
        names = [re.sub(r"^(LABEL_\d+)?$", str(i), named[str(i)]) for i in range(len(named))]
        activation = _last_name(
            self._model.get("activation_fn")
            or config.get("sentence_transformers", {}).get("activation_fn")
            or config.get("sbert_ce_default_activation_function")
            or ("sigmoid" if len(names) == 1 else "identity")
        )
        self._check(
            "activation",
            activation,
            ("identity", "sigmoid", "tanh") if len(names) == 1 else ("identity", "softmax"),
        )
        self._check("prompt", self._reading.prompt or "none", ["none"])
        for module in self._json("modules.json") or []:
            self._check("module", _last_name(module["type"]), ["transformer"])

        loaded = hugging_face.read_encoder(self._checkpoint, config, joined=True)
        hidden, between, last = _CLASSIFIERS.get(config["model_type"], _ROBERTA_CLASSIFIER)
        output = loaded.arrays.layer(last)
        if len(output["bias"]) != len(names):
            raise ValueError(f"it has {len(output['bias'])} outputs for {len(names)} labels")
        if len(names) == 2 and polarity(names[0]) > polarity(names[1]):  # The positive is second.
            names, output = names[::-1], {key: x[..., ::-1] for key, x in output.items()}
        readout = Readout(Labels(tuple(names))) if names[1:] else Readout(None, scale=activation)
        head = Head(("cls",), layers=((between, loaded.shape.width),))
        params = {"top": {"layer_0": loaded.arrays.layer(hidden)}, "output": output}
        return self._assemble(loaded, head, params, readout, PRESETS["cross"], symmetric=False)

    def sentence(self) -> tuple[Network, Readout, Settings]:
        self._check(
            "kind of model",
            self._model.get("model_type", "SentenceTransformer"),
            ["SentenceTransformer"],
        )
        similarity = (self._model.get("similarity_fn_name") or "cosine").replace("_product", "")
        self._check("similarity", similarity, SIMILARITIES)
        pooling, later = self._modules()
        modes = pooling.get("pooling_mode") or [
            mode
            for mode, key in zip(POOLINGS, _SWITCHES, strict=True)
            if pooling.get(f"pooling_mode_{key}")
        ]
        modes = (modes,) if isinstance(modes, str) else tuple(modes or ["mean"])
        for mode in modes:
            self._check("pooling", mode, POOLINGS)
        layers = tuple(self._layer(*module) for module in later)

        loaded = hugging_face.read_encoder(self._checkpoint, self._config, joined=False)
        top = {}
        for i, (kind, path) in enumerate(later):
            if kind == "dense":
                arrays = Arrays(self._checkpoint, f"{path}/{hugging_face.WEIGHTS}")
                arrays.setdefault("linear.bias", np.zeros(layers[i][1], np.float32))
                top[f"layer_{i}"] = arrays.layer("linear")
        skipped, prompt = 0, self._reading.prompt
        if prompt and not pooling.get("include_prompt", True):
            [pieces] = loaded.tokenizer.encode(
                [prompt.lower() if self._reading.lowercase else prompt]
            )
            skipped = len(loaded.tokenizer.frame[0]) + len(pieces)
        head = Head(modes, skipped, layers, similarity)
        readout = Readout(None, scale="cosine" if similarity == "cosine" else "identity")
        params = {"top": top} if top else {}
        return self._assemble(
            loaded, head, params, readout, Settings(), relation="sentence", symmetric=True
        )

    def _modules(self) -> tuple[Config, list[tuple[str, str]]]:
        """The pooling's settings, and the kind and folder of each module after it."""
        if (file := self._checkpoint.find("modules.json", certain=True)) is None:
            _log.warning(
                "%s is a plain encoder, which was not trained to compare texts. Its score is the "
                "cosine of their mean states.",
                self._checkpoint.source,
            )
            return {}, []
        modules = [
            (_last_name(module["type"]), module["path"]) for module in folders.read_json(file)
        ]
        modules = [module for module in modules if module[0] != "dropout"]
        self._check(
            "first modules",
            " and ".join(kind for kind, _ in modules[:2]),
            ["transformer and pooling"],
        )
        pooling = self._checkpoint.require(f"{modules[1][1]}/config.json")
        return folders.read_json(pooling), modules[2:]

    def _layer(self, kind: str, path: str) -> tuple[str, int]:
        self._check("module", kind, ("dense", "normalize"))
        if kind == "normalize":
            return kind, 0
        config = folders.read_json(self._checkpoint.require(f"{path}/config.json"))
        activation = _last_name(config.get("activation_function", "tanh"))
        self._check("activation", activation, ACTIVATIONS)
        self._check("dense layer", "residual" if config.get("use_residual") else "plain", ["plain"])
        return activation, config["out_features"]

    def _assemble(
        self,
        loaded: Loaded,
        head: Head,
        params: Config,
        readout: Readout,
        base: Settings,
        **changes: Any,
    ) -> tuple[Network, Readout, Settings]:
        longest = int(min(self._longest or loaded.shape.positions, loaded.shape.positions, 8192))
        settings = dataclasses.replace(
            base, encoder=self._checkpoint.source, max_tokens=longest, **changes
        )
        encoder = Transformer(loaded.tokenizer, loaded.shape, head)
        network = Network.assemble(
            settings, readout.outputs, encoder, loaded.params | params, reading=self._reading
        )
        return network, readout, settings

    def _json(self, name: str) -> Any:
        file = self._checkpoint.find(name)
        return folders.read_json(file) if file else {}

    def _check(self, what: str, found: str, supported: Collection[str]) -> None:
        if found not in supported:
            raise InputError(
                f"{self._checkpoint.source} has the {what} {found!r:.80}, which is not supported. "
                f"Those that are: {', '.join(supported)}."
            )


def _last_name(python_class: str) -> str:
    """`torch.nn.Tanh` gives `tanh`. The class is never imported."""
    return python_class.rpartition(".")[2].lower()
