"""Folders on the Hugging Face Hub, fetched into its cache."""

import contextlib
import copy
import logging
import os
import posixpath
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

from smd_jax.base import InputError, StrPath
from smd_jax.storage import cache, folders

_log = logging.getLogger(__name__)

_NAME = re.compile(r"(?P<name>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(?:@(?P<revision>\w[\w./-]*))?", re.A)
# A stranger's manifest may list anything. We store only data, and only below the folder.
_OUR_FILE = re.compile(r"(?:\w[\w.-]*/)*\w[\w.-]*\.(?:json|safetensors|npy)|NOTICE\.md", re.A)
_TIMEOUT_SECONDS = 5


class Unavailable(Exception):
    """Neither the hub nor its cache has the files. The message is the cause, in a few words."""


class Absent(Unavailable):
    """The hub says that the model has no such file."""


class NoManifest(InputError):
    """The hub knows the name, but not as a folder that we saved."""


def saved_folder(source: StrPath) -> StrPath:
    """`source` if it is a path, or else the cached copy of `owner/name[@revision]`."""
    named = _NAME.fullmatch(source) if isinstance(source, str) else None
    if not named or os.path.lexists(source):
        return source
    if os.path.isdir(named["owner"]) and not named["revision"]:  # Most likely a slip of the hand.
        raise InputError(f"{source}: no such folder. If it is a hub name, write {source}@main.")
    try:
        return _newest(named["name"], named["revision"] or "main", folders.MANIFEST, _listed)
    except Unavailable as error:
        raise (NoManifest if isinstance(error, Absent) else InputError)(
            f"{source}: no such folder, and it could not be fetched from the hub ({error})."
        ) from None


def find_model(source: StrPath) -> "StrPath | Checkpoint":
    """As `saved_folder`, unless `source` is a model that another library saved."""
    if os.path.lexists(source):
        theirs = any(os.path.isfile(Path(source, file)) for file in Checkpoint.MARKS)
        ours = os.path.exists(Path(source, folders.MANIFEST))
        return Checkpoint(os.fspath(source)) if theirs and not ours else source
    if not isinstance(source, str):
        return source
    if not _NAME.fullmatch(source):
        if _NAME.fullmatch(f"owner/{source}") and not folders.set_aside(source):
            raise InputError(f"{source}: no such folder. A name on the hub is OWNER/NAME.")
        return source
    if _cached_checkpoint(source) and not cached(source, folders.MANIFEST):
        return Checkpoint(source)
    try:
        return saved_folder(source)
    except NoManifest:
        pass
    try:
        return Checkpoint(source)
    except Unavailable as cause:
        raise InputError(
            f"{source}: no such folder, and it could not be fetched from the hub ({cause})."
        ) from None


class Checkpoint:
    """A Hugging Face model in a folder, or at `NAME[@REVISION]` on the hub.

    Files are fetched one by one as they are needed, all of one commit. The cache is tried first, so
    a second run needs no network.
    """

    MARKS = CONFIG, MODULES = "config.json", "modules.json"  # Every model has one or both.

    def __init__(self, source: str) -> None:
        self.source, self._name, self._inside = source, "", ""
        self._folder = Path(source).expanduser()
        if self._folder.is_dir():
            return
        if source.startswith((".", "/", "~")):
            raise InputError(f"{source}: no such folder.")
        self._name, _, revision = source.partition("@")
        self._folder = _cached_checkpoint(source) or self._first_fetch(revision or "main")

    def within(self, folder: str) -> Self:
        """The same model, with files looked for in one of its folders."""
        inner = copy.copy(self)
        inner._inside = self.place(folder)
        return inner

    def place(self, file: str) -> str:
        """The file's path from the top of the model."""
        return posixpath.normpath(posixpath.join(self._inside, file))

    def require(self, file: str) -> Path:
        if found := self.find(file, certain=True):
            return found
        raise InputError(f"{self.source} has no {self.place(file)}, which is needed to run it.")

    def find(self, file: str, *, certain: bool = False) -> Path | None:
        """The file, or None if the model lacks it. If the hub cannot say which, that is an error.

        With `HF_HUB_OFFLINE` the cache stands for the hub, unless the answer must be `certain`.
        """
        if not _OUR_FILE.fullmatch(file := self.place(file)):
            raise InputError(f"{self.source} is damaged: {file!r:.80} is not a file inside it.")
        path = self._folder / file
        if self._name and not path.is_file() and not self._known_absent(file):
            from huggingface_hub import constants

            if certain or not constants.HF_HUB_OFFLINE:
                self._fetch(file)
        return path if path.is_file() else None

    def _first_fetch(self, revision: str) -> Path:
        for file in self.MARKS:
            with contextlib.suppress(Absent):
                return _newest(self._name, revision, file, lambda _: ())
        raise Unavailable(f"the hub has no {' or '.join(self.MARKS)} under that name")

    def _known_absent(self, file: str) -> bool:
        from huggingface_hub import try_to_load_from_cache

        noted = try_to_load_from_cache(self._name, file, revision=self._folder.name) is not None
        return noted or self._absence(file).exists()

    def _absence(self, file: str) -> Path:
        """Our note of a 404, so that the next run needs no network."""
        from huggingface_hub import constants

        place = f"{constants.ENDPOINT} {self._name} {self._folder.name} {file}"
        return cache.cache_dir() / "absent" / cache.key(place)

    def _fetch(self, file: str) -> None:
        import huggingface_hub

        try:
            if _exists(self._name, file, self._folder.name):
                huggingface_hub.hf_hub_download(self._name, file, revision=self._folder.name)
                return
        except Exception as error:  # As in `_newest`.
            raise Unavailable(_reason(error)) from None
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            self._absence(file).parent.mkdir(parents=True, exist_ok=True)
            self._absence(file).touch()


