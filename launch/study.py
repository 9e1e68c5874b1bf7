"""Repeat the experiments behind the published figures. Prints tables, and draws a plot in --out.

`presets` trains each preset on each named set, beside the usual alternatives. `hypothesis` asks
whether a relation layer learns the Earth Mover's Distance. `duplicates` measures `smd dedupe`
beside its peers. Runs already recorded in --out are not made again, so a study can be stopped and
go on. `deletion` sets the words that `smd explain` ranks highest against random ones.

Examples:
  smd study presets --methods=mover,fast --data=mrpc,stsb --out=study
  smd study hypothesis --out=study
  smd study duplicates --parts=quora --methods=mover,semhash --out=study
  smd study deletion --model=model
"""

from pathlib import Path

from absl import flags

from launch import runner
from smd_jax.errors import InputError

_OUT = flags.DEFINE_string("out", None, "The folder for the records, models and plots.")
_DATA = flags.DEFINE_list(
    "data", None, "Named sets. If unset, the six public ones for presets, and otherwise stsb."
)
_METHODS = flags.DEFINE_list(
    "methods",
    None,
    "For presets: tfidf, static-cosine, mover, minilm-cosine, fast, accurate and, only if named, "
    "paper. For duplicates: semhash, minilm-mining, mover and fast. If unset, all those.",
)
_PARTS = flags.DEFINE_list(
    "parts", "defaults,quora,questions", "For duplicates: any of these, and million."
)
_CORPUS = flags.DEFINE_string("corpus", None, "For the million: Wikipedia, as for `smd prepare`.")
_VECTORS = flags.DEFINE_string("vectors", None, "For the paper preset, and for hypothesis.")
_MODEL = flags.DEFINE_list("model", [], "For deletion: saved models, seeds of one another.")
_SPLIT = flags.DEFINE_enum("split", "test", ["dev", "test"], "For deletion.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each trained model.", lower_bound=1)

_PUBLIC_SETS = ["mrpc", "quora", "sick-e", "sick-r", "stsb", "sts16"]


def main(words: list[str]) -> None:
    if words not in (["presets"], ["hypothesis"], ["duplicates"], ["deletion"]):
        raise InputError("Give one study: presets, hypothesis, duplicates or deletion.")
    _check("--data", _DATA.value or [], [*_PUBLIC_SETS, "sample"])
    if words == ["deletion"]:
        from baselines.studies import deletion

        for name in _DATA.value or ["stsb"]:
            print(deletion.tables(deletion.run(_MODEL.value, name, _SPLIT.value)))
        return
    if not _OUT.value:
        raise InputError("Give --out=FOLDER, for the study's records.")
    folder = Path(_OUT.value)
    if words == ["duplicates"]:
        _duplicates(folder)
        return

    from baselines.studies import hypothesis, presets

    if words == ["presets"]:
        methods = _methods([name for name in presets.METHODS if name != "paper"], "paper")
        sets = _DATA.value or _PUBLIC_SETS
        runs = presets.run(methods, sets, _SEEDS.value, _VECTORS.value, folder)
        print(presets.tables(runs))
        presets.plot(runs, folder / "presets.png")
        return
    for name in _DATA.value or ["stsb"]:
        runs = hypothesis.run(name, _SEEDS.value, _VECTORS.value, folder)
        print(hypothesis.tables(runs))
        hypothesis.plot(runs, folder / f"hypothesis-{name}.png")


def _duplicates(folder: Path) -> None:
    parts = _PARTS.value
    _check("--parts", parts or [""], ["defaults", "quora", "questions", "million"])
    if "million" in parts and not _CORPUS.value:
        raise InputError("The million texts come from Wikipedia: give it with --corpus.")

    from baselines.studies import duplicate_defaults, duplicate_scale, duplicates

    methods = _methods(list(duplicates.METHODS))
    if "defaults" in parts:
        print(duplicate_defaults.table(duplicate_defaults.run(folder)), end="\n\n")
    if "quora" in parts:
        print(duplicates.table(duplicates.run(methods, _SEEDS.value, folder)), end="\n\n")
    if lists := [part for part in parts if part in ("questions", "million")]:
        print(duplicate_scale.table(duplicate_scale.run(lists, methods, _CORPUS.value, folder)))


def _methods(usual: list[str], *others: str) -> list[str]:
    methods = usual if _METHODS.value is None else _METHODS.value
    _check("--methods", methods or [""], [*usual, *others])
    return methods


def _check(flag: str, given: list[str], known: list[str]) -> None:
    if strange := [name for name in given if name not in known]:
        raise InputError(f"{flag} takes {', '.join(known)}, not '{strange[0]}'.")


if __name__ == "__main__":
    runner.run(main)
