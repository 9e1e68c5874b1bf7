"""Writes a scorer as a folder that runs without this package."""

import contextlib
import dataclasses
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import Array

from smd_jax.base import InputError, StrPath
from smd_jax.batching.encoded import IDENTICAL, Batch
from smd_jax.data import Labels
from smd_jax.inference.predictor import predictor_of
from smd_jax.inference.scorer import Scorer
from smd_jax.models.readout import Readout
from smd_jax.saving import model_card, model_folder, runtime
from smd_jax.saving.runtime import exported
from smd_jax.storage import folders

PLATFORMS = ("cpu", "cuda", "tpu")

_README = """\
# An exported scorer of pairs of texts

{scores}

It was written by smd-jax, whose MIT licence covers the code here. If there is a `NOTICE.md`, it
gives the terms of the weights, and must stay with them. The scorer runs without smd-jax:

```sh
pip install "jax>={jax}" flatbuffers numpy safetensors tokenizers
python scorer.py "A first text" "A second text"
```

```python
import scorer

scores, labels = scorer.load().predict([("A first text", "A second text")])
```
"""


def export(scorer: Scorer, path: StrPath) -> None:
    """Writes a model as a folder whose `scorer.py` runs without smd-jax.

    That program goes from raw texts to the same scores and labels. It holds a `jax.export` function
    of any batch size and length, lowered for CPU, CUDA and TPU.

    Args:
        scorer: A trained `PairModel`, a fitted estimator or a `Mover`.
        path: The folder to write. It may be new, empty, or an earlier export.
    """
    if (predictor := predictor_of(scorer)) is None:
        raise InputError(
            f"Only a PairModel or the untrained Mover can be exported, not {type(scorer).__name__}."
        )
    network, readout, labels = predictor.network, predictor.readout, predictor.readout.labels
    # The function gives a regression's score as a share of its range, which float32 holds well.
    on_shares = readout if readout.classes else Readout(Labels(None), readout.calibration)
    on_shares = readout if readout.scale else on_shares
    predictor.warn_of_borrowed_threshold()
    _clear_bytecode(Path(path))
    folders.check_replaceable(path, exported.KIND)

    def terms(weights: dict[str, Array], inputs: dict[str, Array]) -> Array:
        batch = Batch(**{name: part for name, part in inputs.items() if name != "equal"})
        batch = batch._replace(kinds=inputs["kinds"] | IDENTICAL * inputs["equal"][:, None, None])
        with jax.default_matmul_precision("highest"):
            return network.family.terms(network.module, unflatten_dict(weights, sep="/"), batch)

    def read(found: Array) -> tuple[Array, Array]:
        return on_shares.scores(found), on_shares.choices(found)

    def function(weights: dict[str, Array], inputs: dict[str, Array]) -> tuple[Array, Array]:
        return read(terms(weights, inputs))

    # On the host, or the function would be tied to as many devices as hold the weights now.
    weights = flatten_dict(jax.device_get(network.params), sep="/")
    encoded = network.encode([("the", "the")])
    example = exported.inputs(encoded.batch(np.arange(1), 1, exported.LENGTH_STEP))
    pairs, tokens = jax.export.symbolic_shape(f"pairs, {exported.LENGTH_STEP} * blocks")
    inputs = {
        name: jax.ShapeDtypeStruct((pairs, 2, tokens, *part.shape[3:])[: part.ndim], part.dtype)
        for name, part in example.items()
    }
    functions: dict[str, Any] = {exported.FUNCTION: (function, weights, inputs)}
    if network.reader.reading.passages:  # Their terms are added up before they are read.
        summed = jax.ShapeDtypeStruct((pairs, network.family.term_count, readout.outputs), "f4")
        functions |= {exported.TERMS: (terms, weights, inputs), exported.READOUT: (read, summed)}
    with _without_source_paths():
        lowered = {
            name: bytes(jax.export.export(jax.jit(x), platforms=PLATFORMS)(*given).serialize())
            for name, (x, *given) in functions.items()
        }
    fields = {
        "jax": jax.__version__,
        "platforms": PLATFORMS,
        "max_tokens": network.reader.max_tokens,
        "contextual": network.reader.contextual,
        "reading": dataclasses.asdict(network.reader.reading),
        "whole_words": encoded.vectors is not None,
        "symmetric": network.module.symmetric,
        "label_rule": predictor.label_rule if readout.heeds_conflicts else None,
        **(labels.to_json() if labels else {"classes": readout.classes, "low": 0, "high": 1}),
    }
    with folders.write_folder(path, exported.KIND, exported.VERSION, fields) as draft:
        folders.write_arrays(draft / exported.WEIGHTS, weights)
        network.reader.tokenizer.save(draft)
        model_folder.write_notice(draft, predictor)
        readme = _README.format(scores=model_card.describe_scores(readout), jax=jax.__version__)
        files = {**runtime.program(readout.heeds_conflicts), model_card.FILE: readme.encode()}
        for name, content in (files | lowered).items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(content)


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
        earlier = folders.read_manifest(folder)["kind"] == exported.KIND
    except InputError:
        return
    for cache in list(folder.rglob("__pycache__")) if earlier else ():
        shutil.rmtree(cache)
