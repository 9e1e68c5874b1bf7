"""The corpus as gensim reads it: a tokenised paragraph a line, in shards of bounded size."""

import dataclasses
import itertools
from collections import Counter
from pathlib import Path

from baselines.corpus.corpus import Corpus
from baselines.corpus.counts import WordCounts
from baselines.tokens import paragraph_words

_SHORTEST_PARAGRAPH = 5  # Anything shorter is mostly a heading.


@dataclasses.dataclass(frozen=True)
class Documents:
    file: Path
    paragraphs: int
    tokens: int

    def shard(self, index: int, shards: int) -> "Documents":
        """Every `shards`-th paragraph, so that each shard spans the corpus. Replaces the last."""
        file, paragraphs, tokens = self.file.with_name("shard.txt"), 0, 0
        with self.file.open("rb") as source, file.open("wb") as out:
            for line in itertools.islice(source, index, None, shards):
                out.write(line)
                paragraphs, tokens = paragraphs + 1, tokens + line.count(b" ") + 1
        return Documents(file, paragraphs, tokens)


def write_documents(corpus: Corpus, folder: Path) -> tuple[Documents, WordCounts]:
    file, counter, paragraphs, tokens = folder / "documents.txt", WordCounts(), 0, 0
    with file.open("w", encoding="utf-8", newline="") as out:
        for text, counts in corpus.map(_tokenise, "Counting words"):
            out.write(text)
            counter.add(counts)
            paragraphs, tokens = paragraphs + text.count("\n"), tokens + counts.total()
    return Documents(file, paragraphs, tokens), counter


def _tokenise(paragraphs: list[str]) -> tuple[str, Counter[str]]:
    tokenised = map(paragraph_words, paragraphs)
    text = "".join(
        " ".join(words) + "\n" for words in tokenised if len(words) >= _SHORTEST_PARAGRAPH
    )
    return text, Counter(text.split())
