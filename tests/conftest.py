import collections
import gc
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import filelock
import hypothesis
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
# Otherwise the first process to use a GPU would leave no memory for the others.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# Most tests have small arrays, so compiling takes far longer than running. See `optimised`.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
# Idle threads would spin on the cores that other tests need.
os.environ.setdefault("PJRT_NPROC", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Tracing makes many objects and few cycles, so collecting often only costs time.
gc.set_threshold(100_000)

hypothesis.settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None
)
hypothesis.settings.load_profile("quick")


def pytest_configure(config):
    """One folder for the whole run, in which all its processes share compilations and models."""
    if hasattr(config, "workerinput"):
        return
    folder = os.environ["SMD_TEST_FOLDER"] = tempfile.mkdtemp(prefix="smd-")
    config.add_cleanup(lambda: shutil.rmtree(folder))
    os.environ["JAX_COMPILATION_CACHE_DIR"] = os.path.join(folder, "compiled")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"
    os.environ["JAX_COMPILATION_CACHE_MAX_SIZE"] = str(10**10)  # With a limit, JAX locks it.


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """No test sees the user's data or cache, or reaches a model hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SMD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.delenv("SMD_DATA_DIR", raising=False)
        yield


@pytest.fixture(autouse=True)
def optimised(request):
    """The ops promise exact rounding, which only optimised machine code puts to the test."""
    of_ops = request.path.parent.name in ("ops", "devices")
    if not of_ops or request.node.get_closest_marker("unoptimised"):
        yield
        return
    import jax

    name = "jax_disable_most_optimizations"
    before = jax.config.values[name]
    jax.config.update(name, False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(name.upper(), "0")
        yield
    jax.config.update(name, before)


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
def python(private_folders):
    """A command that runs a script as `python` does, but with JAX imported already."""
    if sys.platform != "linux":
        yield [sys.executable]
        return
    address = os.path.join(os.environ["SMD_TEST_FOLDER"], f"{os.getpid()}.socket")
    script, pipes = Path(__file__).with_name("forking.py"), subprocess.PIPE
    with subprocess.Popen([sys.executable, script, address], stdin=pipes, stdout=pipes) as server:
        server.stdout.readline()
        yield [sys.executable, "-S", str(script), address]


@pytest.fixture(scope="session")
def smd(python, tmp_path_factory):
    """Runs the installed command outside the checkout. `ok=False` expects a clean failure.

    In `env`, None unsets a variable. With `fresh`, it starts from a new interpreter.
    """
    elsewhere, script = tmp_path_factory.mktemp("elsewhere"), Path(sys.executable).with_name("smd")
    if not script.exists():  # .ci/device runs from a checkout.
        script = elsewhere / "smd"
        script.write_text("from launch.main import main; main()")

    def run(*arguments, ok=True, env=None, fresh=False):
        result = subprocess.run(
            [*([sys.executable] if fresh else python), script, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            cwd=elsewhere,
            env={k: v for k, v in {**os.environ, **(env or {})}.items() if v is not None},
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == ok, result.stderr
        return result

    return run


@pytest.fixture
def write(tmp_path):
    """Writes text as UTF-8, or bytes as they are, and gives the path."""

    def write(content, name="pairs.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def sample():
    from smd_jax.data import load_dataset

    return load_dataset("sample")


@pytest.fixture(scope="session")
def default_model(smd):
    """The folder of the README's `smd train --out=model`, which runs once for all the workers."""
    folder = Path(os.environ["SMD_TEST_FOLDER"], "model")
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            smd("train", f"--out={folder}", env={"JAX_DISABLE_MOST_OPTIMIZATIONS": "0"}, fresh=True)
    return folder


