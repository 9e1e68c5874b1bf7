import jax
import numpy as np
import pytest

from smd_jax import Mover, PairModel
from smd_jax.data import Labels
from smd_jax.model_folder import Trained, count_outputs
from smd_jax.models.network import Network
from smd_jax.training.calibration import Calibration


@pytest.fixture(scope="session")
def mover():
    return Mover()


@pytest.fixture(scope="session")
def word_vectors(tmp_path_factory):
    """A table of whole words, in which `puppy` is nearly `dog`."""
    words = ["a", "dog", "puppy", "runs", "sleeps", "do", "n't", "-", "well", "known", "."]
    table = np.eye(len(words))
    table[2] = 0.8 * table[1] + 0.6 * table[2]
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    rows = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, table, strict=True))
    path.write_text("".join(rows))
    return path


@pytest.fixture(scope="session")
def random_model():
    """Makes a model with no weight at zero and a calibration that is not the identity."""

    def make(preset, classes, **settings):
        model = PairModel(preset, hidden_size=6, relation_size=5, **settings)
        labels = Labels(classes, 1.0, 9.0)
        outputs, random = count_outputs(labels), np.random.default_rng(0)
        network = Network.pretrained(model.settings, outputs)
        batch = network.encode([("a", "a")]).batch(np.array([0]), 1, 4)
        shapes = jax.eval_shape(network.module.init, jax.random.key(0), batch)["params"]
        missing = {name: part for name, part in shapes.items() if name not in network.params}
        drawn = jax.tree.map(lambda x: random.normal(0, 0.3, x.shape).astype("f4"), missing)
        scales = (0.5, 1.5) if model.settings.relation == "flow" else (1.3,)
        calibration = Calibration(scales, tuple(random.normal(0, 0.3, outputs)))
        model._trained = Trained(
            model.settings, network.with_params(drawn), labels, calibration, 0, [], {}
        )
        return model

    return make
