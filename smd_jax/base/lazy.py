"""Public names that are imported on first use, so that a command loads only what it needs."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def exports(
    package: str, homes: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `homes` gives each module's names, with spaces."""
    modules = {name: module for module, names in homes.items() for name in names.split()}

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return getattr(importlib.import_module(modules[name], package), name)

    return get, lambda: sorted({*vars(sys.modules[package]), *modules})
