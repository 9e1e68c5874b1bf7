import dataclasses
import itertools
import pickle
import struct

import jax
import numpy as np
import pytest
from scipy.special import expit, logsumexp

import baselines
from baselines.corpus.corpus import corpus_of, open_corpus
from baselines.skip_thoughts import encoder, network, published
from baselines.skip_thoughts.lexicon import Expansion, Lexicon
from baselines.skip_thoughts.training import train_skip_thoughts
from baselines.skip_thoughts.triples import write_triples
from smd_jax.base.errors import InputError
from smd_jax.data.metrics import pearson
from smd_jax.inference.cosine import Cosine
from smd_jax.text import load_vectors

WORDS = ["<eos>", "UNK", "The", "the", "cat", "does", "n't", "sit", ".", "a\x85b", "café"]
SIZE = 5


class Python2Pickler(pickle._Pickler):
    """Writes bytes as Python 2 wrote `str`, which is why the real files need latin-1."""

    dispatch = pickle._Pickler.dispatch | {
        bytes: lambda self, value: self.write(
            pickle.BINSTRING + struct.pack("<i", len(value)) + value
        )
    }


def write_objects(file, value):
    with file.open("wb") as out:
        header = {"descr": "|O", "fortran_order": False, "shape": (len(WORDS),)}
        np.lib.format.write_array_header_1_0(out, header)
        Python2Pickler(out, protocol=2).dump(value)
    file.write_bytes(file.read_bytes().replace(b"numpy._core", b"numpy.core"))


@pytest.fixture
def weights(tmp_path):
    """Small random files in the published layout, and their arrays."""
    random, folder, arrays = np.random.default_rng(0), tmp_path / "skip-thoughts", {}
    folder.mkdir()
    (folder / "dictionary.txt").write_bytes("".join(f"{word}\n" for word in WORDS).encode())
    for model, h, prefixes in (("uni", 6, ["encoder"]), ("bi", 3, ["encoder", "encoder_r"])):
        shapes = {"W": (SIZE, 2 * h), "U": (h, 2 * h), "b": 2 * h}
        shapes |= {"Wx": (SIZE, h), "Ux": (h, h), "bx": h}
        arrays[model] = {
            f"{prefix}_{name}": random.normal(size=shape).astype(np.float32)
            for prefix in prefixes
            for name, shape in shapes.items()
        }
        np.savez(folder / f"{model}_skip.npz", **arrays[model])
        arrays[model]["table"] = random.normal(size=(len(WORDS), SIZE)).astype(np.float32)
        rows = np.empty(len(WORDS), object)
        for i, row in enumerate(arrays[model]["table"]):
            rows[i] = row[None] if i % 2 else row
        write_objects(folder / f"{model[0]}table.npy", rows)
    return folder, arrays


def last_state(arrays, prefix, words):
    w, u, b, wx, ux, bx = (arrays[f"{prefix}_{n}"] for n in ("W", "U", "b", "Wx", "Ux", "bx"))
    h = np.zeros(len(bx))
    for word in words:
        x = arrays["table"][WORDS.index(word if word in WORDS else "UNK")]
        reset, update = np.split(expit(x @ w + b + h @ u), 2)
        h = update * h + (1 - update) * np.tanh(x @ wx + bx + reset * (h @ ux))
    return h


def reference(arrays, words):
    uni = last_state(arrays["uni"], "encoder", words)
    passes = ("encoder", words), ("encoder_r", words[::-1])
    bi = np.concatenate([last_state(arrays["bi"], *one) for one in passes])
    uni, bi = uni / np.linalg.norm(uni), bi / np.linalg.norm(bi)
    return {"uni": uni, "bi": bi, "combined": np.concatenate([uni, bi])}


@pytest.mark.parametrize("part", ["uni", "bi", "combined"])
@pytest.mark.parametrize("end", [[], ["<eos>"]])
def test_published_weights_against_a_plain_encoder(weights, part, end):
    folder, arrays = weights
    texts = {
        "The cat doesn't sit.": ["The", "cat", "does", "n't", "sit", "."],
        "the zebra café " * 7: ["the", "zebra", "café"] * 7,
        "cat": ["cat"],
    }
    model = baselines.Resources(folder.parent).skip_thoughts
    expected = [reference(arrays, words + end)[part] for words in texts.values()]
    found = model.embed(list(texts), part, end_token=bool(end))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_published_weights_are_converted_once(weights, monkeypatch):
    published.load_published(weights[0])
    monkeypatch.setattr(published, "_read", None)
    assert isinstance(published.load_published(weights[0]).lexicon.table, np.memmap)