_Rest = Callable[[Path], Iterable[str]]  # The other files, given a folder that holds the first.


def _cached_checkpoint(source: str) -> Path | None:
    return next(filter(None, (cached(source, file) for file in Checkpoint.MARKS)), None)


def _listed(folder: Path) -> list[str]:
    return [name for name in folders.read_manifest(folder)["files"] if _OUR_FILE.fullmatch(name)]


def _newest(name: str, revision: str, first: str, rest: _Rest) -> Path:
    import huggingface_hub

    if re.fullmatch("[0-9a-f]{40}", revision) and (old := cached(name, first, rest, revision)):
        return old
    commit = None
    try:
        commit = _commit(name, first, revision)
        # Every file is of one commit. The cache's name for it moves last, when the folder is whole.
        folder = Path(huggingface_hub.hf_hub_download(name, first, revision=commit)).parent
        for file in rest(folder):
            huggingface_hub.hf_hub_download(name, file, revision=commit)
        huggingface_hub.hf_hub_download(name, first, revision=revision)
        return folder
    except InputError:
        raise
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        cause, absent = _reason(error), commit is None and _is_absence(error)
    if not (old := cached(name, first, rest, revision)):
        raise (Absent if absent else Unavailable)(cause)
    if not huggingface_hub.constants.HF_HUB_OFFLINE:
        _log.warning("Using the cached copy of %s, which may be old: %s.", name, cause)
    return old


def _commit(name: str, file: str, revision: str) -> str | None:
    """Asked before a download, which would try again for half a minute with no network."""
    import huggingface_hub

    address = huggingface_hub.hf_hub_url(name, file, revision=revision)
    return huggingface_hub.get_hf_file_metadata(address, timeout=_TIMEOUT_SECONDS).commit_hash


def _exists(name: str, file: str, commit: str) -> bool:
    try:
        _commit(name, file, commit)
    except Exception as error:  # As in `_newest`.
        if not _is_absence(error):
            raise
        return False
    return True


def _is_absence(error: Exception) -> bool:
    """True only for a 404 that is about the file. A mirror's has no code to say so."""
    from huggingface_hub import errors

    of_model = isinstance(error, errors.RepositoryNotFoundError | errors.RevisionNotFoundError)
    response = error.response if isinstance(error, errors.HfHubHTTPError) else None
    return not of_model and response is not None and response.status_code == 404


def cached(
    name: str, first: str, rest: _Rest = lambda _: (), revision: str = "main"
) -> Path | None:
    """The folder in which this machine has those files of `NAME[@REVISION]`, if it does."""
    from huggingface_hub import try_to_load_from_cache

    name, _, given = name.partition("@")
    try:
        found = try_to_load_from_cache(name, first, revision=given or revision)
    except ValueError:  # Not a valid name.
        return None
    if not isinstance(found, str):
        return None
    folder = Path(found).parent
    return folder if all((folder / file).is_file() for file in rest(folder)) else None


def _reason(error: Exception) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(error.__cause__, Exception):
        error = error.__cause__  # What kept the client from asking.
    reasons = {
        errors.OfflineModeIsEnabled: "HF_HUB_OFFLINE is set",
        errors.GatedRepoError: "the hub gives it only to those whom its owner lets in",
        errors.RepositoryNotFoundError: "the hub has no such name, or it is private",
        errors.RevisionNotFoundError: "the hub has no such revision of it",
    }
    for kind, reason in reasons.items():
        if isinstance(error, kind):
            return reason
    if isinstance(error, errors.HfHubHTTPError) and error.response is not None:
        file = str(error.response.url).rpartition("/")[2]
        # Every model is first asked for a manifest, which most do not have and do not need.
        about = "" if file == folders.MANIFEST and not _is_absence(error) else f" for {file}"
        return f"the hub answered {error.response.status_code}{about}"
    return "fetching failed: " + (str(error).strip() or type(error).__name__).splitlines()[0]
