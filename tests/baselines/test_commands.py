import json

import numpy as np
import pytest

import baselines
from smd_jax.data import load_split
from smd_jax.tables.writing import write_table


def write_pairs(file, pairs):
    rows = (f"{a},{b},{score}\n" for (a, b), score in zip(pairs.texts, pairs.labels, strict=True))
    file.write_text("text1,text2,score\n" + "".join(rows))
    return file


def test_from_a_corpus_to_a_submission_and_a_saved_ensemble(
    smd, corpus_file, topic_pairs, tmp_path
):
    resources, data = tmp_path / "resources", tmp_path / "data"
    only = "--only=idf"
    built = smd("prepare", f"--corpus={corpus_file}", f"--out={resources}", only, "--json")
    assert json.loads(built.stdout)["idf"]["tokens"] == len(corpus_file.read_text().split())

    pairs = topic_pairs(2)
    gold = np.array(pairs.labels[10:], float)
    data.mkdir()
    (data / "STS.input.mine.txt").write_text("".join(f"{a}\t{b}\tx\ty\n" for a, b in pairs.texts))
    (data / "STS.gs.mine.txt").write_text("\n" * 10 + "".join(f"{score}\n" for score in gold))
    result = smd(
        *("sts", f"--data={data}", f"--resources={resources}", "--stopwords=none", "--json"),
        *("--methods=baseline-bin,regression", "--members=baseline-tfidf,baseline-freq"),
        f"--train={write_pairs(tmp_path / 'train.csv', topic_pairs(1))}",
        *(f"--submission={tmp_path / 'runs'}", f"--save={tmp_path / 'saved'}"),
    )
    table = json.loads(result.stdout)
    assert list(table) == ["baseline-bin", "regression"]
    assert "stand-in" not in result.stderr
    for method, figures in table.items():
        scores = np.loadtxt(tmp_path / "runs" / method / "STS.output.mine.txt")
        assert len(scores) == len(pairs) and 0 <= scores.min() < scores.max() <= 5
        r = np.corrcoef(scores[10:], gold)[0, 1]
        assert figures == pytest.approx({"mine": r, "all": r})

    model, file = f"--model={tmp_path / 'saved'}", write_pairs(tmp_path / "new.csv", pairs)
    scored = json.loads(smd("score", model, f"--data={file}", "--json").stdout)
    assert scored["labels"] is None
    assert np.corrcoef(scored["scores"][10:], gold)[0, 1] == pytest.approx(r)
    again = smd("sts", model, f"--data={data}", "--methods=").stdout
    assert f"{r:.5f}  from" in again


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sts", "--methods=baseline-bin", "--save=ensemble"], "saves an ensemble"),
        (["prepare"], "--corpus=FILE"),
        (["prepare", "--corpus=nowhere", "--only=idf"], "nowhere: no such file"),
        (["prepare", "--corpus=nowhere", "--only=tfidf"], "no resource 'tfidf'"),
    ],
)
def test_mistakes_are_refused_before_any_work(smd, arguments, message):
    result = smd(*arguments, ok=False)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--data={0}/bare.csv --submission={0}/runs --out={0}/t.md", "which --out needs"),
        ("--save={0}/run --out={0}/run/t.md", "--out is inside --save"),
        ("--data={0} --out={0}/t.csv", "would read it as a set"),
        ("--plots={0}/bare.csv/plots", "not a folder that you can write to"),
    ],
)
def test_outputs_that_would_be_lost_are_refused(smd, tmp_path, arguments, message):
    (tmp_path / "bare.csv").write_text("text1,text2\na dog runs,a cat runs\n")
    arguments = [argument.format(tmp_path) for argument in arguments.split()]
    result = smd("sts", "--methods=average", "--members=baseline-bin", *arguments, ok=False)
    assert message in result.stderr and not result.stdout


def test_a_lone_ensemble_names_its_resources_in_the_home_folder(
    smd, topic_pairs, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_pairs(tmp_path / "pairs.csv", topic_pairs(1))
    smd(
        *("sts", "--data=~/pairs.csv", "--train=~/pairs.csv", "--out=~/table.txt"),
        *("--methods=average", "--members=baseline-bin", "--stopwords=none"),
    )
    assert "baseline-bin; no stop list; scaled to" in (tmp_path / "table.txt").read_text()


def test_sts_reads_workbooks_and_warns_of_a_model_that_saw_the_pairs(smd, topic_pairs, tmp_path):
    for seed, name in enumerate(("seen.xlsx", "new.parquet")):
        pairs = topic_pairs(seed)
        rows = (
            [*pair, float(score)] for pair, score in zip(pairs.texts, pairs.labels, strict=True)
        )
        write_table(tmp_path / "sets" / name, ["text1", "text2", "score"], rows)
    training = load_split(tmp_path / "sets/seen.xlsx", "train")
    resources = baselines.Resources(stopwords="none")
    model = baselines.build("average", resources, members=["baseline-bin"]).fit(training)
    model.save(tmp_path / "model")
    common = ("sts", f"--data={tmp_path / 'sets'}", f"--model={tmp_path / 'model'}")
    result = smd(*common, "--methods=", "--json")
    gold = np.array(pairs.labels, float)
    r = np.corrcoef(model.score(pairs), gold)[0, 1]
    assert json.loads(result.stdout)["model"]["new"] == pytest.approx(r)
    assert "trained on pairs that are also in 'seen', which" in result.stderr
    refused = smd(*common, "--methods=average", f"--save={tmp_path / 'model'}", ok=False)
    assert "would overwrite the input" in refused.stderr
