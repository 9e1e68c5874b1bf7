"""What scoring sends to an accelerator, and how often it compiles. Neither needs one to count."""

import jax
import numpy as np
import pytest

from smd_jax.inference import devices, scoring
from smd_jax.saving import model_folder


@pytest.fixture
def sent(monkeypatch):
    """The host's arrays, as they are handed over."""
    arrays = []

    def counting(method):
        def count(self, tree):
            arrays.extend(x for x in jax.tree.leaves(tree) if isinstance(x, np.ndarray))
            return method(self, tree)

        return count

    monkeypatch.setattr(scoring.compiling, "batch_scale", lambda: 16)
    for name in ("split", "replicate"):
        monkeypatch.setattr(devices.Devices, name, counting(getattr(devices.Devices, name)))
    return arrays


def test_only_ids_are_sent_and_the_states_are_those_of_the_host(sample, sent):
    network, shapes = model_folder.pretrained().network, []

    def last_states(module, params, batch):
        shapes.append(batch.states.shape)  # Once for each compilation.
        return batch.states[:, :, 0]

    def run(texts):
        sent.clear()
        pairs = network.encode(texts)
        firsts = pairs.vectors[pairs.texts.tokens.ids[pairs.texts.tokens.offsets[pairs.pairs]]]
        for rows, found in scoring.on_xla(network, pairs, last_states):
            np.testing.assert_allclose(found, firsts[rows], atol=1e-6)
        return sum(array.nbytes for array in sent)

    texts = [text for pair in sample.train.texts for text in pair]
    many = [(texts[i], texts[i - step]) for step in range(1, 4) for i in range(len(texts))]
    assert run(many) < 1500 * len(many)
    assert run(many[:1]) < 100_000
    for count in (3, 200, 1000):
        run(many[:count])
    assert len(shapes) == len(set(shapes)) <= 2 * len({shape[2] for shape in shapes})
