import dataclasses

import pytest

from baselines.paper import PUBLISHED
from baselines.studies import sts_table
from smd_jax.data import load_sets


def test_it_adds_the_random_start_and_prepares_each_resource_once(
    corpus_file, small_settings, tmp_path, monkeypatch
):
    pytest.importorskip("gensim")
    paragraphs, skip_thoughts = small_settings
    monkeypatch.setenv("SMD_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(sts_table, "ParagraphSettings", lambda: paragraphs)
    monkeypatch.setattr(
        sts_table,
        "SkipThoughtSettings",
        lambda **changes: dataclasses.replace(skip_thoughts, steps=2, **changes),
    )
    table = sts_table.run(load_sets("sample"), corpus_file, tmp_path)
    added = ["skip-thoughts, random start", "skip-thoughts-reg, random start"]
    assert list(table.figures) == [*PUBLISHED, *added]
    assert table.figures[added[0]] != table.figures["skip-thoughts"]
    assert sts_table.run(load_sets("sample"), "no longer read", tmp_path) == table
