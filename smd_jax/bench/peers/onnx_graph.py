"""A BERT encoder as an ONNX file, in the fused operators that ONNX Runtime's optimiser writes."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

from smd_jax.models.encoders.bert import BertShape
from smd_jax.models.encoders.encoder import Params

_RUNTIME = "com.microsoft"  # The domain of ONNX Runtime's own operators.


def write(shape: BertShape, params: Params, path: Path) -> None:
    """It maps `input_ids` and `attention_mask` to the token states."""
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []

    def node(kind: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """An input is an array, or the name of an earlier output."""
        names = [x if isinstance(x, str) else weight(x) for x in inputs]
        results = [f"{kind}_{len(nodes)}_{i}" for i in range(outputs)]
        domain = "" if kind == "MatMul" else _RUNTIME
        nodes.append(helper.make_node(kind, names, results, results[0], None, domain, **attributes))
        return results if outputs > 1 else results[0]

    def weight(values: Any) -> str:
        weights.append(numpy_helper.from_array(np.asarray(values), f"weight_{len(weights)}"))
        return weights[-1].name

    def added(states: str, inputs: str, dense: Params, norm: Params) -> str:
        change, rest = node("MatMul", inputs, dense["kernel"]), (norm["scale"], norm["bias"])
        inputs_of_norm = (change, states, *rest, dense["bias"])
        return node("SkipLayerNormalization", *inputs_of_norm, epsilon=shape.epsilon)

    encoder = params["encoder"]
    tables = params["embedding"]["table"], encoder["positions"]
    inputs = "input_ids", "", *tables, "", encoder["norm"]["scale"], encoder["norm"]["bias"]
    states, lengths = node(
        "EmbedLayerNormalization", *inputs, "attention_mask", outputs=2, epsilon=shape.epsilon
    )
    for layer in (encoder[f"layer_{i}"] for i in range(shape.layers)):
        kernel, bias = (
            np.concatenate([layer[name][part] for name in ("query", "key", "value")], axis=-1)
            for part in ("kernel", "bias")
        )
        met = node("Attention", states, kernel, bias, lengths, num_heads=shape.heads)
        states = added(states, met, layer["mix"], layer["mix_norm"])
        inner = node("MatMul", states, layer["widen"]["kernel"])
        inner = node("BiasGelu", inner, layer["widen"]["bias"])
        states = added(states, inner, layer["narrow"], layer["norm"])

    given = [
        helper.make_tensor_value_info(name, TensorProto.INT32, ["texts", "tokens"])
        for name in ("input_ids", "attention_mask")
    ]
    result = helper.make_tensor_value_info(states, TensorProto.FLOAT, ["texts", "tokens", None])
    graph = helper.make_graph(nodes, "encoder", given, [result], weights)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
    onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=8), path)


def quantise(source: Path, path: Path) -> None:
    """ONNX Runtime's dynamic quantisation, of every matrix product with a weight."""
    logging.disable(logging.WARNING)  # It advises the fusing that `write` has done.
    try:
        quantize_dynamic(
            source,
            path,
            ["MatMul", "Attention"],
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": TensorProto.FLOAT},
        )
    finally:
        logging.disable(logging.NOTSET)
