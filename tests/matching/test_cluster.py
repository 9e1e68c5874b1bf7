"""Each job on a Dask cluster gives what it does on one machine."""

import json
import logging
import socket

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from smd_jax import InputError, PairModel, find_duplicates, match, score_files
from smd_jax.inference import neighbours
from smd_jax.matching import grouping, nearby, work

distributed = pytest.importorskip("distributed")


def start(workers):
    here = "127.0.0.1:0"
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        worker_dashboard_address=here,
        scheduler_kwargs={"dashboard": False, "dashboard_address": here},
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def client():
    with start(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """With an inverted file, several blocks, and several shelves and parts to search."""
    monkeypatch.setattr(neighbours, "EXACT", 1000)
    monkeypatch.setattr(work, "_BLOCK", 1000)
    monkeypatch.setattr(nearby, "_SHELF", 900)


def assert_same(ours, theirs):
    assert len(theirs.to_frame()) > 20
    pd.testing.assert_frame_equal(*(x.to_frame(parts=True) for x in (ours, theirs)), atol=0.011)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.8}, {"model": "mover"}])
def test_duplicates(client, shards, questions, options):
    folder = shards({"id": range(len(questions)), "text": questions})
    ours, theirs = (find_duplicates(folder, scheduler=x, **options) for x in (client, None))
    assert ours == theirs and ours.likely == theirs.likely
    assert_same(ours, theirs)


@pytest.mark.parametrize("options", [{}, {"confidence": 0.5, "must_agree": "town"}])
def test_records(client, shards, people, options):
    table = people(900, copies=0.4)
    folder, columns = shards(table, suffix=".jsonl"), list(table)[:-1]
    found = (
        find_duplicates(folder, column=columns, scheduler=x, **options) for x in (client, None)
    )
    assert_same(*found)


@pytest.mark.parametrize("options", [{"threshold": 0.7}, {"confidence": 0.3, "one_to_one": True}])
def test_matches(client, shards, questions, options):
    asked, listed = shards({"text": questions[:400]}, "a"), shards({"text": questions[400:]}, "b")
    assert_same(*(match(asked, listed, scheduler=x, **options) for x in (client, None)))


def test_lists_from_memory_long_texts_and_a_scorer_of_the_users(client, questions):
    class Shared:
        def score(self, pairs):
            return np.array([len({*a.split()} & {*b.split()}) for a, b in pairs], float)

    long = [" ".join(questions[i : i + 12]) for i in range(0, 600, 6)]
    for texts, model in (long, None), (questions[:300], Shared()):
        assert_same(*(match(texts, None, model, scheduler=x) for x in (client, None)))


def test_the_driver_is_never_sent_all_the_texts_or_vectors(client, shards, questions, monkeypatch):
    from smd_jax.matching.cluster.work import ClusterWork

    sizes, fetch = [], ClusterWork.fetch
    monkeypatch.setattr(ClusterWork, "fetch", lambda *x: sizes.append(len(y := fetch(*x))) or y)
    find_duplicates(shards({"text": questions}), scheduler=client)
    assert 0 < max(sizes) <= 2000 < len(questions)


def test_the_commands_write_the_same_shards(client, shards, questions, smd, tmp_path):
    texts = questions[:600]
    folder = shards({"id": np.arange(600, dtype=np.uint16), "text1": texts, "text2": texts[::-1]})
    given = f"--data={folder}", "--column=text1"
    for command in (
        ["score", given[0], "--keep_columns"],
        ["dedupe", *given, "--drop"],
        ["match", *given, f"--against={folder}", "--against_column=text2"],
    ):
        smd(*command, f"--out={tmp_path / 'one'}")
        smd(*command, f"--out={tmp_path / 'many'}", f"--scheduler={client.scheduler.address}")
        one, many = (pq.read_table(tmp_path / name) for name in ("one", "many"))
        assert one.schema == many.schema and len(one) > 500
        pd.testing.assert_frame_equal(one.to_pandas(), many.to_pandas(), atol=1e-5)
    printed = smd("score", given[0], "--json", f"--scheduler={client.scheduler.address}").stdout
    expected = PairModel.pretrained().score(list(zip(texts, texts[::-1], strict=True)))
    assert json.loads(printed)["scores"] == pytest.approx(expected, abs=1e-5)


def test_a_stopped_job_goes_on_from_its_steps(client, shards, questions, tmp_path, monkeypatch):
    folder, out = shards({"text": questions}), tmp_path / "out"
    with monkeypatch.context() as patch, distributed.get_task_stream(client) as first:
        patch.setattr(grouping.Grouping, "groups", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            find_duplicates(folder, scheduler=client, out=out, drop=True)
    with distributed.get_task_stream(client) as second:
        found = find_duplicates(folder, scheduler=client, out=out, drop=True)
    before, after = (" ".join(str(task["key"]) for task in x.data) for x in (first, second))
    for step in "hopeful", "better", "vectors":
        assert step in before and step not in after
    assert found == find_duplicates(folder) and not (out / "_steps").exists()
    assert pq.read_table(out)["text"].to_pylist() == [questions[row] for row in found.keep]


def test_a_killed_worker_loses_nothing(shards, questions, monkeypatch):
    folder, add = shards({"text": questions}), grouping.Grouping.add
    expected = find_duplicates(folder)
    with start(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        victims = [cluster.workers[0].process.process]

        def kill_and_add(*arguments):
            if victims:  # By now it holds texts and vectors.
                victims.pop().kill()
            return add(*arguments)

        monkeypatch.setattr(grouping.Grouping, "add", kill_and_add)
        assert find_duplicates(folder, scheduler=client) == expected and not victims


def test_a_workers_faults_and_warnings_reach_the_user(client, write, tmp_path, caplog):
    write('{"text1": "One", "text2": "Two"}\n{"text1": "", "text2": "Two"}\n', "in/a.jsonl")
    score_files(tmp_path / "in", tmp_path / "out", scheduler=client)
    assert "a.jsonl, line 2" in caplog.text
    write('{"text1": "One", "text2": "Two"}\n' * 2 + '{"text1": \n', "in/b.jsonl")
    with pytest.raises(InputError, match=r"b\.jsonl, line 3"):
        find_duplicates(tmp_path / "in", column="text1", scheduler=client)


def test_what_cannot_run_is_refused_at_once(shards, smd, monkeypatch):
    from smd_jax.matching.cluster import work

    folder = shards({"text": ["One", "Two", "Three"]})
    monkeypatch.setattr(work, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            find_duplicates(folder, scheduler=address)
        failed = smd("dedupe", f"--data={folder}", f"--scheduler={address}", "--merge", ok=False)
    assert "--merge needs the whole list" in failed.stderr
