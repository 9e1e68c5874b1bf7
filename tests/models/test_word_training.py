import jax
import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from smd_jax import PairModel
from smd_jax.models import word_flow, word_training
from smd_jax.ops import _library

pytestmark = pytest.mark.skipif(not _library.native_kernel(), reason="the kernel is not built")

AWKWARD = [
    ("Call (555) 123-4567 for ice cream", "call 5551234567 for icecream!"),
    ("a", "a b c d e f g h i j k l m n o p"),
    ("no no no no no no no no no", "yes, no"),  # Its words tie for the largest state.
    ("", "cat"),
    ("", ""),
    ("cat", "CAT"),
]


@pytest.fixture(scope="module", params=[(1, 64), (2, 16)], ids=str)
def problem(request, sample):
    model = PairModel.pretrained()
    long = tuple(" ".join(texts) for texts in zip(*sample.test.texts[:6], strict=True))
    batch = model.encode([*AWKWARD, *sample.test.texts[:8], long])
    layers, width = request.param
    module = word_flow.WordFlowModel(9, model.module.vector_size, 3, layers, width, 24, dropout=0.3)
    random = np.random.default_rng(0)
    shapes = jax.eval_shape(module.init, jax.random.key(0), batch)["params"]
    params = jax.tree.map(
        lambda x: random.standard_normal(x.shape, np.float32) / len(x) ** 0.5, shapes
    )
    params["blend"] = np.float32(word_flow.Blend())
    weights = random.standard_normal((len(batch.mask), 3), np.float32)

    def outputs_and_gradients(module):
        def loss(params, batch):
            rngs = {"dropout": jax.random.key(1)}
            outputs = module.apply({"params": params}, batch, train=True, rngs=rngs)
            return (outputs * weights).sum(), outputs

        gradients, outputs = jax.jit(jax.grad(loss, has_aux=True))(params, batch)
        return {("outputs",): outputs, **flatten_dict(gradients)}

    return module, outputs_and_gradients, outputs_and_gradients(module)


@pytest.mark.parametrize("instructions", _library.instruction_sets())
def test_the_kernel_agrees_with_flax_in_values_and_gradients(problem, instructions):
    module, run, expected = problem
    found = run(module.clone(kernel=instructions))
    assert np.abs(expected["heads", "sharpness"]).min() > 1e-3
    for name, values in expected.items():
        tolerance = 1e-4 * max(np.abs(values).max(), 0.1)
        np.testing.assert_allclose(found[name], values, atol=tolerance, err_msg=str(name))


@pytest.mark.parametrize(
    ("settings", "on_kernel"),
    [({}, True), ({"tune_vectors": True}, False), ({"precision": "bfloat16"}, False)],
)
def test_training_takes_it_only_where_it_is_right(monkeypatch, sample, settings, on_kernel):
    class Traced(Exception):
        pass

    def stop(kernel):
        def traced(*_):
            raise Traced(kernel)

        return traced

    model = PairModel(dropout=0.123, **settings)  # A step that no other test has compiled.
    summarise = word_flow._Head._summarise
    monkeypatch.setattr(word_training, "summarise", stop(True))
    monkeypatch.setattr(
        word_flow._Head,
        "_summarise",
        lambda head, *rest: summarise(head, *rest) if head.is_initializing() else stop(False)(),
    )
    with pytest.raises(Traced, match=str(on_kernel)):
        model.fit(sample)
