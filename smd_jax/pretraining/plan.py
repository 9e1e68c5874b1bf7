"""The size of a pretraining run. The launcher makes flags from this file, so it imports nothing."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """How much to learn from, and the model's shape.

    Attributes:
        pairs: Draws of pairs for all three teachers to score. Every epoch has them all.
        written_pairs: Likewise from each style of the written groups, beside their labelled pairs.
        cosine_pairs: Draws in each epoch of new pairs that only the sentence encoder scores.
        known_pairs: Draws in each epoch of new pairs whose label follows from how they were made.
        rows, vector_size: The shape of the table.
    """

    pairs: int = 200_000
    written_pairs: int = 30_000
    cosine_pairs: int = 60_000
    known_pairs: int = 90_000
    epochs: int = 6
    rows: int = 48_000
    vector_size: int = 192
    hidden_size: int = 64
    seed: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Extension:
    """The same for the second stage, which adds other languages, names and symbols.

    Attributes:
        lessons: Draws of new pairs in each epoch.
        added_rows: The most that the table grows by.
    """

    lessons: int = 500_000
    added_rows: int = 57_000
    epochs: int = 6
    seed: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Confidence:
    """The same for the weights of the confidence.

    Attributes:
        lists: How many are made up. Most are short.
        epochs: For each of its rounds.
    """

    lists: int = 10_000
    epochs: int = 6
    seed: int = 0
