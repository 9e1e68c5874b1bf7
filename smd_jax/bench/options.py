"""What a run is asked to time. The launcher takes its defaults from here, so it imports little."""

import dataclasses
from collections.abc import Sequence

SUITES = (
    "relation",
    "lstm",
    "epoch",
    "embedding",
    "fast",
    "cross",
    "scoring",
    "wmd",
    "startup",
    "streaming",
    "lists",
)
USUAL_SIZES = ((64, 32), (8, 256))
# What holds our kernels, PyTorch and its two libraries to AVX2.
ONLY_AVX2 = {
    "SMD_CPU_INSTRUCTIONS": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}
# YNNPACK, which multiplies for XLA, ignores the first flag. Without it XLA takes oneDNN's products.
XLA_ONLY_AVX2 = "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type="


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of `smd bench`. `sizes` holds (pairs, tokens). `trace` and `lists` are folders."""

    suites: Sequence[str] = SUITES
    sizes: Sequence[tuple[int, int]] | None = None
    width: int = 100
    seconds: float = 0.3
    peers: bool = True
    avx2: bool = False
    precision: str = "float32"
    data: Sequence[str] = ("sample",)
    max_pairs: int | None = None
    batch_sizes: Sequence[int] = (8, 64)
    rows: int = 10_000
    models: Sequence[str] = ()
    vectors: str | None = None
    encoder: str | None = None
    trace: str | None = None
    lists: str | None = None
