"""Each peer, in every form, must compute what we compute."""

import dataclasses
import importlib.util
import json
import shutil

import numpy as np
import pytest

from smd_jax.bench import measuring, suite
from smd_jax.bench.contest import Contender, Contest, Work
from smd_jax.bench.options import Options
from smd_jax.bench.suites import commands, cross, fast, lstm, relation, scoring, training, wmd
from smd_jax.data import read_pairs


def errors(contest):
    """How far each form is from the first contender, by name and form."""
    named = [dataclasses.replace(c, name=f"{c.name} {c.form}") for c in contest.contenders]
    rows = measuring.measure(dataclasses.replace(contest, contenders=named, calls=1), 0, 1)
    return {row["implementation"].removesuffix(" None"): row["relative_error"] for row in rows}


@pytest.fixture
def uncompiled(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch, "compile", lambda function, **options: function)
    monkeypatch.setattr(torch.compiler, "reset", lambda: None)


@pytest.mark.parametrize("padded", [False, True])
def test_every_pytorch_form_computes_our_layer(uncompiled, padded):
    from smd_jax.bench.peers import torch_relation

    shape = relation.Shape("relation", 3, 5, 4, backward=True)
    masks = list(np.random.default_rng(0).random((2, 3, 5)) >= 0.3 * padded)
    inputs = dataclasses.replace(shape.inputs(), masks=masks)
    [reference] = [c for c in relation.ours(shape, inputs) if c.name == "reference"]
    for peer in torch_relation.compiled(inputs, "cpu") + torch_relation.eager(inputs, "cpu"):
        if not (padded and peer.form == "unmasked"):
            for actual, wanted in zip(peer.run(), reference.run(), strict=True):
                np.testing.assert_allclose(actual.numpy(), wanted, atol=1e-6)


def test_what_builds_every_pair_is_left_out_for_a_long_text(workloads):
    *_, short, long = relation.contests(workloads(width=100, peers=False))
    assert (long.work.pairs, long.work.tokens, long.work.backward) == (1, 2048, True)
    assert "reference" in [contender.name for contender in short.contenders]
    assert "reference" not in [contender.name for contender in long.contenders]


def test_the_lstms_of_flax_and_pytorch_give_our_values_and_gradients(workloads):
    pytest.importorskip("torch")
    *_, padded = lstm.contests(workloads(sizes=[(3, 5)]))
    found = errors(padded)
    assert {"flax OptimizedLSTMCell", "flax LSTMCell", "torch padded", "torch packed"} < set(found)
    assert max(found.values()) < 1e-5
    assert len(padded.contenders[0].run()) == 5


def test_every_pytorch_form_learns_our_weights_in_an_epoch(workloads, uncompiled):
    made = workloads(batch_sizes=[4], max_pairs=48)
    made.torch_compiles = True
    [contest] = training.epochs(made)
    found = errors(contest)
    assert len(found) == 6
    assert max(found.values()) < contest.tolerance


def test_an_epoch_with_another_momentum_does_not_pass_for_ours(workloads, uncompiled, monkeypatch):
    from smd_jax.bench.peers import torch_training

    real = torch_training.Task

    def task(params, used, examples, settings, *rest):
        return real(params, used, examples, dataclasses.replace(settings, momentum=0.85), *rest)

    monkeypatch.setattr(torch_training, "Task", task)
    [contest] = training.epochs(workloads(batch_sizes=[4], max_pairs=48))
    with pytest.raises(measuring.Disagreement):
        errors(contest)


def test_an_epoch_of_fast_is_set_against_scoring_its_pairs(workloads):
    [contest] = fast.contests(workloads(max_pairs=8))
    rows = measuring.measure(dataclasses.replace(contest, calls=1), 0, 1)
    assert contest.work.title == "an epoch of fast on sample, 8 pairs"
    assert [(row["implementation"], row["role"]) for row in rows] == [
        ("smd-jax", "ours"),
        ("scoring the same pairs", "peer"),
    ]


def test_both_tables_see_the_same_steps(workloads):
    [contest] = training.table_sizes(workloads(batch_sizes=[4]))
    assert errors(contest) == {"400,000 words": 0, "15,000 words": pytest.approx(0, abs=1e-6)}
    assert contest.steps == 6


def test_gensim_gives_our_distances_on_awkward_texts(workloads):
    pytest.importorskip("gensim")
    made = workloads()
    made.test_texts = [("It isn't well-known.", "The U.S. knows"), ("cat", "Cat cat"), ("", "a")]
    [contest] = wmd.contests(made)
    assert errors(contest)["gensim"] < 1e-4


