"""Checks for every command: that it can write its outputs, and that none replaces an input."""

import glob
import os
import re
from collections.abc import Iterator, Sequence

from absl import flags

from smd_jax.base import InputError, StrPath

_OUTPUTS = ("out", "report", "plot", "save", "review", "index", "lexicon", "confidence")
# Not --init_from: training a model further in its own folder is what that pair of flags asks for.
_INPUTS = (
    *("data", "dev", "test", "train", "unlabelled", "against", "truth", "labels", "corpus"),
    *("model", "teacher", "vectors", "encoder", "stopwords", "resources"),
)
_FLAGFILE = re.compile(r"--?flagfile(?:=(.*))?")


def refuse_overwriting_inputs(arguments: Sequence[str]) -> None:
    """Call it once the flags are parsed from `arguments`."""
    written = [os.path.realpath(out) for out in _values(_OUTPUTS) if out not in ("", "-")]
    if twice := next((out for out in written if written.count(out) > 1), None):
        raise InputError(f"Two outputs are both {twice}. Give each a name of its own.")
    for out in filter(os.path.exists, _values(_OUTPUTS)):
        spare_inputs(out, *_flagfiles(arguments, set()))


def refuse_unwritable() -> None:
    """So that no work is done in vain."""
    for out in _values((*_OUTPUTS, "tensorboard", "work")):
        if out not in ("", "-"):
            from smd_jax.storage.atomic import check_writable

            check_writable(out)


def spare_inputs(out: StrPath | None, *more: str) -> None:
    from smd_jax.data.overwriting import refuse_overwrite

    inputs = [
        path for name in _values(_INPUTS) for path in [name, *glob.glob(name, recursive=True)]
    ]
    refuse_overwrite(out, *dict.fromkeys(inputs), *more)


def _values(names: Sequence[str]) -> list[str]:
    values = (flags.FLAGS[name].value for name in names if name in flags.FLAGS)
    listed = (x for value in values for x in (value if isinstance(value, list) else [value]))
    return [os.path.expanduser(value) for value in listed if isinstance(value, str)]


def _flagfiles(arguments: Sequence[str], seen: set[str]) -> Iterator[str]:
    """absl keeps no record of the files that it has read."""
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        match = _FLAGFILE.fullmatch(argument.strip())
        path = os.path.expanduser((match[1] or following).strip()) if match else ""
        if os.path.isfile(path) and path not in seen:
            seen.add(path)
            yield path
            with open(path, errors="replace") as file:
                yield from _flagfiles(file.read().splitlines(), seen)
