"""Imports point down only, and only `models/` knows the families and the encoders apart."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from smd_jax.saving import runtime

ROOT = Path(__file__).parents[1]
FROM_THE_BOTTOM = [
    *("base", "ops", "storage", "text", "conflicts", "tables", "data", "batching", "models"),
    *("settings", "inference", "training", "saving", "explaining", "reports", "matching", "api"),
    *("pretraining", "bench", "baselines", "launch"),
]
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for top in ("smd_jax", "baselines", "launch")
    for file in (ROOT / top).rglob("*.py")
}


def imports(module):
    """The modules that it imports, even within a function or only for its types."""
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def height(module):
    if module in ("smd_jax", "smd_jax.estimators"):  # They offer names from `api` and below.
        return FROM_THE_BOTTOM.index("api")
    return FROM_THE_BOTTOM.index(module.removeprefix("smd_jax.").partition(".")[0])


def test_every_module_lies_in_a_layer():
    assert {file.stem for file in (ROOT / "smd_jax").glob("*.py")} == {"__init__", "estimators"}
    assert set(map(height, FILES)) == set(range(len(FROM_THE_BOTTOM)))


def test_each_layer_imports_only_those_below_it():
    ours = [(module, other) for module in FILES for other in imports(module) if other in FILES]
    assert len(ours) > 500
    assert [(module, other) for module, other in ours if height(other) > height(module)] == []


def test_no_modules_import_each_other_in_a_circle():
    graphlib.TopologicalSorter({module: set(imports(module)) for module in FILES}).prepare()


@pytest.mark.parametrize(
    ("layer", "forbidden"), [("ops", "flax"), ("ops", "smd_jax.storage"), ("tables", "jax")]
)
def test_what_a_layer_does_without(layer, forbidden):
    used = {name for m in FILES if m.startswith(f"smd_jax.{layer}") for name in imports(m)}
    assert used and not [name for name in used if f"{name}.".startswith(f"{forbidden}.")]


def test_nothing_outside_models_asks_which_family_or_encoder_it_holds():
    kinds = "FlowModel|SupervisedMoversDistance|UserModule|StaticVectors|SpeltVectors|Transformer"
    kinds += "|PairModel|Mover|WordReader"
    asks = re.compile(
        rf"isinstance\(.*\b({kinds})\b|\.relation (==|!=|in)|family is|\.bert\b(?! import)"
        r"|\bby_spelling\b"
    )
    inside = ("smd_jax.models", "smd_jax.api", "smd_jax.bench.studies")
    outside = (file for module, file in FILES.items() if not module.startswith(inside))
    assert [file for file in outside if asks.search(file.read_text(encoding="utf-8"))] == []


def test_importing_the_library_installs_no_import_hook():
    code = "import sys; hooks = [*sys.meta_path]; import smd_jax; assert sys.meta_path == hooks"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_runtime_of_an_export_needs_nothing_else():
    carried = {"smd_jax." + name.replace("/", ".") for name in runtime.MODULES}
    carried = {name.removesuffix(".__init__") for name in carried}
    assert {other for name in carried for other in imports(name) if other in FILES} <= carried
