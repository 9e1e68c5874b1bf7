import dataclasses
import shutil

import jax
import numpy as np
import pytest

from smd_jax import InputError, PairModel
from smd_jax.data.overlap import text_key
from smd_jax.pretraining import checkpoint, learning, loop, run
from smd_jax.pretraining.corpus import read_corpus, texts_to_exclude
from smd_jax.pretraining.paraphrases import STYLES, labelled_pairs, read_groups, texts_of
from smd_jax.pretraining.plan import Plan
from smd_jax.pretraining.teachers import Teachers
from smd_jax.saving import model_folder

PLAN = Plan(
    pairs=500,
    written_pairs=100,
    cosine_pairs=100,
    known_pairs=1000,
    epochs=2,
    rows=6000,
    vector_size=24,
    hidden_size=16,
)


def test_a_stopped_run_goes_on_to_the_same_model(
    open_text, wordnet, teachers, tmp_path, monkeypatch
):
    monkeypatch.setattr(learning, "_LENGTHS", np.array([16]))  # One compilation.
    monkeypatch.setattr(learning, "MOST_TOKENS", 16)
    monkeypatch.setattr(learning, "_WARMUP_STEPS", 2)
    monkeypatch.setattr(run, "_DEV_PAIRS", 300)
    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    few = {style: read_groups(style) for style in STYLES}
    monkeypatch.setattr(run, "read_groups", lambda x, _: {k: v[:12] for k, v in few[x].items()})
    save = checkpoint.save

    def keep_a_copy(folder, *arguments):
        save(folder, *arguments)
        if (arguments[-1].epoch, arguments[-1].step) == (1, 3):
            shutil.copytree(folder, tmp_path / "stopped/checkpoint")

    monkeypatch.setattr(checkpoint, "save", keep_a_copy)
    whole, resumed = (
        run.pretrain(open_text, wordnet, tmp_path / x, PLAN, teachers) for x in ("whole", "stopped")
    )
    jax.tree.map(np.testing.assert_array_equal, whole.network.params, resumed.network.params)
    assert whole.history == resumed.history
    assert whole.history[1]["train_loss"] < whole.history[0]["train_loss"]
    assert whole.history[1]["teacher"] > 0.5

    model_folder.save(tmp_path / "model", whole)
    alike, apart = PairModel.load(tmp_path / "model").score(
        [("where is my parcel", "where is my parcle?"), ("where is my parcel", "the rent is due")]
    )
    assert alike > apart + 0.2
    with pytest.raises(InputError, match="is of a run with epochs=2"):
        run.pretrain(
            open_text, wordnet, tmp_path / "whole", dataclasses.replace(PLAN, epochs=3), teachers
        )


def test_dev_and_excluded_texts_are_not_trained_on(open_text, write):
    def texts(part):
        return {text_key(text) for source in part.values() for _, text in source}

    corpus = read_corpus(open_text)
    assert texts(corpus.dev) and texts(corpus.dev).isdisjoint(texts(corpus.train))
    left, right = (text for _, text in corpus.train["clinc"][:2])
    excluded = texts_to_exclude([str(write(f"{left.upper()}\t{right}\n", "held.tsv"))])
    assert texts(corpus.train) - texts(read_corpus(open_text, excluded).train) == excluded


@pytest.mark.parametrize("style", STYLES)
def test_written_groups_give_pairs_with_their_labels_and_no_excluded_text(style):
    groups = read_groups(style)
    assert len(groups["train"]) > 10 * len(groups["dev"]) > 1000
    group = groups["train"][0]
    for left, right, _, same in labelled_pairs([group]):
        assert same == ({left, right} <= set(group.same)) and left != right
    kept = texts_of(read_groups(style, {text_key(group.same[0])})["train"])
    assert group.same[0] not in kept and group.same[1] in kept


def test_a_teacher_is_not_loaded_for_what_it_has_scored(tiny_cross, sample, tmp_path):
    shutil.copytree(tiny_cross, folder := tmp_path / "teacher")
    teachers, pairs = Teachers(tmp_path / "work", (str(folder), "", "")), sample.test.texts[:8]
    first = teachers.similarity(pairs)
    np.testing.assert_allclose(first, PairModel.load(folder).score(pairs), atol=0.03)
    shutil.rmtree(folder)
    np.testing.assert_array_equal(teachers.similarity(pairs[::-1]), first[::-1])


def test_the_command_names_a_file_that_it_lacks(smd, tmp_path):
    folders = (f"--{name}={tmp_path / name}" for name in ("text", "work", "out"))
    assert "tatoeba.tsv.gz is missing" in smd("pretrain", *folders, ok=False).stderr
