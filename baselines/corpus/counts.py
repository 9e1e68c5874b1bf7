"""Word counts in bounded memory."""

from collections import Counter
from collections.abc import Mapping


class WordCounts:
    """Exact until there are more than `limit` distinct words; then the rarer half is forgotten."""

    def __init__(self, limit: int = 4_000_000) -> None:
        self._limit = limit
        self._counts: Counter[str] = Counter()

    def add(self, counts: Mapping[str, int]) -> None:
        self._counts.update(counts)
        if len(self._counts) > self._limit:
            self._counts = Counter(dict(self._counts.most_common(self._limit // 2)))

    def commonest(self, words: int | None = None, *, at_least: int = 1) -> dict[str, int]:
        return {word: n for word, n in self._counts.most_common(words) if n >= at_least}
