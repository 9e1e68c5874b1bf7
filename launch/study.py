"""Repeat the experiments behind the published figures. Prints tables, and draws a plot in --out.

`presets` trains each preset on each named set, beside the usual alternatives. `hypothesis` asks
whether a relation layer learns the Earth Mover's Distance. Runs already recorded in --out are not
made again, so a study can be stopped and go on.

Examples:
  smd study presets --methods=mover,fast --data=mrpc,stsb --out=study
  smd study hypothesis --out=study
"""

from pathlib import Path

from absl import flags

from launch import runner
from smd_jax.errors import InputError

_OUT = flags.DEFINE_string("out", None, "The folder for the records, models and plots. Required.")
_DATA = flags.DEFINE_list(
    "data", None, "Named sets. If unset, the six public ones for presets, and stsb for hypothesis."
)
_METHODS = flags.DEFINE_list(
    "methods",
    "tfidf,static-cosine,mover,minilm-cosine,fast,accurate",
    "For presets: any of these, and paper.",
)
_VECTORS = flags.DEFINE_string("vectors", None, "For the paper preset, and for hypothesis.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each trained model.", lower_bound=1)

_PUBLIC_SETS = ["mrpc", "quora", "sick-e", "sick-r", "stsb", "sts16"]


def main(words: list[str]) -> None:
    if words not in (["presets"], ["hypothesis"]) or not _OUT.value:
        raise InputError("Give one study, presets or hypothesis, and --out=FOLDER.")
    _check("--data", _DATA.value or [], [*_PUBLIC_SETS, "sample"])

    from baselines.studies import hypothesis, presets

    folder = Path(_OUT.value)
    if words == ["presets"]:
        _check("--methods", _METHODS.value or [""], list(presets.METHODS))
        sets = _DATA.value or _PUBLIC_SETS
        runs = presets.run(_METHODS.value, sets, _SEEDS.value, _VECTORS.value, folder)
        print(presets.tables(runs))
        presets.plot(runs, folder / "presets.png")
        return
    for name in _DATA.value or ["stsb"]:
        runs = hypothesis.run(name, _SEEDS.value, _VECTORS.value, folder)
        print(hypothesis.tables(runs))
        hypothesis.plot(runs, folder / f"hypothesis-{name}.png")


def _check(flag: str, given: list[str], known: list[str]) -> None:
    if strange := [name for name in given if name not in known]:
        raise InputError(f"{flag} takes {', '.join(known)}, not '{strange[0]}'.")


if __name__ == "__main__":
    runner.run(main)
