"""Pretrains a model on open text, with no labels of any benchmark. It takes hours.

The same command goes on with a stopped run. docs/default-model.md lists the files it needs.

    smd pretrain --text=data --wordnet=/usr/share/wordnet --work=work --out=english
    smd pretrain --text=data --work=work --extend=english --out=model
"""

import dataclasses
import json
from pathlib import Path

from absl import flags

from launch import runner
from smd_jax.base import InputError
from smd_jax.pretraining.plan import Confidence, Extension, Plan

_TEXT = flags.DEFINE_string("text", None, "The folder that holds open-text/ and wikipedia/.")
_WORDNET = flags.DEFINE_string("wordnet", "/usr/share/wordnet", "WordNet 3's database files.")
_WORK = flags.DEFINE_string("work", None, "A folder for the teachers' results and the checkpoint.")
_OUT = flags.DEFINE_string("out", None, "The model's folder.")
_EXCLUDE = flags.DEFINE_list(
    "exclude",
    [],
    "Named sets, whose dev and test texts are left out, or tables and folders of tables, all of "
    "whose are.",
)
_EXTEND = flags.DEFINE_string(
    "extend",
    None,
    "An English model, to teach other languages, names and symbols. --text then also holds "
    "parallel/ and open-names/.",
)
_LEXICON = flags.DEFINE_string(
    "lexicon", None, "Train nothing, but write to this file the lexicon that finds conflicts."
)
_CONFIDENCE = flags.DEFINE_string(
    "confidence", None, "Train no model, but write to this file the weights of the confidence."
)
_JSON = flags.DEFINE_bool("json", False, "Print one JSON object.")
_PLAN = {
    name: flags.DEFINE_integer(
        name,
        (vars(Confidence()) | vars(Extension()) | vars(Plan()))[name],
        meaning,
        lower_bound=least,
    )
    for name, least, meaning in [
        ("pairs", 100, "Pairs that all three teachers score. Every epoch has them."),
        ("written_pairs", 100, "More such pairs, from each style of the written paraphrases."),
        ("cosine_pairs", 100, "New pairs in each epoch that only the sentence encoder scores."),
        ("known_pairs", 100, "New pairs in each epoch whose label follows from their edits."),
        ("lessons", 100, "With --extend, new pairs in each epoch."),
        ("added_rows", 100, "With --extend, the most rows to add to the table."),
        ("lists", 12, "With --confidence, the lists to make up."),
        ("epochs", 1, "Passes over the teachers' pairs, or draws of new lessons."),
        ("rows", 6000, "The most words and pieces in the table."),
        ("vector_size", 1, "The length of a word's vector."),
        ("hidden_size", 1, "The width of a word's state."),
        ("seed", 0, "Fixes the weights, the batches and each epoch's new pairs."),
    ]
}


def main() -> None:
    if _LEXICON.value and _TEXT.value:
        from smd_jax.pretraining import known_words

        known_words.write(Path(_TEXT.value), Path(_WORDNET.value), _LEXICON.value)
        return
    if _CONFIDENCE.value and _TEXT.value:
        from smd_jax.pretraining.corpus import texts_to_exclude
        from smd_jax.pretraining.made_up.run import train

        plan, excluded = Confidence(**_given(Confidence)), texts_to_exclude(_EXCLUDE.value)
        loss = train(Path(_TEXT.value), Path(_WORDNET.value), _CONFIDENCE.value, plan, excluded)
        print(json.dumps({"dev": {"loss": loss}}) if _JSON.value else f"loss: {loss:.3f}")
        return
    if not (_TEXT.value and _WORK.value and _OUT.value):
        raise InputError("Give three folders: --text to read, --work to keep, and --out to write.")

    from smd_jax.pretraining.corpus import texts_to_exclude
    from smd_jax.pretraining.extending import extend
    from smd_jax.pretraining.run import pretrain
    from smd_jax.pretraining.teachers import Teachers
    from smd_jax.saving import finding, model_folder
    from smd_jax.storage import folders

    folders.check_replaceable(_OUT.value, model_folder.KIND)
    given = _given(Extension if _EXTEND.value else Plan)
    places = Path(_TEXT.value), Path(_WORDNET.value), Path(_WORK.value)
    teachers, excluded = Teachers(places[2] / "teachers"), texts_to_exclude(_EXCLUDE.value)
    if _EXTEND.value:
        english = finding.find_trained(_EXTEND.value)
        trained = extend(english, *places, Extension(**given), teachers, excluded)
    else:
        trained = pretrain(*places, Plan(**given), teachers, excluded)
    model_folder.save(_OUT.value, trained)
    if _JSON.value:
        print(json.dumps({"out": _OUT.value, "dev": trained.history[-1]}))
    else:
        print("\n".join(f"{name}: {value:.3f}" for name, value in trained.history[-1].items()))


def _given(plan: type) -> dict[str, int]:
    given = {name: flag.value for name, flag in _PLAN.items() if flag.present}
    if unused := sorted(given.keys() - {field.name for field in dataclasses.fields(plan)}):
        jobs = {Plan: "without --extend", Extension: "with --extend"}
        job = (
            "without --confidence" if unused[0] == "lists" else jobs.get(plan, "with --confidence")
        )
        raise InputError(f"--{unused[0]} has no use {job}.")
    return given


if __name__ == "__main__":
    runner.run(main)
