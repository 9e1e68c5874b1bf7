"""Keeps the import paths of earlier releases working, for programs and for pickles."""

import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    **{name: f"api.{name}" for name in ("estimators", "evaluation", "pair_model", "untrained")},
    **{f"lists{name}": f"matching{name}" for name in ("", ".duplicates", ".matches")},
    **{f"data.{name}": f"tables.{name}" for name in ("layout", "writing")},
    "data.batching": "batching.encoded",
    "errors": "base.errors",
    "exporting": "saving.exporting",
    "scorer": "inference.scorer",
}


class MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Answers an import of an old name with the module that took its place."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        return ModuleSpec(name, self) if package == "smd_jax" and module in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        new = _MOVED[module.__name__.partition(".")[2]]
        sys.modules[module.__name__] = importlib.import_module(f"smd_jax.{new}")