def test_a_table_cannot_run_code(weights, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    write_objects(weights[0] / "utable.npy", Trap())
    with pytest.raises(InputError, match=r"utable\.npy.*only arrays"):
        published.load_published(weights[0])
    assert not (tmp_path / "sprung").exists()


def test_a_table_cannot_make_numpy_follow_pointers(weights):
    class Forged:
        def __reduce__(self):
            return np.ndarray, ((len(WORDS),), np.dtype(object), b"A" * 8 * len(WORDS))

    write_objects(weights[0] / "utable.npy", Forged())
    with pytest.raises(InputError, match=r"utable\.npy is not a skip-thought word table"):
        published.load_published(weights[0])


def test_a_huge_text_is_cut_openly(weights, caplog):
    huge, start = published.load_published(weights[0]).embed(["the cat " * 5000, "the cat " * 1024])
    np.testing.assert_allclose(huge, start, atol=1e-6)
    assert "cut 1 text(s) to 2048 words" in caplog.text


@pytest.mark.parametrize("name", published.FILES)
def test_a_cut_or_missing_file_is_named(weights, name):
    file = weights[0] / name
    file.write_bytes(file.read_bytes()[: 5 if name == "dictionary.txt" else 300])
    with pytest.raises(InputError, match=name):
        published.load_published(weights[0])
    file.unlink()
    with pytest.raises(InputError, match=f"lacks {name}"):
        published.load_published(weights[0])


def test_every_length_shares_two_compilations(weights):
    model = published.load_published(weights[0])
    encoder._advance.clear_cache()
    model.embed(["cat " * length for length in range(101)])
    assert encoder._advance._cache_size() == 2


def test_triples_stay_within_documents_and_come_once_each(tmp_path):
    lines = [f"s{i} is a sentence" if i != "-" else "" for i in "0123-45-678"]
    with corpus_of(lines, "test") as corpus:
        triples = write_triples(corpus, tmp_path, vocabulary=100, length=6)
    [batch] = itertools.islice(triples.batches(3, seed=0), 1)
    firsts = sorted([triples.words[i] for i in column] for column in batch[:, 0].T)
    assert firsts == [["s0", "s1", "s2"], ["s1", "s2", "s3"], ["s6", "s7", "s8"]]
    assert [triples.words[i] for i in batch[0, 1:, 0]] == ["is", "a", "sentence", "<eos>", "<pad>"]
    with corpus_of(lines[4:8], "short") as corpus, pytest.raises(InputError, match="no three"):
        write_triples(corpus, tmp_path, vocabulary=100, length=6)


def test_the_loss_against_a_plain_decoder():
    table = np.random.default_rng(0).normal(size=(8, SIZE)).astype(np.float32)
    net = jax.jit(network.init_network, static_argnums=(2, 3))(jax.random.key(0), table, 4, 1.0)
    before, middle, after, noise = [3, 4, 1], [5, 6, 7], [6, 1], np.array([3, 5, 7, 7])
    triple = np.array([[*before, 0], [*middle, 1], [*after, 0, 0]])[..., None]
    found = jax.jit(network.loss)(net, triple, noise)
    net = jax.tree.map(np.asarray, net)

    def step(gru, h, x, condition=0):
        (xr, xu, xc) = np.split(x @ gru.input_kernel + gru.bias + condition, 3)
        hr, hu, hc = np.split(h @ gru.state_kernel, 3)
        return expit(xu + hu) * h + (1 - expit(xu + hu)) * np.tanh(xc + expit(xr + hr) * hc)

    thought, losses = [], []
    for gru, ids in ((net.uni, middle), (net.forward, middle), (net.backward, middle[::-1])):
        h = np.zeros(gru.hidden_size)
        for i in ids:
            h = step(gru, h, table[i])
        thought.extend(h)
    for decoder, ids in ((net.previous, before), (net.following, after)):
        h, x = np.zeros(2), np.zeros(SIZE)
        for i in ids:
            h, x = step(decoder.gru, h, x, thought @ decoder.condition), table[i]
            scores = table @ (h @ decoder.output)
            losses.append(logsumexp(scores[[i, *noise[noise != i]]]) - scores[i])
    assert found == pytest.approx(np.mean(losses), abs=1e-5)


def test_training_learns_what_the_untrained_encoder_does_not_know(
    resources, corpus_file, small_settings, topic_pairs
):
    with open_corpus(corpus_file) as corpus:
        settings = dataclasses.replace(small_settings[1], steps=0)
        control = train_skip_thoughts(corpus, resources.vectors, settings)
    pairs = topic_pairs(2)
    untrained, trained = (
        pearson(Cosine(model.embed).score(pairs), np.array(pairs.labels, float))
        for model in (control, resources.skip_thoughts)
    )
    assert "UNTRAINED" in control.name
    assert trained > max(0.85, untrained + 0.1)


def test_expansion_recovers_a_linear_map(vector_file):
    vectors = load_vectors(vector_file)
    words, matrix = vectors.tokenizer.words[:-1], np.random.default_rng(0).normal(size=(16, 4))
    table = np.vstack([np.ones(4), vectors.table[:-1] @ matrix])
    lexicon = Lexicon(["UNK", *words], table, Expansion.fit(vectors, words, table[1:]))
    expected = [vectors.table[-1] @ matrix, table[0], table[1]]
    np.testing.assert_allclose(lexicon.embed(["unseen", "nowhere", words[0]]), expected, atol=1e-4)


def test_the_published_start_knows_nothing_of_the_vectors(corpus_file, vector_file, small_settings):
    settings = dataclasses.replace(small_settings[1], steps=0, random_start=True)
    with open_corpus(corpus_file) as corpus:
        model = train_skip_thoughts(corpus, load_vectors(vector_file), settings)
    assert "from random weights" in model.name and np.abs(model.lexicon.table).max() <= 0.1
    for gru in (model.uni, model.forward, model.backward):
        assert not gru.bias.any() and 0 < np.abs(gru.input_kernel).max() <= 0.1
        for gate in np.hsplit(np.asarray(gru.state_kernel), 3):
            np.testing.assert_allclose(gate @ gate.T, np.eye(len(gate)), atol=1e-5)
