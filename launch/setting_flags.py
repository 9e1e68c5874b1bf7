"""A flag for each field of `Settings`."""

import collections
import dataclasses
from collections.abc import Callable
from typing import Any

from absl import flags

from smd_jax.models.settings import PRESETS, Settings, value_type

_DEFINE: dict[type, Callable[..., Any]] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def _help(field: dataclasses.Field[Any]) -> str:
    text = field.metadata["meaning"]
    if "choices" in field.metadata:
        text = f"<{'|'.join(field.metadata['choices'])}> {text}"
    presets = collections.defaultdict(list)
    for name, preset in PRESETS.items():
        presets[getattr(preset, field.name)].append(name)
    del presets[usual := getattr(PRESETS["fast"], field.name)]
    defaults = [] if usual is None else [f"default: {usual}"]
    defaults += [f"with --preset={' or '.join(names)}: {value}" for value, names in presets.items()]
    return f"{text} ({'; '.join(defaults)})" if defaults else text


_FLAGS = [
    _DEFINE[value_type(field)](field.name, None, _help(field))
    for field in dataclasses.fields(Settings)
]


def given() -> dict[str, Any]:
    """The settings that the command line changes."""
    return {flag.name: flag.value for flag in _FLAGS if flag.value is not None}
