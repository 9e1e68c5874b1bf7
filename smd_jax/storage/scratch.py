"""Working files in the temporary folder, whose faults name that folder."""

import contextlib
import errno
import io
import os
import tempfile
from collections.abc import Iterator
from typing import IO, Any

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """For a block that writes to the temporary folder, and nowhere else."""
    try:
        yield
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        cause = f"The temporary folder {tempfile.gettempdir()} is full ({os.strerror(error.errno)})"
        raise OSError(error.errno, f"{cause}. Point TMPDIR at another disk.") from error


def folder() -> tempfile.TemporaryDirectory[str]:
    """A new folder. Fill it within `writing`."""
    with writing():
        return tempfile.TemporaryDirectory(prefix="smd-")


@contextlib.contextmanager
def file() -> Iterator[IO[bytes]]:
    """A new file, for a block that may write elsewhere too."""
    with writing():
        handle = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    with handle, io.BufferedRandom(_File(handle.fileno(), "r+", closefd=False)) as buffered:
        yield buffered


class _File(io.FileIO):
    def write(self, content: Any) -> int:
        with writing():
            return super().write(content)
