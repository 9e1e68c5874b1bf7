"""Published cross-encoders and sentence-transformers models run as their authors meant."""

import json

import numpy as np
import pytest

from smd_jax import InputError, Mover, PairModel, evaluate, find_duplicates, match
from smd_jax.inference import thresholds
from smd_jax.reports import write_report

PAIRS = [
    ("Where is my parcel?", "My  Parcel hasn't arrived"),
    ("The café opens at 9.", "When is it open?"),
    ("", "cat"),
    ("the red car " * 30, "a dog and a cat " * 3),
    ("a dog", "a dog"),
]


@pytest.fixture(scope="module")
def library():
    return pytest.importorskip("sentence_transformers", reason="needs the peers extra")


def save_random(kind, task, tiny_encoder, folder, **options):
    """A transformers model of that kind, with the tokeniser of `tiny_encoder`."""
    import torch
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"vocab_size": 2000, "intermediate_size": 24, "max_position_embeddings": 42}
    config = transformers.AutoConfig.for_model(kind, initializer_range=0.3, **sizes, **options)
    torch.manual_seed(0)
    getattr(transformers, task).from_config(config).save_pretrained(folder)
    names = ["input_ids", "attention_mask", *["token_type_ids"] * (kind == "bert")]
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(tiny_encoder / "tokenizer.json"),
        pad_token="[PAD]",
        sep_token="[SEP]",
        model_max_length=32,
        model_input_names=names,
    ).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bert", {"num_labels": 1}),
        ("distilbert", {"num_labels": 1, "sbert_ce_default_activation_function": "torch.nn.Tanh"}),
        ("roberta", {"id2label": {0: "contradiction", 1: "entailment", 2: "neutral"}}),
        ("mpnet", {"id2label": {0: "same", 1: "different"}}),
    ],
)
def test_a_cross_encoder_equals_its_authors(library, tiny_encoder, tmp_path, kind, options):
    task = "AutoModelForSequenceClassification"
    folder = save_random(kind, task, tiny_encoder, tmp_path, **options)
    model, names = PairModel.load(folder), list(options.get("id2label", {}).values())
    expected = library.CrossEncoder(folder).predict(PAIRS, apply_softmax=bool(names))
    assert np.ptp(expected, axis=0).max() > 0.01
    if names:
        order = [model.labels.classes.index(name) for name in names]
        np.testing.assert_allclose(model.probabilities(PAIRS)[:, order], expected, atol=1e-5)
        assert model.predict(PAIRS).labels == [names[i] for i in expected.argmax(axis=1)]
        assert model.labels.classes[1] in ("entailment", "same")
    else:
        np.testing.assert_allclose(model.score(PAIRS), expected, atol=1e-5)
        assert model.predict(PAIRS).labels is None


@pytest.mark.parametrize(
    ("pooling", "similarity"),
    [("mean", "cosine"), ("cls", "dot"), ("max", "euclidean"), ("lasttoken", "manhattan")],
)
def test_a_sentence_model_equals_its_authors(library, tiny_encoder, tmp_path, pooling, similarity):
    from sentence_transformers.sentence_transformer import modules

    plain = save_random("bert", "AutoModel", tiny_encoder, tmp_path / "plain")
    parts = [modules.Transformer(plain, max_seq_length=20)]
    parts += [modules.Pooling(16, pooling, include_prompt=pooling != "mean"), modules.Dense(16, 6)]
    parts += [modules.Normalize()] * (pooling == "max")
    prompts = {"prompts": {"query": "question: "}, "default_prompt_name": "query"}
    peer = library.SentenceTransformer(modules=parts, similarity_fn_name=similarity, **prompts)
    peer.save(str(tmp_path / "model"), create_model_card=False)
    expected = peer.similarity_pairwise(
        *(peer.encode(side) for side in map(list, zip(*PAIRS, strict=True)))
    )
    model = PairModel.load(tmp_path / "model")
    np.testing.assert_allclose(model.score(PAIRS), expected, atol=1e-4)
    model.save(tmp_path / "saved")
    np.testing.assert_array_equal(
        PairModel.load(tmp_path / "saved").score(PAIRS), model.score(PAIRS)
    )
    if pooling == "mean":
        pure = model.apply(model.params, model.encode(PAIRS))
        np.testing.assert_allclose(pure, expected, atol=1e-4)


