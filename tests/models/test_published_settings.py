"""Each setting of a published model is applied as its authors' library does, or is refused."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tokenizers

from smd_jax import InputError, Mover, PairModel, match

_shared = runpy.run_path(str(Path(__file__).with_name("test_published.py")))
save_random, library = _shared["save_random"], _shared["library"]
PAIRS = [*_shared["PAIRS"], ("我的 parcel ☃ is late", "The Café is late")]

MODEL, TEXT = "config_sentence_transformers.json", "sentence_bert_config.json"
TOKENIZER, CONFIG = "tokenizer_config.json", "config.json"


def edit(file, changes):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | changes))


def list_modules(folder, *modules):
    """Each is a class of sentence-transformers, or any with a dot in it, and its folder."""
    entries = [
        {"name": str(i), "path": path, "type": "sentence_transformers.models." * ("." not in x) + x}
        for i, (x, path) in enumerate(modules)
    ]
    (folder / "modules.json").write_text(json.dumps(entries))


def as_sentence_model(folder):
    list_modules(folder, ("Transformer", ""), ("Pooling", "pool"), ("Normalize", "unit"))
    edit(folder / "pool" / CONFIG, {"word_embedding_dimension": 16, "pooling_mode": "mean"})
    return folder


def their_scores(library, folder):
    peer = library.SentenceTransformer(str(folder))
    sides = (peer.encode(list(side)) for side in zip(*PAIRS, strict=True))
    return peer.similarity_pairwise(*sides).numpy()


def assert_scores(folder, expected):
    """Also once it is saved in our own format."""
    model = PairModel.load(folder)
    np.testing.assert_allclose(model.score(PAIRS), expected, atol=1e-4)
    model.save(saved := folder.with_name("saved"))
    np.testing.assert_array_equal(PairModel.load(saved).score(PAIRS), model.score(PAIRS))
    return model


@pytest.fixture(scope="module")
def original(library, tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentence")
    save_random("bert", "AutoModel", tiny_encoder, folder)
    return as_sentence_model(folder), their_scores(library, folder)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "model")


BERT = {"tokenizer_class": "BertTokenizer"}


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        (MODEL, {"truncate_dim": 5}),
        (MODEL, {"truncate_dim": 5, "similarity_fn_name": "dot"}),
        (TEXT, {"max_seq_length": 20, "processing_kwargs": {"text": {"max_length": 6}}}),
        (TEXT, {"max_seq_length": 6, "processing_kwargs": {"text": {"max_length": 20}}}),
        ("sentence_roberta_config.json", {"max_seq_length": 6}),
        ("sentence_xlm-roberta_config.json", {"max_seq_length": 6}),
        (TOKENIZER, BERT | {"do_lower_case": False}),
        (TOKENIZER, BERT | {"strip_accents": False}),
        (TOKENIZER, BERT | {"tokenize_chinese_chars": False}),
    ],
)
def test_a_setting_that_moves_the_scores_is_applied(library, original, folder, file, changes):
    edit(folder / file, changes)
    expected = their_scores(library, folder)
    assert np.abs(expected - original[1]).max() > 1e-3
    assert_scores(folder, expected)


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        (MODEL, {"truncate_dim": 99}),
        (TOKENIZER, {"do_lower_case": False}),  # Only a tokeniser of BERT's class reads it.
        (CONFIG, {"architectures": ["BertForSequenceClassification"]}),
    ],
)
def test_a_setting_that_they_pass_over_changes_nothing(library, original, folder, file, changes):
    edit(folder / file, changes)
    np.testing.assert_allclose(their_scores(library, folder), original[1], atol=1e-6)
    assert_scores(folder, original[1])


@pytest.mark.parametrize("settings", [{}, {"do_lower_case": True}])
def test_a_cased_tokeniser_is_lowered_by_its_settings(library, original, folder, settings):
    stored = json.loads((folder / "tokenizer.json").read_text())
    edit(folder / "tokenizer.json", {"normalizer": stored["normalizer"] | {"lowercase": False}})
    edit(folder / TOKENIZER, BERT | settings)
    np.testing.assert_allclose(their_scores(library, folder), original[1], atol=1e-6)
    assert_scores(folder, original[1])


def test_a_byte_level_tokeniser_gets_its_prefix_space(library, folder):
    tokenizer, special = tokenizers.ByteLevelBPETokenizer(), ["<pad>", "<s>", "</s>"]
    texts = [text for pair in PAIRS for text in pair]
    tokenizer.train_from_iterator(texts, 300, show_progress=False, special_tokens=special)
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True}
    (folder / TOKENIZER).write_text(json.dumps(settings))
    assert_scores(folder, their_scores(library, folder))


def test_shards_in_a_folder_of_their_own_are_read(library, original, tmp_path):
    import transformers

    inner = (folder := tmp_path / "model") / "0_Transformer"
    shutil.copytree(original[0] / "pool", folder / "pool")
    transformers.AutoModel.from_pretrained(original[0]).save_pretrained(inner, max_shard_size=4000)
    transformers.AutoTokenizer.from_pretrained(original[0]).save_pretrained(inner)
    list_modules(folder, ("Transformer", inner.name), ("Pooling", "pool"))
    shards = sorted(inner.glob("model-*.safetensors"))
    assert len(shards) > 1
    assert_scores(folder, their_scores(library, folder))
    shards[-1].unlink()
    with pytest.raises(InputError, match=f"has no 0_Transformer/{shards[-1].name}"):
        PairModel.load(folder)


@pytest.mark.parametrize("names", [["input_ids", "attention_mask"], None])
def test_a_cross_encoder_that_lists_its_modules_is_still_one(
    library, tiny_encoder, tmp_path, names
):
    task, folder = "AutoModelForSequenceClassification", tmp_path / "model"
    plain = save_random("bert", task, tiny_encoder, tmp_path / "plain", num_labels=1)
    library.CrossEncoder(plain).save(str(folder), create_model_card=False)
    assert (folder / "modules.json").exists()
    edit(folder / TEXT, {"processing_kwargs": {"text": {"max_length": 12}}})
    edit(folder / TOKENIZER, {"model_input_names": names} if names else {})
    assert_scores(folder, library.CrossEncoder(str(folder)).predict(PAIRS))


@pytest.fixture
def pieces(tiny_encoder):
    tokenizer = tokenizers.Tokenizer.from_file(str(tiny_encoder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 8)).astype("f4")
    return tokenizer, table


@pytest.mark.parametrize("longest", [None, 5])
def test_a_static_embedding_equals_its_authors(library, pieces, tmp_path, longest):
    from sentence_transformers.sentence_transformer import modules

    parts, options = [], {}
    if longest:
        pieces[0].enable_truncation(longest)
        parts = [modules.Dense(8, 6), modules.Normalize()]
        options = {"truncate_dim": 4, "prompts": {"q": "the "}, "default_prompt_name": "q"}
    peer = library.SentenceTransformer(
        modules=[modules.StaticEmbedding(*pieces), *parts], **options
    )
    peer.save(str(folder := tmp_path / "model"), create_model_card=False)
    model = assert_scores(folder, expected := their_scores(library, folder))
    np.testing.assert_allclose(model.apply(model.params, model.encode(PAIRS)), expected, atol=1e-4)
    texts = [text for pair in PAIRS for text in pair]
    vectors = model._trained.network.embedder()(texts)
    np.testing.assert_allclose(vectors, peer.encode(texts), atol=1e-5)


@pytest.mark.parametrize("form", ["plain", "unlisted", "quantised"])
def test_a_model2vec_model_equals_its_authors(pieces, tmp_path, form):
    model2vec = pytest.importorskip("model2vec", reason="needs the peers extra")
    (tokenizer, table), random = pieces, np.random.default_rng(0)
    options = {"config": {"model_type": "model2vec"}, "normalize": True, "max_length": 60}
    if form == "quantised":
        options["token_mapping"] = random.integers(0, 50, len(table))
        options["weights"] = random.random(len(table), "f4")
        table = (table[:50] * 20).astype(np.int8)
    model2vec.StaticModel(table, tokenizer, **options).save_pretrained(folder := tmp_path / "model")
    if form == "unlisted":
        (folder / "modules.json").unlink()
    peer = model2vec.StaticModel.from_pretrained(folder)
    left, right = (peer.encode(list(side)) for side in zip(*PAIRS, strict=True))
    assert_scores(folder, (left * right).sum(axis=1))


def test_a_static_model_matches_and_exports(smd, pieces, tmp_path):
    (tokenizer, table), out = pieces, tmp_path / "export"
    (folder := tmp_path / "model").mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    safetensors.numpy.save_file({"embedding.weight": table}, folder / "model.safetensors")
    list_modules(folder, ("StaticEmbedding", ""))
    texts = ["Where is my parcel?", "the red car", "a dog"]
    encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    sums = np.array([table[x.ids].sum(axis=0) for x in encodings])
    units = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    expected = units[1:] @ units[0]
    [found] = match(texts[:1], texts[1:], folder).scores
    np.testing.assert_allclose(found, np.sort(expected)[::-1], atol=1e-5)
    smd("export", f"--model={folder}", f"--out={out}")
    exported = runpy.run_path(str(out / "scorer.py"))["load"]()
    np.testing.assert_allclose(exported.score([texts[:2]]), expected[:1], atol=1e-5)


@pytest.fixture
def weightless(tiny_encoder, tmp_path):
    """With no weights, which shows that a refusal comes before they would be fetched."""
    shutil.copytree(tiny_encoder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "model.safetensors").unlink()
    return as_sentence_model(tmp_path)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        (CONFIG, {"is_decoder": True}, "is_decoder = True in config.json, and only False"),
        (CONFIG, {"auto_map": {"AutoModel": "own.Model"}}, "needs code of its own"),
        (CONFIG, {"novelty": 1}, "novelty = 1 in config.json. That setting is not supported"),
        ("adapter_config.json", {}, "has an adapter"),
        (TOKENIZER, {"auto_map": {}}, "needs code of its own"),
        (TOKENIZER, {"novelty": 1}, "novelty = 1 in tokenizer_config.json"),
        (TOKENIZER, {"truncation_side": "left"}, "only right is supported"),
        (TOKENIZER, {"tokenizer_class": "BertJapaneseTokenizer"}, "tokeniser 'bertjapanese'"),
        (TOKENIZER, {"added_tokens_decoder": {"9999": {}}}, "adds tokens"),
        (MODEL, {"novelty": 1}, "novelty = 1"),
        (MODEL, {"truncate_dim": "5"}, "damaged: its truncate_dim"),
        (MODEL, {"default_prompt_name": "lost"}, "default prompt 'lost'"),
        (MODEL, {"model_type": "SparseEncoder"}, "kind of model"),
        (TEXT, {"processing_kwargs": {"text": {"add_special_tokens": False}}}, "text.add_special"),
        (TEXT, {"processing_kwargs": 3}, "damaged: processing_kwargs is not"),
        (TEXT, {"model_args": {"is_decoder": True}}, "model_args.is_decoder"),
        (TEXT, {"transformer_task": "fill-mask"}, "only feature-extraction"),
        ("pool/config.json", {"novelty": 1}, "novelty = 1 in pool/config.json"),
        ("unit/config.json", {"module_input_name": "token_embeddings"}, "only sentence_embedding"),
    ],
)
def test_a_setting_that_we_cannot_run_is_refused(weightless, file, changes, message):
    edit(weightless / file, changes)
    with pytest.raises(InputError, match=message):
        PairModel.load(weightless)
    if file in (CONFIG, TOKENIZER):
        with pytest.raises(InputError, match=message):
            Mover(encoder=weightless)


@pytest.mark.parametrize(
    ("place", "module", "message"),
    [
        (0, ("custom_st.Transformer", ""), "class custom_st.Transformer and pooling"),
        (1, ("own.Pooling", "pool"), "class own.Pooling"),
        (2, ("own.Dropout", "drop"), "module 'class own.Dropout', which is not supported"),
        (2, ("LSTM", "lstm"), "module 'lstm', which is not supported"),
        (1, ("Pooling", "../pool"), "is not a file inside it"),
    ],
)
def test_a_module_that_we_do_not_know_is_refused(weightless, place, module, message):
    modules = [("Transformer", ""), ("Pooling", "pool")]
    modules[place : place + 1] = [module]
    list_modules(weightless, *modules)
    with pytest.raises(InputError, match=message):
        PairModel.load(weightless)
