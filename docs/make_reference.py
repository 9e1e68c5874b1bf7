"""Writes docs/reference.md from the commands' flags and the public docstrings.

Usage: python docs/make_reference.py
"""

import collections
import dataclasses
import importlib
import inspect
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from launch.main import COMMANDS

PAGE = Path(__file__).with_name("reference.md")
_ENTRY = re.compile(r"^  (--\S+)\s+(.*?)(?=^  --|\Z)", re.M | re.S)
_SHARED_BY = 4  # A flag of this many commands is described once.
_START = """\
# Reference

Every command with its flags, and every public name. `python docs/make_reference.py` writes this
page from the source. `smd COMMAND --help` adds examples, and Python's `help` describes arguments.
"""


def commands() -> dict[str, tuple[str, dict[str, str]]]:
    """Each command's description and flags. Two launchers cannot share a process."""
    found = {}
    for command in COMMANDS:
        call = [sys.executable, "-m", f"launch.{command}", "--help"]
        text = subprocess.run(call, capture_output=True, encoding="utf-8", check=True).stdout
        description, _, flags = text.rpartition("\nFlags:\n")
        flags = re.sub(r"(?<=\w-)\n {3,}", "", flags)  # The help wraps at hyphens too.
        found[command] = _summary(description), dict(_ENTRY.findall(flags))
    return found


def public_modules() -> list[str]:
    """Those that BUILD.md promises to keep."""
    promise = (PAGE.parents[1] / "BUILD.md").read_text("utf-8").partition("## What stays stable")[2]
    return re.findall(r"`((?:smd_jax|baselines)[\w.]*)`", promise.strip().split("\n\n")[0])


def render(described: dict[str, tuple[str, dict[str, str]]]) -> str:
    uses = collections.Counter(entry for _, flags in described.values() for entry in flags.items())
    shared = [entry for entry, count in uses.items() if count >= _SHARED_BY]
    parts = [_START.strip(), "## Commands"]
    for command, (description, flags) in described.items():
        own = [entry for entry in flags.items() if entry not in shared]
        others = ", ".join(f"`{entry[0]}`" for entry in flags.items() if entry in shared)
        parts += [f"### smd {command}", _text(description), _table("Flag", own)]
        parts.append(f"[Shared flags](#shared-flags): {others}.")
    parts += ["### Shared flags", _table("Flag", shared)]
    parts.append("## Python")
    for name in public_modules():
        module = importlib.import_module(name)
        rows = [row for key in sorted(module.__all__) for row in _rows(key, getattr(module, key))]
        parts += [f"### {name}", _text(_summary(module.__doc__)), _table("Name", rows)]
    return "\n\n".join(parts) + "\n"


def _rows(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if not callable(value):
        yield name, f"Its keys: {', '.join(value)}." if isinstance(value, dict) else repr(value)
        return
    yield name + _signature(value), _summary(value.__doc__)
    if not inspect.isclass(value):
        return
    ours = [base for base in value.__mro__ if base.__module__.startswith(("smd_jax", "baselines"))]
    members = {key: member for base in reversed(ours) for key, member in vars(base).items()}
    for key, member in sorted(members.items()):
        if key.startswith("_") or key == "setup":
            continue
        if isinstance(member, property):
            yield f"{name}.{key}", _summary(member.__doc__)
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            method = getattr(value, key)
            yield f"{name}.{key}{_signature(method)}", _summary(method.__doc__)


def _signature(function: Any) -> str:
    """Names and plain defaults. Types would triple its length."""
    if getattr(function, "_is_protocol", False):
        return ""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # An exception.
        return ""
    hidden = {"self", *(x.name for x in parameters if x.name.startswith("_"))}
    if dataclasses.is_dataclass(function) and "parent" in function.__dataclass_fields__:
        hidden |= {"parent", "name"}  # Flax adds these to every module.
    if len(parameters) > 20:  # The settings, which `smd train` lists.
        from smd_jax.models.settings import Settings

        hidden |= {field.name for field in dataclasses.fields(Settings)}
        parameters.append(inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD))
    shown = []
    for parameter in parameters:
        default = parameter.default
        if default is not parameter.empty and not isinstance(default, str | int | float | None):
            default = ...
        if parameter.name not in hidden:
            shown.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def _summary(docstring: str | None) -> str:
    """The first paragraph, unless it is the signature that a class without a docstring is given."""
    text = " ".join((docstring or "").strip().split("\n\n")[0].split())
    return "" if re.match(r"\w+\(.*\)$", text) else text


def _text(text: str) -> str:
    """Escapes what Markdown would take for markup, outside code spans."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([<*])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def _table(title: str, rows: list[tuple[str, str]]) -> str:
    lines = [(title, "Meaning"), ("---", "---"), *((f"`{key}`", _text(x)) for key, x in rows)]
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
    )


if __name__ == "__main__":
    PAGE.write_text(render(commands()), encoding="utf-8")
