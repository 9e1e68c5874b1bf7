"""The error for bad input, and how messages name the argument or the flag that is at fault."""

import contextlib
from collections.abc import Iterator, Mapping

_flags: Mapping[str, str] | None = None  # None unless a command is running.


class InputError(ValueError):
    """A file, flag or argument cannot be used. The message says where, why and how to go on."""


def option(name: str, value: object = None) -> str:
    """An argument for a message: `Layout(header=False)` in Python, and --noheader in a command."""
    owner, _, key = name.rpartition(".")
    if _flags is None and value is None:
        return f"`{name}`"
    if _flags is None:
        return f"`{owner}({key}={value!r})`" if owner else f"`{key}={value!r}`"
    flag = _flags.get(name, key)
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no{flag}"
    return f"--{flag}" if value is None else f"--{flag}={value}"


def named_flags() -> Mapping[str, str] | None:
    """What `naming_flags` was given, if a command is running."""
    return _flags


@contextlib.contextmanager
def naming_flags(renamed: Mapping[str, str]) -> Iterator[None]:
    """Makes `option` name flags. `renamed` holds those that are not named as their arguments."""
    global _flags
    before, _flags = _flags, {**(_flags or {}), **renamed}
    try:
        yield
    finally:
        _flags = before
