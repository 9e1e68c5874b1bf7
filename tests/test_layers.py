"""Imports point down only."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
FROM_THE_BOTTOM = ["ops", "storage", "text", "data", "models", "training"]
ANYWHERE = {"errors", "lazy", "progress", "settings"}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


def test_each_layer_imports_only_those_below_it():
    for height, layer in enumerate(FROM_THE_BOTTOM):
        allowed = {*FROM_THE_BOTTOM[: height + 1], *ANYWHERE}
        files = list((ROOT / "smd_jax" / layer).rglob("*.py"))
        assert files
        for file in files:
            assert {name[1] for name in imports(file) if name[0] == "smd_jax"} <= allowed, file


def test_the_packages_import_only_those_below_them():
    above = {"smd_jax": {"baselines", "launch"}, "baselines": {"launch"}, "smd_jax/ops": {"flax"}}
    for package, forbidden in above.items():
        for file in (ROOT / package).rglob("*.py"):
            assert not {name[0] for name in imports(file)} & forbidden, file
