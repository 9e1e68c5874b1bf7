"""Public files: found in the data folder or the cache, or else downloaded and checked."""

import contextlib
import dataclasses
import hashlib
import logging
import os
from pathlib import Path

from smd_jax.base import InputError
from smd_jax.base.progress import progress
from smd_jax.storage.atomic import atomic_file
from smd_jax.storage.cache import cache_dir, key

_log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 20
# Hashing gigabytes on each use is too slow, so a larger file is checked again only if it changes.
_RECHECKED_BYTES = 64 << 20


@dataclasses.dataclass(frozen=True)
class Remote:
    """A public file. `path` is relative to the data folder; `checksum` is `algorithm:digits`."""

    path: str
    url: str
    checksum: str


def fetch(remote: Remote, *, advice: str = "") -> Path:
    """The file from `SMD_DATA_DIR`, the cache or the network, in that order.

    `advice` ends the error message if it cannot be had.
    """
    folder = _data_dir()
    if folder and (brought := folder / remote.path).is_file():
        if not _looks_whole(brought, remote):
            _log.warning("%s differs from the published file, so results may too.", brought)
        return brought
    cached = cache_dir() / remote.path
    if not _looks_whole(cached, remote):
        try:
            _download_once(remote, cached)
        except OSError as error:
            unused = f"{cached} is cut or is another file. " if cached.is_file() else ""
            raise InputError(
                f"{unused}Could not download {remote.url}: {_reason(error)}. Bring that file and "
                f"save it as {where_to_put(remote.path)}. {advice}".strip()
            ) from error
    return cached


def find(path: str) -> Path | None:
    """A file that the user brought to the data folder or the cache, if it is there."""
    places = (folder / path for folder in (_data_dir(), cache_dir()) if folder)
    return next((place for place in places if place.is_file()), None)


def where_to_put(path: str) -> str:
    """Words for an error message that say where a file is looked for."""
    if folder := _data_dir():
        return str(folder / path)
    return f"{cache_dir() / path}, or as {path} in a folder that SMD_DATA_DIR names"


def _data_dir() -> Path | None:
    chosen = os.environ.get("SMD_DATA_DIR")
    return Path(chosen).expanduser() if chosen else None


def _looks_whole(file: Path, remote: Remote) -> bool:
    if not file.is_file():
        return False
    status = file.stat()
    if status.st_size <= _RECHECKED_BYTES:
        return _matches(file, remote)
    identity = f"{file.resolve()}|{status.st_size}|{status.st_mtime_ns}|{remote.checksum}"
    stamp = cache_dir() / "checked" / key(identity)
    if stamp.exists():
        return True
    if not _matches(file, remote):
        return False
    with contextlib.suppress(OSError):  # A read-only cache costs only time.
        stamp.parent.mkdir(parents=True, exist_ok=True)
        stamp.touch()
    return True


def _matches(file: Path, remote: Remote) -> bool:
    algorithm, _, digits = remote.checksum.lower().rpartition(":")
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm or "sha256").hexdigest() == digits


def _download_once(remote: Remote, target: Path) -> None:
    import filelock
    import requests

    target.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(target.with_name(f".{target.name}.lock")):
        if _looks_whole(target, remote):  # Another process fetched it while we waited.
            return
        _log.info("Downloading %s", remote.url)
        with (
            atomic_file(target) as draft,
            requests.get(remote.url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
        ):
            response.raise_for_status()
            size = int(response.headers.get("content-length", 0)) / 1e3
            with draft.open("wb") as file, progress(target.name, size, "kB") as advance:
                for block in response.iter_content(1 << 16):
                    advance(file.write(block) / 1e3)
            if not _matches(draft, remote):
                raise OSError("what arrived has the wrong checksum, and was discarded")


def _reason(error: OSError) -> str:
    """The cause in a few words, where `requests` gives a paragraph of nested exceptions."""
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.Timeout):
        return "the server did not answer in time"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate could not be verified"
    if isinstance(error, requests.RequestException):
        return "the connection failed or was cut"
    return str(error)
