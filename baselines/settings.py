"""How the two corpus models are trained. Imports nothing heavy, so that `--help` can read it."""

import dataclasses

PREPARED = ("idf", "paragraph-vectors", "skip-thoughts")


@dataclasses.dataclass(frozen=True)
class ParagraphSettings:
    """The first five are the paper's. The epochs and rate were chosen on the STS training years."""

    size: int = 400
    window: int = 8
    negative: int = 20
    sample: float = 1e-5
    min_count: int = 5
    epochs: int = 10
    learning_rate: float = 0.1
    vocabulary: int = 1_000_000
    shard_paragraphs: int = 200_000
    threads: int | None = None  # Every core. Only one thread gives the same model twice.
    seed: int = 0


@dataclasses.dataclass(frozen=True)
class SkipThoughtSettings:
    """Sized for minutes on a CPU. The published encoder has 2,400 units and took two weeks."""

    hidden_size: int = 256
    steps: int = 1200
    batch_size: int = 64
    learning_rate: float = 3e-3
    vocabulary: int = 20_000
    length: int = 30
    noise_words: int = 256
    memory: float = 2.0  # The first bias of the encoders' update gates.
    embedding_scale: float = 0.5
    seed: int = 0
    random_start: bool = False  # As published: no pretrained vectors, and no `memory`.
