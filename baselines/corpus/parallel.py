"""Maps a function over a stream on every core, in order and in bounded memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import joblib

Result = TypeVar("Result")
_CHUNK_CHARACTERS = 500_000


def map_chunks(
    function: Callable[[list[str]], Result], texts: Iterable[str]
) -> Iterator[tuple[Result, int]]:
    """Yields `function(chunk)` and the chunk's size in characters, for runs of `texts`."""
    chunks, cores = _chunks(texts), joblib.cpu_count()  # It knows a container's limit.
    # In rounds, because joblib would otherwise pile up results that the caller is slow to take.
    while batch := list(itertools.islice(chunks, 4 * cores)):
        workers = joblib.Parallel(cores if len(batch) > 1 else 1, return_as="generator")
        results = workers(joblib.delayed(function)(chunk) for chunk in batch)
        yield from zip(results, map(_size, batch), strict=True)


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk, size = [], 0
    for text in texts:
        chunk.append(text)
        size += len(text) + 1
        if size >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _size(chunk: list[str]) -> int:
    return sum(map(len, chunk)) + len(chunk)
