"""A corpus, cleaned once into a temporary file that each resource then streams."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from baselines.corpus.formats import read_paragraphs
from baselines.corpus.lines import open_text
from baselines.corpus.parallel import Result, map_chunks
from smd_jax.base import InputError, StrPath
from smd_jax.base.progress import progress
from smd_jax.storage import scratch
from smd_jax.storage.compression import check_expansion
from smd_jax.text.tokens import normalise


@dataclasses.dataclass(frozen=True)
class Corpus:
    """`file` has a paragraph a line, and an empty line after each document."""

    name: str
    file: Path
    tokens: int
    characters: int

    @property
    def description(self) -> str:
        millions = self.tokens / 1e6
        size = f"{millions:,.1f}M" if millions >= 1 else f"{self.tokens:,}"
        return f"{self.name}, {size} tokens"

    def map(self, function: Callable[[list[str]], Result], title: str) -> Iterator[Result]:
        """`function` of each run of lines, in order, computed on every core."""
        with (
            self.file.open(encoding="utf-8") as file,
            progress(title, self.characters, "characters") as advance,
        ):
            for result, size in map_chunks(function, (line.rstrip("\n") for line in file)):
                yield result
                advance(size)

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A folder for working files, on the same disk."""
        return tempfile.TemporaryDirectory(dir=self.file.parent)


def open_corpus(path: StrPath) -> contextlib.AbstractContextManager[Corpus]:
    """Reads a file, or every file under a folder."""
    source = Path(path).expanduser()
    return corpus_of(_paragraphs(_files(source)), source.resolve().name)


@contextlib.contextmanager
def corpus_of(paragraphs: Iterable[str], name: str) -> Iterator[Corpus]:
    """A corpus of these paragraphs, among which an empty string ends a document."""
    with scratch.folder() as folder:
        file, tokens, characters = Path(folder) / "paragraphs.txt", 0, 0
        with scratch.writing(), file.open("w", encoding="utf-8") as out:
            for paragraph in map(normalise, paragraphs):
                characters += out.write(paragraph + "\n")
                tokens += paragraph.count(" ") + bool(paragraph)
        if not tokens:
            raise InputError(f"{name} holds no text.")
        yield Corpus(name, file, tokens, characters)


def _files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    inside = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
    return sorted(source / p for p in inside if not any(part[0] == "." for part in p.parts))


def _paragraphs(files: list[Path]) -> Iterator[str]:
    total = sum(file.stat().st_size for file in files if file.is_file())
    with progress("Reading the corpus", total, "bytes") as advance:
        for file in files:
            with open_text(file) as (text, raw):
                done, read, size = 0, 0, file.stat().st_size
                for number, paragraph in enumerate(read_paragraphs(text, file)):
                    yield paragraph
                    read += len(paragraph) + 1
                    if number % 1000 == 0:
                        check_expansion(file, size, read)
                        advance(raw.tell() - done)
                        done = raw.tell()
            advance(size - done)
            yield ""
