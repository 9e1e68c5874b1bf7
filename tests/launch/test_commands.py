import csv
import json
import subprocess
import sys

import pytest

from launch.main import COMMANDS
from smd_jax import PairModel

PAIRS = "a,b\nWhere is my parcel?,My parcel has not come\n=1+1,The cat sleeps\n"


@pytest.fixture(scope="module")
def trained(smd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    flags = folder.with_name("flags")
    flags.write_text("--preset=paper\n--vectors=builtin\n--epochs=2\n--hidden_size=8\n")
    result = smd("train", f"--flagfile={flags}", f"--out={folder}", "--json")
    return folder, json.loads(result.stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_does_not_import_jax(command):
    arguments = [sys.executable, "-X", "importtime", "-m", f"launch.{command}", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert f"smd {command}" in result.stdout
    assert "--[no]json" in result.stdout
    assert "logtostderr" not in result.stdout
    assert not [line for line in result.stderr.splitlines() if line.endswith(" jax")]


def test_evaluate_repeats_the_report_of_training(smd, trained):
    folder, report = trained
    assert report["dev"]["pairs"] == report["test"]["pairs"] == 192
    assert report["seconds"] > 0
    result = smd("evaluate", f"--model={folder}", "--data=sample", "--json")
    assert json.loads(result.stdout) == report["test"]


def test_score_writes_the_librarys_scores_in_order(smd, trained, tmp_path):
    (tmp_path / "pairs.csv").write_text(PAIRS.replace("a,b", "text1,text2"))
    files = f"--data={tmp_path}/pairs.csv", f"--out={tmp_path}/out.csv"
    printed = json.loads(smd("score", f"--model={trained[0]}", *files, "--json").stdout)
    texts = [tuple(line.split(",")) for line in PAIRS.splitlines()[1:]]
    scores, labels = PairModel.load(trained[0]).predict(texts)
    assert printed == {"scores": pytest.approx(scores, abs=1e-6), "labels": labels}
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["score"]) for row in rows] == printed["scores"]
    assert rows[1]["text1"] == "'=1+1"


def test_a_tilde_in_a_flag_is_the_home_folder(smd, tmp_path):
    smd("score", "tea", "tea", "--out=~/scores.tsv", env={"HOME": str(tmp_path)})
    assert (tmp_path / "scores.tsv").read_text().startswith("text1\ttext2\tscore\tlabel\ntea")


def test_score_needs_no_model_and_no_gensim(smd, tmp_path):
    (tmp_path / "gensim.py").write_text("raise ImportError")
    result = smd(
        "score", "A cat sleeps.", "a cat  sleeps .", env={"PYTHONPATH": str(tmp_path)}, fresh=True
    )
    assert result.stdout == "1.0000\t1\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit"], "no command 'fit'"),
        (["train"], "--out"),
        (["train", "--out=m", "--epoch=3"], "Did you mean: epochs"),
        (["train", "--out=m", "--data=lost.csv"], "lost.csv: no such file"),
        (["train", "--out={here}"], "will not be replaced"),
        (["score", "one text"], "two texts"),
        (["score", "--model={here}", "a", "b"], "no manifest.json"),
        (["score", "--data={here}/pairs.csv", "--out={here}/pairs.csv"], "overwrite the input"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(smd, tmp_path, arguments, message):
    (tmp_path / "pairs.csv").write_text(PAIRS)
    result = smd(*(argument.format(here=tmp_path) for argument in arguments), ok=False)
    assert message in result.stderr
    assert not result.stdout
    assert (tmp_path / "pairs.csv").read_text() == PAIRS


def test_other_columns_are_kept_on_request_and_json_has_the_same_scores(smd, tmp_path):
    (file := tmp_path / "pairs.csv").write_text("id,text1,text2\n007,A dog runs,A puppy runs\n")
    out = tmp_path / "out.jsonl"
    printed = smd("score", f"--data={file}", f"--out={out}", "--keep_columns", "--json").stdout
    row = json.loads(out.read_text())
    assert row["id"] == "007"
    assert json.loads(printed) == {"scores": [row["score"]], "labels": [row["label"]]}
