"""Writes a scorer as a folder that runs without this package."""

import ast
import contextlib
import functools
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array, Float, Int

from smd_jax import model_card, standalone
from smd_jax.data.batching import Batch
from smd_jax.errors import InputError
from smd_jax.model_folder import TARGET_SPAN, Trained
from smd_jax.models.flow import FlowModel
from smd_jax.models.network import Network
from smd_jax.pair_model import PairModel
from smd_jax.scorer import Scorer, unwrapped
from smd_jax.storage import folders
from smd_jax.untrained import Mover

__all__ = ["export"]

PLATFORMS = ("cpu", "cuda", "tpu")

_Results = tuple[Float[Array, " pairs"], Int[Array, " pairs"]]  # Scores, and indices of classes.

_ENTRY = '''\
"""A scorer of pairs of texts, exported by smd-jax. See README.md."""

import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
sys.path.append(str(FOLDER))

from {package} import standalone


def load():
    """The scorer, which has `score(pairs)` and `predict(pairs)`."""
    return standalone.ExportedScorer(FOLDER)


if __name__ == "__main__":
    standalone.main(FOLDER, sys.argv[1:])
'''

_SHAPES = '''\
"""Stands in for jaxtyping, whose names serve only as annotations."""


class Shaped:
    def __class_getitem__(cls, shape):
        return cls


'''

_README = """\
# An exported scorer of pairs of texts

{scores}

It was written by smd-jax, whose MIT licence covers the code here, and runs without it:

```sh
pip install "jax>={jax}" flatbuffers numpy safetensors tokenizers
python scorer.py "A first text" "A second text"
```

```python
import scorer

scores, labels = scorer.load().predict([("A first text", "A second text")])
```
"""


def export(scorer: Scorer, path: str | os.PathLike[str]) -> None:
    """Writes a `PairModel` or a `Mover` as a folder whose `scorer.py` needs no smd-jax.

    It goes from raw texts to the same scores and labels, by a `jax.export` function of any batch
    size and length, lowered for CPU, CUDA and TPU.
    """
    network, answer, labels, meaning = _parts(scorer := unwrapped(scorer))
    _clear_bytecode(Path(path))
    folders.check_replaceable(path, standalone.KIND)

    def function(weights: dict[str, Array], inputs: dict[str, Array]) -> _Results:
        batch = Batch(**{name: part for name, part in inputs.items() if name != "equal"})
        with jax.default_matmul_precision("highest"):
            return answer(unflatten_dict(weights, sep="/"), batch, inputs["equal"])

    # On the host, or the function would be tied to as many devices as hold the weights now.
    weights = flatten_dict(jax.device_get(network.params), sep="/")
    encoded = network.encode([("the", "the")])
    example = standalone.inputs(encoded, np.arange(1), 1, standalone.LENGTH_STEP)
    pairs, tokens = jax.export.symbolic_shape(f"pairs, {standalone.LENGTH_STEP} * blocks")
    inputs = {
        name: jax.ShapeDtypeStruct((pairs, 2, tokens, *part.shape[3:])[: part.ndim], part.dtype)
        for name, part in example.items()
    }
    with _without_source_paths():
        exported = jax.export.export(jax.jit(function), platforms=PLATFORMS)(weights, inputs)
    fields = {
        "jax": jax.__version__,
        "platforms": PLATFORMS,
        "max_tokens": network.reader.max_tokens,
        "contextual": network.reader.contextual,
        "whole_words": encoded.vectors is not None,
        "symmetric": network.module.symmetric or isinstance(scorer, Mover),
        **labels,
    }
    with folders.write_folder(path, standalone.KIND, standalone.VERSION, fields) as draft:
        (draft / standalone.FUNCTION).write_bytes(exported.serialize())
        folders.write_arrays(draft / standalone.WEIGHTS, weights)
        network.reader.tokenizer.save(draft)
        readme = _README.format(scores=meaning, jax=jax.__version__)
        for name, text in {**_program(), model_card.FILE: readme}.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text.encode())


