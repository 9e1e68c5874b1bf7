import json
import os
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
# Otherwise the first process to use a GPU would leave no memory for the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test sees the user's data or cache, or reaches a model hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("SMD_DATA_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data and awkward inputs in ../shared")
    return SHARED


@pytest.fixture
def public_data(shared, monkeypatch):
    """Points SMD_DATA_DIR at the public data sets."""
    monkeypatch.setenv("SMD_DATA_DIR", str(shared / "data"))
    return shared / "data"


@pytest.fixture(scope="session")
def smd(tmp_path_factory):
    """Runs the installed command outside the checkout. `ok=False` expects a clean failure."""
    command = [Path(sys.executable).with_name("smd")]
    if not command[0].exists():  # .ci/device runs from a checkout.
        command = [sys.executable, "-c", "from launch.main import main; main()"]
    elsewhere = tmp_path_factory.mktemp("elsewhere")

    def run(*arguments, ok=True, env=None):
        result = subprocess.run(
            [*command, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            cwd=elsewhere,
            env={**os.environ, **(env or {})},
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == ok, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def sample():
    from smd_jax.data import load_dataset

    return load_dataset("sample")


@pytest.fixture(scope="session")
def fast_model(sample):
    from smd_jax import PairModel

    return PairModel().fit(sample)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, sample):
    """A checkpoint in Hugging Face's BERT layout, with two narrow layers of random weights."""
    import numpy as np
    import safetensors.numpy
    import tokenizers

    folder = tmp_path_factory.mktemp("encoder")
    tokenizer = tokenizers.BertWordPieceTokenizer()
    texts = [text for pair in sample.train.texts for text in pair]
    tokenizer.train_from_iterator(texts, vocab_size=2000, show_progress=False)
    tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.save(str(folder / "tokenizer.json"))

    random, width, arrays = np.random.default_rng(0), 16, {}
    for name, rows in {"word": tokenizer.get_vocab_size(), "position": 40, "token_type": 2}.items():
        scale = 1 if name == "word" else 0.1
        arrays[f"embeddings.{name}_embeddings.weight"] = random.normal(0, scale, (rows, width))
    parts = {"embeddings.LayerNorm": (width,)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            parts[f"{layer}.attention.{name}"] = (width, width)
        parts[f"{layer}.intermediate.dense"] = (24, width)
        parts[f"{layer}.output.dense"] = (width, 24)
        parts[f"{layer}.attention.output.LayerNorm"] = parts[f"{layer}.output.LayerNorm"] = (width,)
    for name, shape in parts.items():
        arrays[f"{name}.weight"] = random.normal(len(shape) == 1, 0.2, shape)
        arrays[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    arrays = {name: array.astype(np.float32) for name, array in arrays.items()}
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    config = {"model_type": "bert", "num_hidden_layers": 2, "num_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def small_task(tmp_path_factory):
    """A file of 150 made-up pairs, which are alike if they share a word, and one of vectors."""
    import numpy as np

    folder, random = tmp_path_factory.mktemp("task"), np.random.default_rng(0)
    words = [f"w{chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(60)]
    lines = (" ".join([word, *map(str, random.normal(size=8).round(3))]) for word in words)
    (folder / "vectors.txt").write_text("\n".join(lines))
    texts = [random.choice(words, random.integers(3, 9)) for _ in range(300)]
    rows = [
        f"{' '.join(left)},{' '.join(right)},{int(bool(set(left) & set(right)))}"
        for left, right in zip(texts[::2], texts[1::2], strict=True)
    ]
    (folder / "pairs.csv").write_text("\n".join(["text1,text2,label", *rows]))
    return folder / "pairs.csv", folder / "vectors.txt"
