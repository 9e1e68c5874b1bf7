"""The folder into which a job writes shards. A stopped job goes on from what it finds there.

`_job.json` names the job and its shards, `_steps` holds its finished steps until it ends, and
`_SUCCESS` then says that it has. Readers of Parquet folders pass over such names.
"""

import hashlib
import io
import json
import pickle
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from smd_jax.base import InputError, StrPath
from smd_jax.storage.atomic import atomic_file

_RECORD, _STEPS, _DONE = "_job.json", "_steps", "_SUCCESS"
_KIND = "smd-jax job"
_OF_ARRAYS = {"_frombuffer", "_reconstruct", "scalar", "ndarray", "dtype"}


class JobFolder:
    """`job` is all that the results depend on. Those of any other job are removed.

    Attributes:
        resumed: Whether the same job had begun here.
        tasks: Into how many its steps are split, which must not change when it goes on.
    """

    def __init__(self, path: StrPath, job: Any, names: Sequence[str], tasks: int) -> None:
        self.path, digest = Path(path).absolute(), hashlib.sha256(ascii(job).encode()).hexdigest()
        self.steps, earlier = self.path / _STEPS, _record(self.path)
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{path} is a file, but shards are written into a folder.")
        if not earlier and any(not x.name.startswith(".") for x in self.path.glob("*")):
            raise InputError(f"{path} holds other files. Write the shards into a new folder.")
        self.resumed = earlier.get("job") == digest
        self.tasks: int = earlier["tasks"] if self.resumed else tasks
        (self.path / _DONE).unlink(missing_ok=True)
        if not self.resumed:
            shutil.rmtree(self.steps, ignore_errors=True)
            for name in earlier.get("shards", ()):
                if not ((shard := PurePosixPath(name)).is_absolute() or ".." in shard.parts):
                    (self.path / shard).unlink(missing_ok=True)
            record = {"kind": _KIND, "job": digest, "tasks": tasks, "shards": list(names)}
            with atomic_file(self.path / _RECORD) as draft:
                draft.write_text(json.dumps(record))

    def finish(self) -> None:
        (self.path / _DONE).touch()
        shutil.rmtree(self.steps, ignore_errors=True)


def is_one(folder: Path) -> bool:
    return bool(_record(folder))


def is_unfinished(folder: Path) -> bool:
    return is_one(folder) and not (folder / _DONE).exists()


def save_step(file: Path, value: Any) -> None:
    with atomic_file(file) as draft, draft.open("wb") as stream:
        pickle.dump(value, stream, 5)


def load_step(file: Path) -> Any:
    try:
        return _Plain(io.BytesIO(file.read_bytes())).load()
    except (pickle.UnpicklingError, EOFError, ValueError) as error:
        raise InputError(f"{file} is damaged ({error}). Delete it, and run again.") from None


class _Plain(pickle.Unpickler):
    """It builds arrays and our named tuples, and runs no other code that a file may name."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package == "numpy" and name in _OF_ARRAYS:
            return super().find_class(module, name)
        found = super().find_class(module, name) if package == "smd_jax" else None
        if isinstance(found, type) and issubclass(found, tuple):
            return found
        raise pickle.UnpicklingError(f"it names {module}.{name}")


def _record(folder: Path) -> dict[str, Any]:
    try:
        found = json.loads((folder / _RECORD).read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) and found.get("kind") == _KIND else {}
