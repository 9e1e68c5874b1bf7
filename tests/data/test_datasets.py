import hashlib
import shutil

import pytest

from smd_jax.base.errors import InputError
from smd_jax.data import Layout, load_dataset, load_sets, load_split, named, quora

QUORA_HEADER = ["id", "qid1", "qid2", "question1", "question2", "is_duplicate"]


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch):
    def refuse(remote, target):
        pytest.fail(f"tried to download {remote.path}")

    monkeypatch.setattr("smd_jax.storage.downloads._download_once", refuse)


def sizes(dataset):
    return tuple(split and len(split) for split in (dataset.train, dataset.dev, dataset.test))


def rows(count):
    return "text1,text2,label\n" + "".join(f"a {i},b {i},{i % 2}\n" for i in range(count))


def release(separator):
    body = [[i, i, i, f'Why ""{i}""?\nWhy?', f"How {i}?", i % 2] for i in range(50)]
    return "".join(separator.join(f'"{c}"' for c in row) + "\n" for row in [QUORA_HEADER, *body])


@pytest.mark.parametrize(
    ("name", "expected", "task", "symmetric", "label"),
    [
        ("mrpc", (3576, 500, 1725), "classification", True, "1"),
        ("quora", (60840, 10000, 10000), "classification", True, "0"),
        ("sick-e", (4500, 500, 4927), "classification", False, "NEUTRAL"),
        ("sick-r", (4500, 500, 4927), "regression", True, "4.5"),
        ("stsb", (5749, 1500, 1379), "regression", True, "5.000"),
        ("sts16", (8342, None, 1186), "regression", True, "4.400"),
    ],
)
def test_named_sets(public_data, caplog, name, expected, task, symmetric, label):
    dataset = load_dataset(name)
    assert (sizes(dataset), dataset.task, dataset.symmetric) == (expected, task, symmetric)
    assert dataset.train.labels[0] == label
    assert not caplog.messages


def test_checksums_are_those_of_the_published_files(public_data):
    for path, remote in named.REMOTES.items():
        digits = hashlib.sha256((public_data / path).read_bytes()).hexdigest()
        assert remote.checksum == f"sha256:{digits}"


def test_sts_sets(public_data):
    sets = load_sets("sts16")
    assert " ".join(sets) == "answer-answer headlines plagiarism postediting question-question"
    assert load_sets(public_data / "sts/2016") == sets
    official = load_sets(public_data / "sts2016-official")
    assert list(official) == ["answer-answer", "headlines"]
    for name, pairs in official.items():
        assert (pairs.texts, pairs.labels) == (sets[name].texts, sets[name].labels)
    joined = load_split(public_data / "sts/2016", "test")
    assert (len(joined), set(joined.groups)) == (9183, set(sets))
    assert "2012/MSRpar.train" in load_split("sts16", "train").groups
    assert load_sets(public_data / "sick/SICK_trial.txt")["SICK_trial"].labels[0] == "3.6"
    with pytest.raises(InputError, match="classes, not scores"):
        load_sets("mrpc")


def test_sample():
    classes, scores = load_dataset("sample"), load_dataset("sample", Layout(label="score"))
    total = sum(sizes(classes))
    assert [round(size / total, 2) for size in sizes(classes)] == [0.7, 0.15, 0.15]
    assert not set(classes.train.texts) & set(classes.dev.texts + classes.test.texts)
    assert (classes.task, scores.task) == ("classification", "regression")
    assert set(classes.test.labels) == {"0", "1"}
    assert load_dataset("sample", seed=5).test.texts == scores.test.texts
    assert load_sets("sample") == {"sample": scores.test}


def test_a_bare_name_is_never_a_folder(write, tmp_path, monkeypatch):
    write(rows(4), "sample/train.csv")
    monkeypatch.chdir(tmp_path)
    assert sizes(load_dataset("./sample")) == (4, None, None)
    assert len(load_dataset("sample").train) > 100
    with pytest.raises(InputError, match=r"no such file.*mrpc"):
        load_dataset("mrcp")


def test_a_file_is_for_training_and_keeps_blanks_only_as_a_split(write):
    path = write(rows(4) + "c,d,\n")
    assert sizes(load_dataset(path)) == (4, None, None)
    assert len(load_split(path, "test")) == len(load_sets(path)["pairs"]) == 5


def test_a_folder_is_split_by_its_files_names(write, tmp_path, caplog):
    names = ["myTrain.csv", "my-validation.csv", "test.csv", "latest.csv", "README.txt"]
    for count, name in enumerate(names, 2):
        write(rows(count), name)
    assert sizes(load_dataset(tmp_path)) == (2, 3, 4)
    assert caplog.messages == ["Not used as train, dev or test: latest.csv."]
    assert len(load_split(tmp_path, "dev")) == 3


def test_training_files_never_stand_in_for_a_test_split(write, tmp_path):
    write(rows(4), "train.csv")
    with pytest.raises(InputError, match="no file with 'test'"):
        load_split(tmp_path, "test")


def test_glue_qqp(write, tmp_path):
    labelled = "\t".join(QUORA_HEADER) + '\n7\t1\t2\t"Why" not?\tHow so?\t1\n'
    write(labelled, "train.tsv")
    write(labelled, "dev.tsv")
    write("id\tquestion1\tquestion2\n0\tWho?\tWhat?\n", "test.tsv")
    dataset = load_dataset(tmp_path)
    assert sizes(dataset) == (1, 1, None)
    assert dataset.train.texts == [('"Why" not?', "How so?")]


def test_the_whole_quora_release_is_split_90_10(write, tmp_path, monkeypatch, caplog):
    path = write(release("\t"), "quora/quora_duplicate_questions.tsv")
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    dataset = load_dataset("quora")
    assert sizes(dataset) == (45, None, 5)
    assert ('Why "7"?\nWhy?', "How 7?") in dataset.train.texts + dataset.test.texts
    assert "Wang" in caplog.text
    assert load_split("quora", "test") == load_dataset(path).test == dataset.test
    assert load_dataset(path, seed=1).test != dataset.test


def test_kaggles_file_is_known_by_its_size_and_columns(write, monkeypatch):
    path = write(release(","), "train.csv")
    assert sizes(load_dataset(path)) == (50, None, None)
    monkeypatch.setattr(quora, "_RELEASE_PAIRS", 50)
    assert sizes(load_dataset(path)) == (45, None, 5)
    assert sizes(load_dataset(write(rows(50)))) == (50, None, None)


def test_quora_test_pairs_need_no_training_file(public_data, tmp_path, monkeypatch):
    (tmp_path / "quora").mkdir()
    shutil.copy(public_data / "quora/test.tsv", tmp_path / "quora")
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    assert len(load_split("quora", "test")) == 10000
    with pytest.raises(InputError, match=r"Bring quora_duplicate_questions\.tsv"):
        load_dataset("quora")


def test_held_out_quora_pairs_are_dropped_from_training(write, tmp_path, monkeypatch, caplog):
    write("1\tCan't I go?\tMay I go?\t1\n0\tWho is she?\tWhat is tea?\t2\n", "quora/train.tsv")
    write("0\tIs it far ?\tIs it red ?\t900\n", "quora/dev.tsv")
    write("1\tMay I go ?\tCa n't I go ?\t901\n", "quora/test.tsv")
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    assert load_dataset("quora").train.texts == [("Who is she?", "What is tea?")]
    assert "Left out 1 pairs" in caplog.text