def _parts(scorer: Scorer) -> tuple[Network, Callable[..., _Results], dict[str, Any], str]:
    """Its network, the function of a batch, its labels, and what a score means."""
    if isinstance(scorer, PairModel):
        trained = scorer._fitted
        meaning = model_card.describe_scores(trained.labels, trained.calibration.threshold)
        answer = functools.partial(_trained_results, trained)
        return trained.network, answer, trained.labels.to_json(), meaning
    if not isinstance(scorer, Mover):
        raise InputError(
            f"Only a PairModel or the untrained Mover can be exported, not {type(scorer).__name__}."
        )
    network, threshold = scorer._network, scorer.threshold

    def similarities(params: dict[str, Any], batch: Batch, equal: Array) -> _Results:
        scores: Any = network.module.apply({"params": params}, batch, method="similarity")
        return scores, (scores >= threshold).astype(jnp.int32)

    meaning = f"A score is an untrained similarity of at most 1, labelled 1 from {threshold:g} up."
    return network, similarities, {"classes": [0, 1]}, meaning


def _trained_results(
    trained: Trained, params: dict[str, Any], batch: Batch, equal: Array
) -> _Results:
    """`PairModel.predict` as one traced function. A regression score is a share of its range."""
    module, calibration = trained.network.module, trained.calibration
    terms: Any
    if isinstance(module, FlowModel):
        terms = module.apply({"params": params}, batch, method="terms")
        if module.symmetric and module.outputs <= 2:  # As `Network.sparing_equal_texts`.
            alike = params["start"]["kernel"][0]
            alike = alike - alike.mean() if module.outputs == 2 else alike
            spared = equal & (terms[:, 1] @ alike < 0)
            terms = jnp.stack([terms[:, 0], jnp.where(spared[:, None], 0, terms[:, 1])], axis=1)
    else:
        terms = jnp.expand_dims(module.apply({"params": params}, batch), 1)  # type: ignore[arg-type]
    scales, shift = (jnp.array(x, jnp.float32) for x in (calibration.scales, calibration.shift))
    outputs = (scales[:, None] * terms).sum(axis=1) + shift
    if trained.labels.classes is None:
        return jnp.clip(outputs[:, 0] / TARGET_SPAN + 0.5, 0, 1), jnp.zeros_like(equal, jnp.int32)
    chances = jax.nn.softmax(outputs)
    if module.outputs == 2:
        return chances[:, 1], (chances[:, 1] >= calibration.threshold).astype(jnp.int32)
    return chances.max(axis=1), outputs.argmax(axis=1)


@contextlib.contextmanager
def _without_source_paths() -> Iterator[None]:
    """JAX would write the path of each Python file that it traced into the function."""
    option = "jax_hlo_source_file_canonicalization_regex"
    before = getattr(jax.config, option)
    jax.config.update(option, r".*[/\\]")
    try:
        yield
    finally:
        jax.config.update(option, before)


def _clear_bytecode(folder: Path) -> None:
    """Running an earlier export leaves files that would stop it from being replaced."""
    try:
        earlier = folders.read_manifest(folder)["kind"] == standalone.KIND
    except InputError:
        return
    for cache in list(folder.rglob("__pycache__")) if earlier else ():
        shutil.rmtree(cache)


def _program() -> dict[str, str]:
    """The export's Python files: our own sources, so that it reads texts just as we do."""
    sources = _imported_sources("standalone.py")
    # Exports of different releases can then be used in one process.
    package = f"smd_{zlib.crc32(''.join(sources.values()).encode()):08x}"
    files, shapes = {}, {"Shaped"}
    for name, source in sources.items():
        for node in _imports(source):
            shapes |= {alias.name for alias in node.names if node.module == "jaxtyping"}
        source = re.sub(r"(?m)^( *from )smd_jax\b", rf"\1{package}", source)
        files[name] = re.sub(r"(?m)^( *from )jaxtyping\b", rf"\1{package}.shapes", source)
        files |= {(parent / "__init__.py").as_posix(): "" for parent in Path(name).parents}
    files["shapes.py"] = _SHAPES + " = ".join([*sorted(shapes - {"Shaped"}), "Shaped"]) + "\n"
    copies = {f"{package}/{name}": source for name, source in files.items()}
    return {**copies, "scorer.py": _ENTRY.format(package=package)}


def _imported_sources(start: str) -> dict[str, str]:
    """A module of smd_jax and all those that it imports, by their paths in the package."""
    root, sources, waiting = Path(__file__).parent, {}, [start]
    while waiting:
        name = waiting.pop()
        if name in sources or not (root / name).is_file():
            continue
        sources[name] = (root / name).read_text(encoding="utf-8")
        for node in _imports(sources[name]):
            top, *parts = (node.module or "").split(".")
            if top == "smd_jax":
                modules = [parts, *([*parts, alias.name] for alias in node.names)]
                waiting += ["/".join(module) + ".py" for module in modules]
    return sources


def _imports(source: str) -> list[ast.ImportFrom]:
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
