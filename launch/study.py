"""Repeat the experiments behind the published figures. Prints tables, and draws a plot in --out.

`no-labels` measures the pretrained model beside its peers, as `languages` and `names` do in other
languages and on lists of names. `presets` trains each preset on each named set, beside the usual
alternatives, and `few-labels` does so on 100 and 1,000 of its pairs. `paper` trains the paper's
model and its comparisons until dev stops improving, and `reproduce` gives the SemEval-2016 table as
well. `hypothesis` asks whether a relation layer learns the Earth Mover's Distance. `duplicates`
measures `smd dedupe` beside its peers, and `lists` measures catalogues, messages and citations.
`confidence` measures it on lists of records, beside Splink, and `long-texts` on tickets and
articles. `deletion` sets the words that `smd explain` ranks highest against random ones. Runs
already recorded in --out are not made again, so a study can be stopped and go on.

Examples:
  smd study presets --methods=mover,fast --data=mrpc,stsb --out=study
  smd study reproduce --corpus=articles.txt.gz --out=study
  smd study hypothesis --out=study
  smd study duplicates --parts=quora --methods=mover,semhash --out=study
  smd study deletion --model=model
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from absl import flags

from launch import runner
from smd_jax.base import InputError

_OUT = flags.DEFINE_string("out", None, "The folder for the records, models and plots.")
_DATA = flags.DEFINE_list(
    "data",
    None,
    "Named sets. If unset, the six public ones for presets and few-labels, quora and mrpc for "
    "paper and reproduce, or else stsb.",
)
_METHODS = flags.DEFINE_list(
    "methods",
    None,
    "For presets: tfidf, static-cosine, mover, minilm-cosine, pretrained, fast, flow, accurate "
    "and, only if named, cross and paper. For no-labels: pretrained, mover, minilm-cosine and "
    "character-tfidf. For languages and names: pretrained, english, character-tfidf and "
    "multilingual-minilm. For few-labels: fast and flow. For duplicates: semhash, minilm-mining, "
    "mover, pretrained and fast. For lists: character-tfidf, minilm-cosine, tfidf-svm, mover, "
    "pretrained and fast. For paper and reproduce: paper, no-lstm, siamese and, on quora or if "
    "named, eighth, quarter, half and random-split. For confidence: confidence and splink. If "
    "unset, all those.",
)
_PARTS = flags.DEFINE_list(
    "parts",
    "defaults,quora,questions,index,copies,search",
    "For duplicates: any of these, names, recall, million and cluster.",
)
_CORPUS = flags.DEFINE_string(
    "corpus", None, "For reproduce and lists of a million: Wikipedia, as for `smd prepare`."
)
_TEXT = flags.DEFINE_string(
    "text",
    None,
    "For no-labels: the folder of `smd pretrain --text`, with captions/ in it too. For languages "
    "and names: one that holds a folder of that name.",
)
_LISTS = flags.DEFINE_string(
    "lists",
    None,
    "For lists: a folder with products/, banking77/ and cora/. For duplicates, with names/. For "
    "confidence, with records/ too. For long-texts, with records/ and wikipedia/.",
)
_VECTORS = flags.DEFINE_string(
    "vectors", None, "For the paper's model, wherever it is trained, and for hypothesis."
)
_MODEL = flags.DEFINE_list("model", [], "For deletion: saved models, seeds of one another.")
_SPLIT = flags.DEFINE_enum("split", "test", ["dev", "test"], "For deletion.")
_SEEDS = flags.DEFINE_integer("seeds", 3, "Runs of each trained model.", lower_bound=1)
_JSON = flags.DEFINE_bool("json", False, "Print every run's record as one JSON object, not tables.")

Results = Iterator[tuple[str, list[dict[str, Any]], str]]  # Each part's name, records and table.

_SLOW = ("cross", "paper")
_PUBLIC_SETS = ["mrpc", "quora", "sick-e", "sick-r", "stsb", "sts16"]


def main(words: list[str]) -> None:
    runners = (
        _no_labels,
        _languages,
        _names,
        _presets,
        _few_labels,
        _paper,
        _reproduce,
        _hypothesis,
        _duplicates,
        _lists,
        _confidence,
        _long_texts,
        _deletion,
    )
    studies = {run.__name__[1:].replace("_", "-"): run for run in runners}
    if len(words) != 1 or words[0] not in studies:
        raise InputError(f"Give one study, of {', '.join(studies)}.")
    _check("--data", _DATA.value or [], [*_PUBLIC_SETS, "sample"])
    if not _OUT.value and words != ["deletion"]:
        raise InputError("Give --out=FOLDER, for the study's records.")
    results = {}
    for part, runs, table in studies[words[0]](Path(_OUT.value or "")):
        results[part] = runs
        if not _JSON.value:
            print("\n" * (len(results) > 1) + table, flush=True)
    if _JSON.value:
        print(json.dumps({"version": 1, "study": words[0], "results": results}))


def _no_labels(folder: Path) -> Results:
    from smd_jax.bench.studies import no_labels

    text = Path(_TEXT.value) if _TEXT.value else None
    runs = no_labels.run(_methods(list(no_labels.METHODS)), text, folder)
    yield "no-labels", runs, no_labels.table(runs)


def _languages(folder: Path) -> Results:
    from smd_jax.bench.studies import languages

    runs = languages.run(_methods(list(languages.SCORERS)), _within_text("languages"), folder)
    yield "languages", runs, languages.table(runs)


def _names(folder: Path) -> Results:
    from smd_jax.bench.studies import languages, names

    runs = names.run(_methods(list(names.SCORERS)), _within_text("names"), folder)
    yield "names", runs, languages.table(runs)


def _within_text(name: str) -> Path:
    if not (_TEXT.value and Path(_TEXT.value, name).is_dir()):
        raise InputError(f"Give the folder that holds {name}/ with --text.")
    return Path(_TEXT.value, name)


def _few_labels(folder: Path) -> Results:
    from smd_jax.bench.studies import few_labels

    methods = _methods(list(few_labels.METHODS))
    runs = few_labels.run(methods, _DATA.value or _PUBLIC_SETS, _SEEDS.value, folder)
    yield "few-labels", runs, few_labels.table(runs)


def _presets(folder: Path) -> Results:
    from smd_jax.bench.studies import presets

    methods = _methods([name for name in presets.METHODS if name not in _SLOW], *_SLOW)
    runs = presets.run(methods, _DATA.value or _PUBLIC_SETS, _SEEDS.value, _VECTORS.value, folder)
    yield "presets", runs, presets.tables(runs)
    presets.plot(runs, folder / "presets.png")


def _paper(folder: Path) -> Results:
    from smd_jax.bench.studies import paper

    runs = []
    for name, methods in _paper_methods().items():
        runs = paper.run(methods, [name], _SEEDS.value, _VECTORS.value, folder)
    yield "paper", runs, paper.table(runs)
    paper.plot(runs, folder / "paper.png")


def _paper_methods() -> dict[str, list[str]]:
    from smd_jax.bench.studies import paper

    sets, methods = _DATA.value or ["quora", "mrpc"], _methods(list(paper.METHODS))
    _check("--data", sets, ["quora", "mrpc", "sick-e", "sample"])
    return {x: methods if x == "quora" or _METHODS.value else list(paper.MODELS) for x in sets}


def _reproduce(folder: Path) -> Results:
    if not _CORPUS.value:
        raise InputError("The STS systems learn from Wikipedia: give it with --corpus.")

    from baselines.studies import sts_table
    from smd_jax.data import load_dataset, load_sets
    from smd_jax.models.settings import PRESETS
    from smd_jax.text import load_vectors

    # What the second table lacks is better found now than after the first.
    for name in _paper_methods():
        load_dataset(name)
    load_vectors(_VECTORS.value or PRESETS["paper"].vectors)
    table = sts_table.run(load_sets("sts16"), _CORPUS.value, folder)
    runs = [{"method": method, **figures} for method, figures in table.figures.items()]
    yield "sts", runs, table.markdown()
    yield from _paper(folder)


def _hypothesis(folder: Path) -> Results:
    from smd_jax.bench.studies import hypothesis

    for name in _DATA.value or ["stsb"]:
        runs = hypothesis.run(name, _SEEDS.value, _VECTORS.value, folder)
        yield name, runs, hypothesis.tables(runs)
        hypothesis.plot(runs, folder / f"hypothesis-{name}.png")


def _deletion(folder: Path) -> Results:
    from smd_jax.bench.studies import deletion

    for name in _DATA.value or ["stsb"]:
        runs = deletion.run(_MODEL.value, name, _SPLIT.value)
        yield name, runs, deletion.tables(runs)


def _duplicates(folder: Path) -> Results:
    parts = _PARTS.value
    _check(
        "--parts",
        parts or [""],
        [
            "defaults",
            "names",
            "quora",
            "questions",
            "million",
            "cluster",
            "recall",
            "index",
            "copies",
            "search",
        ],
    )
    if "names" in parts and not _LISTS.value:
        raise InputError("Give the folder that holds names/ with --lists.")
    if {"million", "cluster"} & set(parts) and not _CORPUS.value:
        raise InputError("The million texts come from Wikipedia: give it with --corpus.")

    from baselines.studies import duplicate_scale, searches
    from smd_jax.bench.studies import distinct_names, duplicate_defaults, duplicates

    methods = _methods(list(duplicates.METHODS))
    if "defaults" in parts:
        runs = duplicate_defaults.run(folder)
        yield "defaults", runs, duplicate_defaults.table(runs)
    if "names" in parts:
        runs = distinct_names.run(Path(_LISTS.value or ""), folder)
        yield "names", runs, distinct_names.table(runs)
    if "quora" in parts:
        runs = duplicates.run(methods, _SEEDS.value, folder)
        yield "quora", runs, duplicates.table(runs)
    if "recall" in parts:
        found = duplicate_scale.recall(duplicate_scale.questions(100_000))
        share = f"{found['both'] / found['full']:.2%} of the {found['full']:,} pairs"
        yield "recall", [found], f"{share} that a full search joins, and {found['more']:,} others."
    if "cluster" in parts:
        runs = duplicate_scale.run_cluster(_CORPUS.value, folder)
        yield "cluster", runs, duplicate_scale.table(runs)
    if lists := ["questions"] * ("questions" in parts) + ["tenth", "million"] * (
        "million" in parts
    ):
        runs = duplicate_scale.run(lists, methods, _CORPUS.value, folder)
        yield "scale", runs, duplicate_scale.table(runs)
    if "search" in parts:
        runs = searches.run(_CORPUS.value, folder)
        yield "search", runs, searches.table(runs)
    if growing := [part for part in parts if part in ("index", "copies")]:
        runs = duplicate_scale.run_growth(growing, folder)
        yield "growth", runs, duplicate_scale.table(runs)


def _lists(folder: Path) -> Results:
    if not _LISTS.value:
        raise InputError("Give --lists=FOLDER, with products/, banking77/ and cora/ in it.")

    from smd_jax.bench.studies import lists

    runs = lists.run(_methods(list(lists.METHODS)), Path(_LISTS.value), _SEEDS.value, folder)
    yield "lists", runs, lists.table(runs)


def _confidence(folder: Path) -> Results:
    if not _LISTS.value:
        raise InputError("Give --lists=FOLDER, with records/, names/, products/ and cora/ in it.")

    from smd_jax.bench.studies import confidence

    runs = confidence.run(_methods(list(confidence.METHODS)), Path(_LISTS.value), folder)
    yield "confidence", runs, confidence.tables(runs)


def _long_texts(folder: Path) -> Results:
    if not _LISTS.value:
        raise InputError("Give --lists=FOLDER, with records/ and wikipedia/ in it.")

    from smd_jax.bench.studies import long_texts

    runs = long_texts.run(Path(_LISTS.value), folder)
    yield "long-texts", runs, long_texts.table(runs)


def _methods(usual: list[str], *others: str) -> list[str]:
    methods = usual if _METHODS.value is None else _METHODS.value
    _check("--methods", methods or [""], [*usual, *others])
    return methods


def _check(flag: str, given: list[str], known: list[str]) -> None:
    if strange := [name for name in given if name not in known]:
        raise InputError(f"{flag} takes {', '.join(known)}, not '{strange[0]}'.")


if __name__ == "__main__":
    runner.run(main)