def test_the_peers_give_our_encoders_mean_state(workloads):
    pytest.importorskip("sentence_transformers")
    pytest.importorskip("onnxruntime")
    made = workloads(max_pairs=4)
    if not made.encoder:
        pytest.skip("needs all-MiniLM-L6-v2 in the model hub's cache")
    made.given_models = [made.accurate_model]
    ours, *_, library, runtime, in_int8 = errors(next(scoring.contests(made))).values()
    assert ours == 0 < min(library, runtime) <= max(library, runtime) < 1e-4 < in_int8


def test_pytorch_trains_our_cross_encoder(workloads, tiny_encoder, tmp_path):
    pytest.importorskip("transformers")
    shutil.copytree(tiny_encoder, folder := tmp_path / "encoder")
    config = json.loads((folder / "config.json").read_text())
    config |= {"hidden_size": 16, "intermediate_size": 24, "max_position_embeddings": 40}
    config["vocab_size"] = len(
        json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
    )
    (folder / "config.json").write_text(json.dumps(config))
    [contest] = cross.contests(workloads(encoder=str(folder), max_pairs=16))
    assert errors(contest)["torch fused AdamW"] < 1e-4


def test_a_streamed_file_repeats_no_text(tmp_path):
    commands.write_rows(tmp_path / "rows.csv", [('say "a,\nb"', "c"), ("d", "e")], 5)
    texts = read_pairs(tmp_path / "rows.csv").texts
    assert len({text for pair in texts for text in pair}) == 10
    assert texts[2] == ('say "a,\nb" 0000002', "c 0000002")


def test_whatever_is_missing_gets_a_note(workloads, monkeypatch, tmp_path):
    find = importlib.util.find_spec
    missing = ("torch", "gensim", "wordllama", "onnxruntime")
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *a: None if name in missing else find(name, *a)
    )
    made = workloads(data=[str(tmp_path / "gone.csv"), "sample"], encoder="nobody/nothing")
    [first] = next(scoring.contests(made)).contenders
    [distances] = wmd.contests(made)
    assert (first.name, len(distances.contenders)) == ("fast", 1)
    for words in (
        "gone.csv",
        "PyTorch",
        "ONNX",
        "pip install gensim",
        "hf download nobody/",
    ):
        assert sum(words in note for note in made.notes) == 1


def test_a_disagreement_is_reported_and_the_run_goes_on(monkeypatch):
    def contests(workloads):
        for title, value in (("wrong", 2), ("right", 1)):
            contenders = [Contender("a", lambda: [1]), Contender("b", lambda value=value: [value])]
            yield Contest(Work(op="test", title=title, pairs=1), contenders, calls=1)

    monkeypatch.setitem(suite._SUITES, "wmd", contests)
    report = suite.run(Options(suites=["wmd"], seconds=0))
    assert [result["title"] for result in report["results"]] == ["right"]
    assert [failure[:24] for failure in report["failures"]] == ["wrong: b and a disagree "]


def test_pairs_with_no_labels_are_scored_and_the_next_set_is_trained_on(workloads, tmp_path):
    commands.write_rows(tmp_path / "new.csv", [("a b", "c d")], 3)
    made = workloads(data=[str(tmp_path / "new.csv"), "sample"], batch_sizes=[4], peers=False)
    assert len(made.test_texts) == 3
    assert ["on sample" in contest.work.title for contest in training.epochs(made)] == [True]
    assert "new.csv is only scored" in made.notes[0]


def test_an_error_in_a_kernel_loses_only_its_own_workload(monkeypatch):
    def contests(workloads):
        for title, run in (("first", lambda: None), ("broken", lambda: 1 / 0), ("last", list)):
            yield Contest(Work(op="op", title=title, pairs=1), [Contender("ours", run)], calls=1)
        raise RuntimeError("out of memory")

    monkeypatch.setitem(suite._SUITES, "wmd", contests)
    saved = []
    report = suite.run(
        Options(suites=["wmd"], seconds=0), lambda x: saved.append(len(x["results"]))
    )
    assert ([x["title"] for x in report["results"]], saved) == (["first", "last"], [1, 1, 2])
    assert report["failures"] == [
        "broken: ZeroDivisionError: division by zero",
        "wmd: RuntimeError: out of memory",
    ]