@pytest.fixture(scope="session")
def fast_model(default_model):
    from smd_jax import PairModel

    return PairModel.load(default_model)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, sample):
    """A checkpoint in Hugging Face's BERT layout, with two narrow layers of random weights."""
    import numpy as np
    import safetensors.numpy
    import tokenizers

    folder = tmp_path_factory.mktemp("encoder")
    # Not trained, since the trainer breaks ties differently in each process.
    text = " ".join(text for pair in sample.train.texts for text in pair)
    text = tokenizers.normalizers.BertNormalizer().normalize_str(text)
    words = [
        word for word, _ in tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)
    ]
    letters = [start + letter for start in ("", "##") for letter in sorted(set("".join(words)))]
    common = [word for word, _ in collections.Counter(words).most_common(2000)]
    pieces = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *common])
    tokenizer = tokenizers.BertWordPieceTokenizer({piece: i for i, piece in enumerate(pieces)})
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
def tiny_cross(tmp_path_factory, tiny_encoder):
    """`tiny_encoder` as a published cross-encoder with one output."""
    import numpy as np
    import safetensors.numpy

    folder = shutil.copytree(tiny_encoder, tmp_path_factory.mktemp("cross"), dirs_exist_ok=True)
    stored = safetensors.numpy.load_file(folder / "model.safetensors")
    arrays, random = {f"bert.{k}": x for k, x in stored.items()}, np.random.default_rng(0)
    for name, size in {"bert.pooler.dense": 16, "classifier": 1}.items():
        arrays[f"{name}.weight"] = random.normal(0, 0.5, (size, 16)).astype(np.float32)
        arrays[f"{name}.bias"] = np.zeros(size, np.float32)
    safetensors.numpy.save_file(arrays, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config |= {"architectures": ["BertForSequenceClassification"], "id2label": {"0": "LABEL_0"}}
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


@pytest.fixture(scope="session")
def random_model():
    """Makes a model with noise in every weight, and a calibration that is not the identity."""
    import jax
    import numpy as np

    from smd_jax import PairModel
    from smd_jax.data import Labels
    from smd_jax.models.network import Network
    from smd_jax.models.readout import Calibration, Readout
    from smd_jax.training.trained import Trained

    def make(preset, classes, **settings):
        model = PairModel(preset, **{"hidden_size": 6, "relation_size": 5} | settings)
        labels = Labels(classes, 1.0, 9.0)
        outputs, random = Readout(labels).outputs, np.random.default_rng(0)
        network = Network.pretrained(model.settings, outputs)
        batch = network.encode([("a", "a")]).batch(np.array([0]), 1, 4)
        shapes = jax.eval_shape(network.module.init, jax.random.key(0), batch)["params"]
        missing = {name: part for name, part in shapes.items() if name not in network.params}
        drawn = jax.tree.map(lambda x: random.normal(0, 0.3, x.shape).astype("f4"), missing)
        scales = (0.5, 1.5) if network.family.term_count == 2 else (1.3,)
        calibration = Calibration(scales, tuple(random.normal(0, 0.3, outputs)), 0.45)
        readout = Readout(labels, calibration)
        model._trained = Trained(network.with_params(drawn), readout, model.settings, 0, [], {})
        return model

    return make


@pytest.fixture(scope="session")
def small_presets(small_task):
    """Each preset's settings for `small_task`. Tests that keep them share their compilations.

    The batch does not divide by four, and the flow model has dropout.
    """
    sizes = {"vectors": small_task[1], "hidden_size": 6, "relation_size": 5, "batch_size": 7}
    return {
        "paper": {"preset": "paper", **sizes, "learning_rate": 0.1, "steps_per_dispatch": 3},
        "fast": {**sizes, "members": 2, "learning_rate": 0.02, "warmup_steps": 2},
    }


@pytest.fixture(scope="session")
def tiny_pretrained(tmp_path_factory, sample):
    """A folder as `smd pretrain` writes, with random weights in sizes that the kernel must pad."""
    import jax
    import numpy as np

    from smd_jax.models.encoders.spelt import SpeltVectors
    from smd_jax.models.network import Network
    from smd_jax.models.readout import Calibration, Readout
    from smd_jax.models.settings import Settings
    from smd_jax.pretraining import vectors
    from smd_jax.saving import model_folder
    from smd_jax.training.trained import Trained

    words = vectors.choose_vocabulary([text for pair in sample.train.texts for text in pair], 6000)
    table = (vectors.from_builtin(words, 0)[:, :40] / 4).astype(np.float16)
    sizes = {"hidden_size": 12, "relation_size": 20, "layers": 2, "members": 1}
    settings = Settings(relation="pretrained", symmetric=True, **sizes)
    start = {"kernel": np.ones((1, 1), "f4"), "bias": np.zeros(1, "f4")}
    params = {"embedding": {"table": table}, "start": start}
    network = Network.assemble(settings, 1, SpeltVectors(words), params).with_missing_params(0)
    random, noisy = np.random.default_rng(0), {x: network.params[x] for x in ("heads", "judge")}
    noisy = jax.tree.map(lambda x: x + random.normal(0, 0.05, x.shape).astype("f4"), noisy)
    noisy["judge"]["kernel"] = noisy["judge"]["kernel"].at[-2:, :3].set(0.8)  # Alike scores higher.
    readout, history = Readout(None, Calibration(threshold=0.7)), [{"teacher": 0.5}]
    trained = Trained(network.with_params(noisy), readout, settings, 1, history, {}, {"pairs": 9})
    model_folder.save(folder := tmp_path_factory.mktemp("pretrained") / "model", trained)
    return folder


@pytest.fixture(scope="session")
def prose():
    """Gives a made-up article of so many paragraphs of five sentences, in the style 0 or 1."""
    import random

    from smd_jax.pretraining.paraphrases import STYLES, read_groups

    texts = [{same[0] for same, _ in read_groups(style)["train"]} for style in STYLES]
    pools = [sorted(x if x[-1] in ".?" else f"{x}." for x in y if len(x) > 45) for y in texts]

    def article(seed, paragraphs=6, style=0):
        some = random.Random(seed).sample(pools[style], 5 * paragraphs)
        return "\n\n".join(" ".join(some[at : at + 5]) for at in range(0, len(some), 5))

    return article
