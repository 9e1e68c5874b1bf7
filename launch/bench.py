"""Time kernels, training and scoring on this machine, beside their peers.

Equal computations are checked to give equal results. Use an otherwise idle machine. The first run
with PyTorch installed spends some minutes compiling.

Examples:
  smd bench
  smd bench --suites=relation,lstm --sizes=16x64 --nopeers --json
  smd bench --data=quora,mrpc --out=bench.json --plot=bench.png
  smd bench --suites=scoring --model=model --data=pairs.csv --trace=traces
"""

import importlib.util
import json
import logging
import math
import os
import re
import sys
from pathlib import Path

from absl import flags

from launch import runner
from smd_jax.base import InputError
from smd_jax.bench.options import ONLY_AVX2, SUITES, XLA_ONLY_AVX2, Options
from smd_jax.storage.cache import cache_dir

_log = logging.getLogger("launch.bench")

_SUITES = flags.DEFINE_list(
    "suites", None, f"Any of {', '.join(SUITES)}. If unset, all; or relation, if --sizes is given."
)
_SIZES = flags.DEFINE_list(
    "sizes",
    None,
    "Batches for relation and lstm, each PAIRSxTOKENS. If unset, 64x32 and 8x256, and 1x2048 for "
    "the relation. The LSTM reads both texts of each pair.",
)
_WIDTH = flags.DEFINE_integer(
    "width", Options.width, "The hidden and relation size.", lower_bound=1
)
_SECONDS = flags.DEFINE_float(
    "seconds", Options.seconds, "Time spent on each figure of a kernel.", lower_bound=0
)
_PRECISION = flags.DEFINE_enum(
    "precision", Options.precision, ["float32", "bfloat16"], "For the kernels and training."
)
_DATA = flags.DEFINE_list(
    "data",
    ",".join(Options.data),
    "Named sets, files or folders. An epoch is timed on each, and all else on the first.",
)
_MAX_PAIRS = flags.DEFINE_integer(
    "max_pairs",
    None,
    "Time a seeded part of a larger set. If unset, 4,096 pairs for epoch and fast, 2,048 for "
    "embedding, 64 for cross, 1,500 for scoring and 1,000 for wmd. For lists, it counts rows.",
    lower_bound=1,
)
_BATCH_SIZES = flags.DEFINE_list(
    "batch_sizes", ",".join(map(str, Options.batch_sizes)), "Pairs in a training step."
)
_ROWS = flags.DEFINE_integer(
    "rows", Options.rows, "streaming scores this many rows, and ten times as many.", lower_bound=1
)
_MODEL = flags.DEFINE_list(
    "model", [], "Saved models to score with. If unset, the default and an untrained `accurate`."
)
_VECTORS = flags.DEFINE_string(
    "vectors", None, "As for `smd train`. If unset, builtin for scoring and random ones elsewhere."
)
_ENCODER = flags.DEFINE_string(
    "encoder",
    None,
    "A folder or a cached hub name, for accurate, cross and their peers. If unset, the presets'.",
)
_PEERS = flags.DEFINE_bool("peers", Options.peers, "Also time the peers that are installed.")
_AVX2 = flags.DEFINE_bool(
    "avx2", Options.avx2, "On a CPU that has AVX-512 too, hold every library to AVX2."
)
_JSON = flags.DEFINE_bool("json", False, "Print one JSON object, not a table.")
_OUT = flags.DEFINE_string("out", None, "A .json file to write the report to.")
_PLOT = flags.DEFINE_string("plot", None, "A .png, .svg or .pdf file to draw it in.")
_TRACE = flags.DEFINE_string("trace", None, "A folder for a profiler trace of each workload.")

_LISTS = flags.DEFINE_string(
    "lists",
    None,
    "For the lists suite, the public data's folder, with records, names and languages.",
)

_MOST_INPUTS = 2**27  # The LSTM keeps a dozen arrays of this many numbers for its gradient.


