"""A study's results: kept as they come, so that it can be stopped and go on, and shown."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from smd_jax.base import InputError
from smd_jax.storage import folders
from smd_jax.storage.atomic import atomic_file

Record = dict[str, Any]
_VERSION = 1


class Log:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.records: list[Record] = []
        if file.exists():
            stored = folders.read_json(file)
            if not isinstance(stored, dict) or stored.get("version") != _VERSION:
                raise InputError(f"{file} is not a study that this release wrote. Change --out.")
            self.records = stored["records"]

    def find(self, key: Record) -> Record | None:
        return next((record for record in self.records if key.items() <= record.items()), None)

    def add(self, record: Record) -> Record:
        self.records.append(record)
        with atomic_file(self._file) as draft:
            folders.write_json(draft, {"version": _VERSION, "records": self.records})
        return record


def mean_and_spread(values: Sequence[float]) -> str:
    spread = f" ± {np.std(values, ddof=1):.3f}" if len(values) > 1 else ""
    return f"{np.mean(values):.3f}{spread}"