def test_the_start_of_the_cross_preset_equals_its_authors(library):
    name = "cross-encoder/nli-MiniLM2-L6-H768"
    try:
        model = PairModel.load(name)
    except InputError:
        pytest.skip(f"needs {name} in the model hub's cache")
    pairs = [*PAIRS[:3], ("Wo ist mein Paket?", "我的包裹在哪里")]
    expected = library.CrossEncoder(name, local_files_only=True).predict(pairs, apply_softmax=True)
    np.testing.assert_allclose(model.probabilities(pairs), expected, atol=1e-4)


def test_a_cross_encoder_given_as_an_encoder_says_so(tiny_cross, caplog):
    Mover(encoder=tiny_cross)
    assert "is a cross-encoder" in caplog.text


def test_no_threshold_is_borrowed_in_silence(small_task, caplog):
    texts = ["waa wab", "waa wac"]
    Mover().predict([texts])
    find_duplicates(["a dog", "a cat"])
    Mover(small_task[1], threshold=0.5).predict([texts])
    assert "threshold" not in caplog.text
    Mover(small_task[1]).predict([texts])
    assert "threshold 0.68 was chosen for the untrained score" in caplog.text
    find_duplicates(texts, Mover(small_task[1]))
    assert "threshold 0.94 was chosen for the untrained score" in caplog.text


def test_a_published_similarity_gets_thresholds_on_its_own_scale(tiny_cross, sample, caplog):
    model, texts = PairModel.load(tiny_cross), sample.train.texts
    scores = model.score(texts)
    found = find_duplicates(["a dog", "A dog", "a cat"], model)
    assert f"comes with no threshold. Using {found.threshold:g}" in caplog.text
    assert np.mean(scores < found.threshold) == pytest.approx(0.97, abs=0.03)
    labels = scores > np.quantile(scores, 0.8)
    assert evaluate(model, texts, labels)["accuracy"] > 0.99
    [best] = match(["a dog"], ["the car", "my cat"], model).scores
    assert best == pytest.approx(
        sorted(model.score([("a dog", "the car"), ("a dog", "my cat")]))[::-1], abs=1e-6
    )


def test_a_report_says_where_the_threshold_came_from(tiny_cross, sample, tmp_path):
    pairs, page = sample.train.texts[:40], tmp_path / "report.html"
    for model, borrowed in ((PairModel.load(tiny_cross), True), (Mover(), False)):
        write_report(model, pairs, [0, 1] * 20, path=page)
        assert ("cross-validation on these pairs" in page.read_text("utf-8")) == borrowed


def test_a_pair_takes_no_part_in_choosing_its_own_threshold():
    scores, gold = np.array([0, 1, 2, 3, 4, 5, 20, 21, 22, 23.0]), np.arange(10) // 5
    assert thresholds.most_accurate(scores, gold) == 4.5
    assert thresholds.cross_validated(scores, gold)[5:].tolist() == [0, 1, 1, 1, 1]


def test_the_commands_take_one_in_int8(smd, tiny_cross, sample, tmp_path):
    model = f"--model={tiny_cross}"
    printed = smd("score", model, "--precision=int8", "--data=sample", "--json")
    errors = json.loads(printed.stdout)["scores"] - PairModel.load(tiny_cross).score(sample.test)
    assert np.abs(errors).mean() < 0.02
    assert np.abs(errors).max() > 1e-4 or "Scoring in float32" in printed.stderr
    table = smd("sts", model, "--methods=", "--json").stdout
    assert list(json.loads(table)) == ["model"]