def main() -> None:
    options = _options()
    if options.avx2:  # Each library reads its setting once, so this comes before any is imported.
        os.environ |= ONLY_AVX2
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {XLA_ONLY_AVX2}".strip()
        # torch.compile would reuse code that it wrote for vectors of another width, and crash.
        compiled = Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or cache_dir())
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(compiled / "torch-avx2")
    _check_paths(options)
    # JAX would take most of a GPU's memory, and leave none for PyTorch or the timed commands.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

    from smd_jax import ops
    from smd_jax.bench import suite, table
    from smd_jax.storage.atomic import atomic_file

    if options.avx2 and ops.native_kernel() != "avx2":
        raise InputError("--avx2 needs a CPU that has AVX2, and the CPU kernel.")

    def save(report: suite.Report) -> None:
        if _OUT.value:
            with atomic_file(_OUT.value) as draft:
                draft.write_text(json.dumps(report, indent=2) + "\n")

    save(report := suite.run(options, save))
    print(json.dumps(report) if _JSON.value else table.format_report(report), flush=True)
    if _PLOT.value and importlib.util.find_spec("matplotlib") is None:
        _log.warning("There is no plot, because matplotlib is not installed.")
    elif _PLOT.value:
        from smd_jax.bench import plot

        plot.write_plot(report, _PLOT.value)
    if report["failures"] or not report["results"]:
        sys.exit("error: " + ("\n".join(report["failures"]) or "Nothing could be timed."))


def _options() -> Options:
    sizes = None if _SIZES.value is None else [_parse_size(s) for s in _SIZES.value or [""]]
    suites = _SUITES.value
    if suites is None:
        suites = ["relation"] if sizes else list(SUITES)
    if strange := [name for name in suites or [""] if name not in SUITES]:
        raise InputError(f"--suites takes {', '.join(SUITES)}, not '{strange[0]}'.")
    if not math.isfinite(_SECONDS.value):
        raise InputError(f"--seconds must be a finite number, got {_SECONDS.value}.")
    if not all(re.fullmatch("[1-9][0-9]*", size) for size in _BATCH_SIZES.value or [""]):
        raise InputError("--batch_sizes takes whole numbers from 1, such as 8,64.")
    return Options(
        suites=suites,
        sizes=sizes,
        width=_WIDTH.value,
        seconds=_SECONDS.value,
        peers=_PEERS.value,
        avx2=_AVX2.value,
        precision=_PRECISION.value,
        data=[os.path.expanduser(name) for name in dict.fromkeys(_DATA.value)],
        max_pairs=_MAX_PAIRS.value,
        batch_sizes=[int(size) for size in _BATCH_SIZES.value],
        rows=_ROWS.value,
        models=[os.path.expanduser(path) for path in dict.fromkeys(_MODEL.value)],
        vectors=_VECTORS.value,
        encoder=_ENCODER.value,
        trace=_TRACE.value,
        lists=_LISTS.value,
    )


def _parse_size(size: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]*)x([1-9][0-9]*)", size)
    if not match:
        raise InputError(f"--sizes takes PAIRSxTOKENS, such as 64x32, but got '{size}'.")
    pairs, tokens = map(int, match.groups())
    if 2 * pairs * tokens * _WIDTH.value > _MOST_INPUTS:
        raise InputError(
            f"--sizes={size} would not fit in memory. Keep pairs x tokens x width within "
            f"{_MOST_INPUTS // 2:,}."
        )
    return pairs, tokens


def _check_paths(options: Options) -> None:
    """Now, and not after minutes of timing."""
    from smd_jax.storage import folders

    for model in options.models:
        if (kind := folders.read_manifest(model)["kind"]) != "pair model":
            raise InputError(f"{model} holds a saved {kind}. --model takes one from `smd train`.")
    outputs = {"out": (_OUT.value, [".json"]), "plot": (_PLOT.value, [".png", ".svg", ".pdf"])}
    for flag, (path, suffixes) in outputs.items():
        if path is not None and (Path(path).suffix.lower() not in suffixes or Path(path).is_dir()):
            raise InputError(f"--{flag} takes a file whose name ends in {' or '.join(suffixes)}.")
        if path:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
    if options.trace:
        Path(options.trace).mkdir(parents=True, exist_ok=True)


if __name__ == "__main__":
    runner.run(main)
