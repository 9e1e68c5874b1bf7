"""An index's folder. Its arrays are mapped, so that a large one opens at once."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smd_jax.base import InputError, StrPath, option
from smd_jax.conflicts.records import Record, joined
from smd_jax.inference.neighbours import Cells
from smd_jax.matching import scoring
from smd_jax.matching.confidence.values import Columns
from smd_jax.matching.keywords import Keywords
from smd_jax.matching.prepared import Groups, Prepared, Rule, rounded
from smd_jax.matching.records import Records, first_rows
from smd_jax.matching.scorer import ListScorer
from smd_jax.matching.spelling import Spellings
from smd_jax.matching.statistics import Statistics
from smd_jax.storage import folders
from smd_jax.storage.atomic import check_writable
from smd_jax.tables import stored_cells
from smd_jax.tables.stored_rows import Rows, StoredTexts
from smd_jax.text.postings import Postings

_log = logging.getLogger(__name__)

KIND, VERSION = "index", 4
_MAPPED = 3  # The first version whose arrays are mapped. It has no confidences.
_ROWS, _TEXTS = "rows.arrow", "texts.arrow"
_CHECKED = 2**25  # On opening, a file of more bytes is checked by its size alone.


class Stored(NamedTuple):
    """Where an index was last opened or saved, its checksum, and whether it opened as it was."""

    folder: Path
    checksum: str | None
    current: bool = True


def save(path: StrPath, prepared: Prepared, scorer: ListScorer, last: Stored | None) -> Stored:
    """The caller holds the lock."""
    again = last and last.folder == Path(path).resolve() and is_index(path)
    if last and again and folders.open_folder(path, KIND, VERSION).get("checksum") != last.checksum:
        advice = "and saving would undo that. Load it again, or save to another folder."
        raise InputError(f"{path} has changed since this index was opened, {advice}")
    records, (_, runs, prose, *_), vectors, cells, groups, rule, *_ = prepared
    spellings = prepared.statistics.spellings
    arrays = {"of_row": records.of_row, "firsts": records.firsts, "totals": spellings.totals}
    parts: dict[str, Any] = {"repeats": records.repeats, "spellings": spellings.postings}
    parts |= {"runs": runs, "groups": groups} | ({"cells": cells} if cells else {})
    for name, part in parts.items():
        arrays |= {f"{name}-{key}": array for key, array in part._asdict().items()}
    manifest = {"rule": rule._asdict() | {"probes": scorer.probes()}, "rows": len(records.of_row)}
    with folders.write_folder(path, KIND, VERSION, manifest | {"prose": prose}) as draft:
        records.table.write(draft / _ROWS)
        StoredTexts.write(draft / _TEXTS, records.row_texts)
        for name, array in (arrays | {"vectors": vectors}).items():
            folders.write_array(draft / f"{name}.npy", array)
    return Stored(Path(path).resolve(), folders.read_manifest(path)["checksum"])


def load(path: StrPath, scorer: ListScorer, or_mover: bool) -> tuple[Prepared, ListScorer, Stored]:
    """An index moves between the default model and the English one. It refuses any other."""
    prepared, manifest = opened(path)
    probes, current = manifest["rule"]["probes"], manifest["version"] >= _MAPPED
    fits = scorer.gives(probes)
    if not fits and or_mover and (mover := ListScorer.of("mover")).gives(probes):
        scorer = mover
    elif not fits:
        default, english = ListScorer.of(None), ListScorer.of("english")
        if not all(default.gives(x) or english.gives(x) for x in (probes, scorer.probes())):
            advice = f"Give that one as {option('model')}, or make a new index."
            raise InputError(f"{path} was made with another model. {advice}")
        _log.warning(
            "%s was made %s %s, so its texts are read again. Its groups and ids stay.",
            *(path, "with" if english.gives(probes) else "without", option("model", "english")),
        )
        prepared, current = prepared._replace(vectors=Prepared().vectors, cells=None), False
    stored = Stored(Path(path).resolve(), manifest.get("checksum"), current)
    return prepared if current else prepared.changed(prepared.records, scorer), scorer, stored


def is_index(path: StrPath) -> bool:
    """Whether it is a saved folder, as opposed to a table or a folder of tables."""
    return Path(path, folders.MANIFEST).is_file()


def columns(path: StrPath) -> list[str] | None:
    """Those that its texts are from, without opening it."""
    with folders.loading(path, KIND, VERSION, checked_bytes=0) as manifest:
        return manifest["rule"]["columns"]


@contextlib.contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Waits until no other process or thread is using the folder. A lock ends with its process."""
    import filelock

    check_writable(folder := Path(path).resolve(), replaced=True)
    lock = filelock.FileLock(folder.with_name(f".{folder.name}.lock"), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        _log.info("Waiting for another process to finish with %s.", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def opened(path: StrPath) -> tuple[Prepared, dict[str, Any]]:
    """As it is stored, with no model, and its manifest."""
    with contextlib.ExitStack() as stack:
        folders.read_manifest(path)
        with contextlib.suppress(OSError, InputError):  # It is locked if it can be written at all.
            stack.enter_context(locked(path))
        manifest = stack.enter_context(folders.loading(path, KIND, VERSION, checked_bytes=_CHECKED))
        given = {"additions": manifest.get("additions", {}), **manifest["rule"]}
        del given["probes"]
        prepared = (_mapped if manifest["version"] >= _MAPPED else _earlier)(Path(path), manifest)
        return prepared._replace(rule=Rule(**given)), manifest


def _mapped(folder: Path, manifest: dict[str, Any]) -> Prepared:
    def array(name: str) -> Any:
        if name == "groups-confidences" and manifest["version"] == _MAPPED:
            return np.where(array("groups-keeps"), 1, np.nan)
        return np.asarray(folders.map_array(folder / f"{name}.npy"))

    def part(kind: Any, name: str) -> Any:
        return kind(*(array(f"{name}-{key}") for key in kind._fields))

    table, texts = Rows.read(folder / _ROWS), StoredTexts(folder / _TEXTS)
    records = Records(table, texts, array("of_row"), array("firsts"), part(Postings, "repeats"))
    spellings = Spellings(part(Postings, "spellings"), array("totals"), len(records.firsts))
    keywords = Keywords(records.texts, len(records.firsts))
    statistics = Statistics(
        spellings, part(Postings, "runs"), manifest["prose"], keywords, spellings.size
    )
    cells = part(Cells, "cells") if "cells-centres.npy" in manifest["files"] else None
    groups = part(Groups, "groups")
    return Prepared(records, statistics, array("vectors"), cells, groups, columns=Columns(records))


def _earlier(folder: Path, manifest: dict[str, Any]) -> Prepared:
    """Formats 1 and 2 have no statistics and no parts of scores. A row has its text last."""
    folders.open_folder(folder, KIND, VERSION)
    arrays = folders.read_arrays(folder / "texts.safetensors")
    names, rows, *more = folders.read_json(folder / "rows.json")
    table, of_row, ids = Rows(), arrays["of_row"], arrays["ids"]
    for columns in stored_cells.from_json(names[:-1], rows, more[0] if more else {}):
        table += Rows.of(list(columns), list(map(list, zip(*columns.values(), strict=True))))
    # Format 1 kept only a record's joined text, and the names of the first list's columns.
    places = [names.index(x) for x in manifest["rule"]["columns"] if x in names[:-1]]
    texts = [row[-1] for row in rows]
    for row, cells in enumerate([row[i] for i in places] for row in rows):
        texts[row] = Record(cells) if len(cells) > 1 and joined(cells) == texts[row] else texts[row]
    for row, fields in zip(first_rows(of_row), more[1] if more[1:] else (), strict=False):
        texts[row] = Record(fields) if fields else texts[row]
    parts = np.full((len(ids), len(scoring.PARTS)), np.nan)
    parts[:, scoring.SCORE], keeps = arrays["scores"], arrays["keepers"] == np.arange(len(ids))
    groups = Groups(
        ids, keeps, np.ones(len(ids), bool), parts, np.where(keeps, 1, np.nan), len(ids)
    )
    records = Records().extended(table, texts, of_row)
    return Prepared(records, vectors=rounded(arrays["vectors"].astype("f4")), groups=groups)
