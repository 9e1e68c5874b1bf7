"""The made-up lists, and the training of the confidence on them."""

import gzip
import itertools
import shutil

import numpy as np
import pytest

from smd_jax.matching.confidence import judge
from smd_jax.pretraining import names
from smd_jax.pretraining.made_up import fitting, lists, material, run
from smd_jax.pretraining.paraphrases import STYLES, read_groups
from smd_jax.pretraining.plan import Confidence
from smd_jax.storage import folders

WORDS = [
    "".join(x)
    for x in itertools.product(["ba", "del", "ki", "mor", "su", "tan", "ve", "zo"], repeat=4)
]


@pytest.fixture(scope="module")
def text(open_text, tmp_path_factory):
    folder = shutil.copytree(open_text, tmp_path_factory.mktemp("more") / "text")
    (folder / "open-names").mkdir()
    rows = [f"{i}\t{x.title()}{end}" for i, x in enumerate(WORDS) for end in ("", "e")]
    files = {f"open-names/{name}.tsv.gz": ["group\ttext", *rows] for name in names.FILES}
    threes = list(zip(WORDS[:300], WORDS[1000:], WORDS[2000:], strict=False))
    files["open-text/wordnet-glosses.tsv.gz"] = [f"\t{' '.join(x)}" for x in threes]
    files["wikipedia/articles.txt.gz"] = [
        f"It lies in {a.title()} {b.title()} today." for a, b, _ in threes
    ]
    for name, lines in files.items():
        (folder / name).write_bytes(gzip.compress("\n".join(lines).encode()))
    return folder


@pytest.fixture(autouse=True)
def small(monkeypatch):
    few = {style: {"train": read_groups(style)["train"][:40]} for style in STYLES}
    monkeypatch.setattr(material, "read_groups", lambda style, _: few[style])
    monkeypatch.setattr(lists, "_SIZES", {(20, 60): 1})


def test_a_seed_gives_one_list_whose_rows_all_have_their_thing(text, wordnet):
    found = material.read_material(text, wordnet, ())
    made = [lists.make_up(found, str(seed)) for seed in range(150)]
    assert made[7] == lists.make_up(found, "7")
    for one in filter(None, [*made, *(x.queries for x in made)]):
        assert len(one.rows) == len(one.things) and {len(x) for x in one.rows} == {len(one.names)}
    copies = [1 - len(set(x.things)) / len(x.things) for x in made if not x.queries]
    assert min(copies) == 0 and max(copies) > 0.6


def test_the_weights_learn_and_have_the_shape_of_the_shipped_ones(
    text, wordnet, tmp_path, monkeypatch
):
    monkeypatch.setattr(fitting, "ROUNDS", 1)
    monkeypatch.setattr(fitting, "_WIDTHS", np.array([8]))
    fit, before = fitting.fit, []

    def noting(cases, *given):
        before.extend(fitting.loss_of(x, x.web.evidence.start()) for x in list(cases())[::12])
        return fit(cases, *given)

    monkeypatch.setattr(fitting, "fit", noting)
    loss = run.train(text, wordnet, (out := tmp_path / "weights"), Confidence(lists=200), ())
    assert loss < 0.8 * np.mean(before)
    shapes = {name: x.shape for name, x in folders.read_weights(out).items()}
    assert shapes == {f"0/{name}": x.shape for name, x in judge.shipped()[0].items()}
