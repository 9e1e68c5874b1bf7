import dataclasses
import html
import json
import re

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from smd_jax import PairModel
from smd_jax.data import Labels, load_dataset
from smd_jax.models.encoders.static import StaticVectors
from smd_jax.models.encoders.transformer import Transformer
from smd_jax.models.readout import Readout
from smd_jax.models.settings import PRESETS, Settings
from smd_jax.saving import model_card


def card_of(model, **changes):
    trained = dataclasses.replace(model._predictor, **changes)
    encoder = Transformer(None, None) if trained.settings.encoder else StaticVectors(None)
    trained = dataclasses.replace(
        trained, network=dataclasses.replace(trained.network, encoder=encoder)
    )
    return ModelCard(model_card.render(trained))


def test_a_saved_model_has_a_card_that_the_hub_reads(fast_model, sample, tmp_path):
    fast_model.save(tmp_path / "first")
    PairModel.load(tmp_path / "first").save(tmp_path / "second")
    card = ModelCard.load(tmp_path / "second" / "README.md")
    assert (card.data.library_name, card.data.pipeline_tag) == ("smd-jax", "text-classification")
    figures = {result.metric_type: result.metric_value for result in card.data.eval_results}
    expected = {name: fast_model.dev_metrics[name] for name in ("accuracy", "f1")}
    assert figures == pytest.approx(expected, abs=1e-4)
    assert "896 pairs of the `sample` set, with 192 dev pairs" in card.text
    assert "| hidden_size | `64` |" in card.text and "Tatoeba" in card.text


def test_a_regressor_on_a_published_encoder(fast_model):
    metrics = {"pairs": 9, "pearson": 0.5, "spearman": 0.25, "sets": {"private-file": {}}}
    changes = {"settings": PRESETS["accurate"], "readout": Readout(Labels(None, 1, 5))}
    card = card_of(fast_model, dev_metrics=metrics, **changes)
    assert card.data.base_model == "sentence-transformers/all-MiniLM-L6-v2"
    assert "from 1 to 5" in card.text and "| 0.5000 | 0.2500 |" in card.text
    assert "private" not in card.content


@pytest.mark.parametrize("setting", ["vectors", "encoder"])
@pytest.mark.parametrize("path", ["/home/private/base", "private/base", "C:\\private\\base\\"])
def test_no_path_is_shown(fast_model, setting, path):
    card = card_of(fast_model, settings=Settings(**{setting: path}))
    assert f"`base` {setting}" in card.text
    assert "private" not in card.content


def test_the_path_of_the_training_pairs_is_not_saved(small_task, small_presets, tmp_path):
    model = PairModel(**small_presets["fast"], epochs=0).fit(load_dataset(small_task[0]))
    model.save(tmp_path)
    for name in ("README.md", "manifest.json"):
        assert "pairs.csv" not in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    "label", ["<b>x</b>", "a | `b` *c*", "![i](http://x.example/i)", "&amp;\\"]
)
def test_labels_stay_text(fast_model, label):
    card = card_of(
        fast_model, readout=Readout(Labels(("a\n---\n", label))), settings=Settings(positive=label)
    )
    page = MarkdownIt("commonmark").enable("table").render(card.text)
    shown = [html.unescape(text) for text in re.findall(r"<code>([^<]*)</code>", page)]
    assert shown.count(label) == 2 and "a\\n---\\n" in shown


def test_a_folder_from_before_cards_opens(fast_model, tmp_path):
    folder = tmp_path / "model"
    fast_model.save(folder)
    manifest = json.loads((folder / "manifest.json").read_text())
    for key in ("training", "fingerprint", "checksum", "checksums"):
        manifest.pop(key, None)
    del manifest["files"]["README.md"]
    (folder / "README.md").unlink()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    PairModel.load(folder).save(folder)
    assert "Dev metrics" in (folder / "README.md").read_text()
