"""The score of long texts, and all that shares its path."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest

import smd_jax
from smd_jax import InputError, PairModel, find_duplicates, match
from smd_jax.inference import passage_flow
from smd_jax.text import passages


@pytest.fixture(scope="module")
def model():
    return PairModel.pretrained()


@pytest.fixture(scope="module")
def pairs(prose):
    text = prose(0, 8)
    edited = text.replace(" the ", " a ", 5).replace(" my ", " our ", 3)
    return [(text, edited), ("Where is my parcel?", "Track a parcel"), (prose(1), text), ("", text)]


def plainly(model, left, right):
    """Every passage against every other."""
    reader, embed = model._predictor.network.reader, model._predictor.network.embedder()
    sides = [[reader.prepare(x[a:b]) for a, b in passages.cut(x)] for x in (left, right)]
    own = [[x for x in ours if x not in theirs] for ours, theirs in (sides, sides[::-1])]
    vectors = [embed(side)[:, :192] for side in own]
    total = sum(map(len, sides[0] + sides[1])) - sum(map(len, own[0] + own[1]))
    for this, that in (0, 1), (1, 0):
        for passage, cosines in zip(own[this], vectors[this] @ vectors[that].T, strict=True):
            [read] = model.score([(passage, own[that][cosines.argmax()])])
            total += len(passage) * (
                read if cosines.max() >= 0.6 else 0.9 * max(cosines.max() - 0.15, 0)
            )
    return total / sum(map(len, sides[0] + sides[1]))


def test_it_agrees_with_the_plain_way_in_any_batch_and_order(model, pairs):
    scores = model.score(pairs)
    assert scores[[0, 2]] == pytest.approx([plainly(model, *pairs[i]) for i in (0, 2)], abs=1e-5)
    assert scores[3] == 0 and scores[0] > 0.94 > 0.63 > scores[2]
    assert scores == pytest.approx([model.score([pair])[0] for pair in pairs], abs=1e-6)
    assert scores.tolist() == model.score([pair[::-1] for pair in pairs]).tolist()


@pytest.mark.parametrize("name", ["model", "fast_model"])
def test_a_shared_start_is_no_match(request, name, prose, caplog):
    start, model = prose(0, 20), request.getfixturevalue(name)
    pair = f"{start}\n\n{prose(1, 70, 0)}", f"{start}\n\n{prose(2, 70, 1)}"
    scores, labels = model.predict([pair, (start, start + " Thank you.")])
    assert scores[0] < 0.7 < scores[1] and [int(x) for x in labels] == [0, 1]
    assert "cut" not in caplog.text


def test_order_a_header_and_line_breaks_do_not_throw_it(model, prose):
    paragraphs = [f"Part {x}\n{prose(x, 1)[:-1]}" for x in range(8)]  # With no closing marks.
    text, turned = "\n\n".join(paragraphs), "\n\n".join(paragraphs[::-1])
    others = [
        turned,
        f"DRAFT 2\n{text}",
        f"From: Vera Holm, 3 May\n{turned}",
        " ".join(text.split()),
    ]
    scores, labels = model.predict([(text, other) for other in others])
    assert min(scores) > 0.94 and scores[3] == pytest.approx(1) and labels == [1] * 4
    assert find_duplicates([text, turned]).groups == [[0, 1]]
    flat, spaced = " ".join(turned.split()), text.replace(" ", "&nbsp;")
    scores, labels = model.predict([(text, flat), (text, spaced)])
    assert scores[0] > 0.94 and scores[1] == pytest.approx(1) and labels == [1, 1]


def test_a_very_long_text_finds_its_partners_without_comparing_all(model, prose, monkeypatch):
    text = prose(0, 40)
    pair = text, text.replace(". ", " too. ").replace("? ", " too? ")
    [exact] = model.score([pair])
    monkeypatch.setattr(passage_flow, "_COMPARED", 8)
    assert exact > 0.9 and model.score([pair])[0] == pytest.approx(exact, abs=0.01)


def test_past_the_limit_it_refuses(model):
    for job in lambda x: model.score([x]), find_duplicates, lambda x: match(x, overlap=True):
        with pytest.raises(InputError, match="past the limit of 10,000,000"):
            job(["word " * 2_000_001, "A word"])


def test_a_model_that_was_saved_before_keeps_its_scores(model, pairs, tmp_path, caplog):
    model.save(tmp_path / "model")
    assert PairModel.load(tmp_path / "model").score(pairs).tolist() == model.score(pairs).tolist()
    manifest = json.loads((file := tmp_path / "model/manifest.json").read_text())
    del manifest["checksum"], manifest["reading"]["passages"]
    file.write_text(json.dumps(manifest))
    for earlier in PairModel.load(tmp_path / "model"), PairModel.load("english"):
        whole = earlier.apply(earlier.params, earlier.encode(pairs[2:3]))
        assert earlier.score(pairs[2:3]) == pytest.approx(np.asarray(whole), abs=1e-4)


def test_a_model_that_learnt_from_long_texts_reads_them_as_it_learnt(prose):
    texts = [prose(seed, 4) for seed in range(4)]
    pairs = [
        (texts[0], texts[0] + " Thanks."),
        (texts[1], texts[2]),
        (texts[3], texts[3][9:]),
        texts[:2],
    ]
    model = PairModel(epochs=0).fit(pairs, [1, 0, 1, 0])
    assert model.explain(*pairs[1]).kind == "flow"
    assert model.explain(prose(0, 30), texts[0]).kind == "passages"


@pytest.mark.parametrize("name", ["model", "fast_model"])
def test_an_export_takes_the_same_path(request, name, pairs, tmp_path):
    smd_jax.export(model := request.getfixturevalue(name), tmp_path / "export")
    command, lines = (
        [sys.executable, tmp_path / "export/scorer.py"],
        "\n".join(map(json.dumps, pairs)),
    )
    found = json.loads(subprocess.check_output(command, input=lines, text=True))
    scores, labels = model.predict(pairs)
    assert found["scores"] == pytest.approx(scores, abs=1e-4) and found["labels"] == labels


def test_lists_and_explanations_take_it_too(model, pairs):
    (left, right), [score] = pairs[0], model.score(pairs[:1])
    assert match([left], [right]).scores == [[pytest.approx(score, abs=1e-5)]]
    long, short = smd_jax.explain_pairs(model, pairs[:2])
    assert (long.kind, short.kind, long.cut) == ("passages", "flow", (False, False))
    assert long.output == pytest.approx(score) == long.score
    assert all(left[x.start : x.end] == x.text for x in long.left)
    assert [x.shared for x in long.left] == [x.text in right for x in long.left]
    assert all((x.effect > 0) == x.shared for x in long.left if x.shared or x.cosine < score)
    assert (
        dataclasses.asdict(long.left[0])["shared"] == long.to_json()["left"]["words"][0]["shared"]
    )


def test_the_views_set_the_changes_side_by_side(model, prose):
    end = "The tenant pays {} pounds to the agent on the first day of each month."
    left = f"{prose(0)} {end.format(950)}"
    found = model.explain(
        left, f"Sent by <script>alert(1)</script> this morning. {prose(0)} {end.format(590)}"
    )
    shared = len(passages.cut(prose(0)))
    assert f"{shared} shared, 1 changed, 0 only on the left and 1 only on the right" in str(found)
    assert any("[950]" in line and "[590]" in line for line in str(found).splitlines())
    page = found.to_html()
    assert (
        "<mark>950</mark>" in page and f"{shared} shared passages" in page and "<script" not in page
    )
    assert ("number", "950", "590") in [x[:3] for x in found.conflicts]
