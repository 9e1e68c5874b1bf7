"""Names that are imported on first use, and libraries that may be missing."""

import importlib
import sys
from collections.abc import Callable
from typing import Any

from smd_jax.base import InputError


def lazy(
    package: str, homes: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`. `homes` gives each module's names, with spaces."""
    modules = {name: module for module, names in homes.items() for name in names.split()}

    def get(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        return getattr(importlib.import_module(modules[name], package), name)

    return get, lambda: sorted({*vars(sys.modules[package]), *modules})


def require(module: str, purpose: str, package: str | None = None) -> Any:
    """Imports a library that only some jobs need. `package` is what to install, if named apart."""
    package = package or module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        advice = f"Run `pip install {package}`."
        if package == "gensim" and sys.version_info >= (3, 14):
            advice = "It does not install on Python 3.14 or later, so run this on 3.11 to 3.13."
        raise InputError(f"{purpose} needs {package} ({error}). {advice}") from None
