import dataclasses
import re
from pathlib import Path

import flax.linen as nn
import numpy as np
import pytest

from smd_jax import PairModel, export, match
from smd_jax.data import read_pairs
from smd_jax.models import family, network
from smd_jax.saving.runtime.exported import ExportedScorer
from smd_jax.settings import Settings


@pytest.fixture
def means(monkeypatch):
    """Adds the family that BUILD.md shows, in the two places that it names."""
    page = (Path(__file__).parents[2] / "BUILD.md").read_text(encoding="utf-8")
    names = {"nn": nn, **vars(family)}
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    monkeypatch.setitem(network.FAMILIES, "means", names["MEANS"])
    [field] = (field for field in dataclasses.fields(Settings) if field.name == "relation")
    monkeypatch.setattr(field, "metadata", {**field.metadata, "choices": tuple(network.FAMILIES)})


def test_a_new_family_needs_only_its_record(means, small_task, tmp_path):
    pairs = read_pairs(small_task[0])
    model = PairModel(relation="means", vectors=small_task[1], learning_rate=0.3, epochs=3)
    model.fit(pairs, dev=pairs).save(tmp_path / "model")
    assert model.history[-1]["dev_loss"] < model.history[0]["dev_loss"]
    scores = model.score(pairs)
    np.testing.assert_array_equal(PairModel.load(tmp_path / "model").score(pairs), scores)
    export(model, tmp_path / "out")
    np.testing.assert_allclose(ExportedScorer(tmp_path / "out").score(pairs.texts), scores, 1e-4)
    left, right = pairs.texts[0]
    assert match([left], [right], model).scores == [[pytest.approx(scores[0], abs=1e-5)]]


def test_the_setting_offers_every_family():
    [field] = (field for field in dataclasses.fields(Settings) if field.name == "relation")
    assert set(field.metadata["choices"]) == set(network.FAMILIES)
