"""The folder into which a job writes shards. A stopped job goes on from what it finds there.

`_job.json` names the job and its shards, `_steps` holds its finished steps until it ends, and
`_SUCCESS` then says that it has. Readers of Parquet folders pass over such names.
"""

import hashlib
import importlib
import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from smd_jax.base import InputError, StrPath
from smd_jax.storage.atomic import atomic_file

_log = logging.getLogger(__name__)

_RECORD, _STEPS, _DONE = "_job.json", "_steps", "_SUCCESS"
_KIND = "smd-jax job"
_PLAIN = {"tuple": tuple, "set": set}
_TEXT = {"unicode_errors": "surrogatepass"}


class JobFolder:
    """`job` is all that the results depend on. Another job's stay until this one starts to write.

    Attributes:
        resumed: Whether the same job had begun here.
        tasks: Into how many its steps are split, which must not change when it goes on.
        steps: The folder of its finished steps.
    """

    def __init__(self, path: StrPath, job: Any, names: Sequence[str], tasks: int) -> None:
        self.path, digest = Path(path).absolute(), hashlib.sha256(ascii(job).encode()).hexdigest()
        self._own, earlier = (
            {"kind": _KIND, "job": digest, "shards": list(names)},
            _record(self.path),
        )
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file, but shards are written into a folder.")
        if not earlier and any(not x.name.startswith(".") for x in self.path.glob("*")):
            raise InputError(f"{path} holds other files. Write the shards into a new folder.")
        begun = next((self.path / _STEPS).glob(f"{digest}-*"), None)
        self.resumed = earlier.get("job") == digest or begun is not None
        self.tasks = int(begun.name.rpartition("-")[2]) if begun else tasks
        self.steps = self.path / _STEPS / f"{digest}-{self.tasks}"
        if not earlier:
            self.start_writing()

    def start_writing(self) -> None:
        (self.path / _DONE).unlink(missing_ok=True)
        if (earlier := _record(self.path)).get("job") == self._own["job"]:
            return
        names = map(PurePosixPath, earlier.get("shards", ()))
        within = (self.path / x for x in names if not (x.is_absolute() or ".." in x.parts))
        if old := [file for file in within if file.exists()]:
            _log.info("Replacing the %s shard(s) of an earlier job in %s.", len(old), self.path)
        for file in old:
            file.unlink()
        with atomic_file(self.path / _RECORD) as draft:
            draft.write_text(json.dumps(self._own))

    def finish(self) -> None:
        (self.path / _DONE).touch()
        shutil.rmtree(self.path / _STEPS, ignore_errors=True)


def is_one(folder: Path) -> bool:
    return bool(_record(folder))


def is_unfinished(folder: Path) -> bool:
    return is_one(folder) and not (folder / _DONE).exists()


def save_step(file: Path, value: Any) -> None:
    """It takes arrays of numbers, plain values and our named tuples."""
    import msgpack

    with atomic_file(file) as draft:
        draft.write_bytes(msgpack.packb(value, default=_packed, strict_types=True, **_TEXT))


def load_step(file: Path) -> Any:
    import msgpack

    try:
        return msgpack.unpackb(file.read_bytes(), object_hook=_unpacked, **_TEXT)
    except (ValueError, TypeError, KeyError, ImportError, AttributeError) as error:
        raise InputError(f"{file} is damaged ({error}). Delete it, and run again.") from None


def _packed(value: Any) -> Any:
    if isinstance(value, str | np.generic):
        return str(value) if isinstance(value, str) else value.item()
    if isinstance(value, np.ndarray) and value.dtype != object:
        return {"kind": "array", "parts": [value.dtype.str, list(value.shape), value.tobytes()]}
    if isinstance(value, tuple | set):
        kind = f"{type(value).__module__}.{type(value).__name__}".removeprefix("builtins.")
        return {"kind": kind, "parts": list(value)}
    raise TypeError(f"A step cannot hold a {type(value).__name__}.")


def _unpacked(packed: dict[str, Any]) -> Any:
    kind, parts = packed["kind"], packed["parts"]
    if kind == "array":
        return np.frombuffer(parts[2], parts[0]).reshape(parts[1]).copy()
    if kind in _PLAIN:
        return _PLAIN[kind](parts)
    module, _, name = kind.rpartition(".")
    if not module.startswith("smd_jax."):
        raise ValueError(f"it names {kind}")
    return tuple.__new__(getattr(importlib.import_module(module), name), parts)


def _record(folder: Path) -> dict[str, Any]:
    try:
        found = json.loads((folder / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) and found.get("kind") == _KIND else {}
