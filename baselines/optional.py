"""Imports a library that only some systems need."""

import importlib
from types import ModuleType

from smd_jax.base.errors import InputError


def require(module: str, purpose: str) -> ModuleType:
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {package} ({error}). Run `pip install {package}`."
        ) from None
