"""Time the relation layer on this machine, beside the same layer under torch.compile.

    smd bench
    smd bench --sizes=16x64 --nopeers --json

Outputs and gradients are checked to agree. Use an otherwise idle machine. A first run with PyTorch
takes about two minutes, most of it compiling.
"""

import json
import math
import re

from absl import flags

from launch import runner
from smd_jax.errors import InputError

_SIZES = flags.DEFINE_list("sizes", "64x32,8x256", "Batches to time, each PAIRSxTOKENS.")
_WIDTH = flags.DEFINE_integer("width", 100, "The hidden and relation size.", lower_bound=1)
_SECONDS = flags.DEFINE_float("seconds", 0.5, "Time spent on each figure.", lower_bound=0)
_PEERS = flags.DEFINE_bool("peers", True, "Also time PyTorch, if it is installed.")
_JSON = flags.DEFINE_bool("json", False, "Print one JSON object, not a table.")

# The reference holds several arrays with a number for each pair of tokens and each channel.
_MAX_ELEMENTS = 2**28


def main(words: list[str]) -> None:
    runner.refuse_words(words)
    sizes = [_parse_size(size) for size in _SIZES.value or [""]]
    if not math.isfinite(_SECONDS.value):
        raise InputError(f"--seconds must be a finite number, got {_SECONDS.value}.")

    from smd_jax.bench import suite, table

    report = suite.run(sizes, _WIDTH.value, _SECONDS.value, _PEERS.value)
    print(json.dumps(report) if _JSON.value else table.format_report(report))


def _parse_size(size: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]*)x([1-9][0-9]*)", size)
    if not match:
        raise InputError(f"--sizes takes PAIRSxTOKENS, such as 64x32, but got '{size}'.")
    pairs, tokens = map(int, match.groups())
    if pairs * tokens**2 * _WIDTH.value > _MAX_ELEMENTS:
        raise InputError(
            f"--sizes={size} is too large for the reference layer, which builds every pair. Keep "
            f"pairs x tokens x tokens x width within {_MAX_ELEMENTS:,}."
        )
    return pairs, tokens


if __name__ == "__main__":
    runner.run(main)
