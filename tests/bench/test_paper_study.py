from smd_jax.bench.studies import paper


def test_each_variant_has_its_own_pairs():
    whole, half, split = (
        paper._pairs_for(x, "sample", 0) for x in ("paper", "half", "random-split")
    )
    assert len(half.train) == 448 and set(half.train.texts) < set(whole.train.texts)
    assert half.test.texts == whole.test.texts
    assert (len(split.train), len(split.dev), len(split.test)) == (1037, 115, 128)
    assert not set(split.test.texts) & set(split.train.texts)


def test_a_run_is_recorded_once_and_leaves_no_checkpoint(small_task, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "_MOST_EPOCHS", 1)
    arguments = ["siamese"], ["sample"], 1, str(small_task[1]), tmp_path
    [run] = paper.run(*arguments)
    assert (run["epochs"], run["test"]["pairs"]) == (1, 192)
    assert paper.run(*arguments) == [run] and [x.name for x in tmp_path.iterdir()] == ["paper.json"]
    assert "| sample, siamese | vectors.txt | 896 | 1 | 1 |" in paper.table([run])
