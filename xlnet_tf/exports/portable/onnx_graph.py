"""A model as an ONNX graph of standard ops, for any batch and length."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from onnx import helper, numpy_helper

from xlnet_tf.data.rows import Axes
from xlnet_tf.exports.portable.graph import HOLE, Graph, input_specs
from xlnet_tf.exports.portable.precision import Precision, quantized
from xlnet_tf.inference.runner import Step
from xlnet_tf.model import transformer
from xlnet_tf.model.base import Fusible
from xlnet_tf.model.layers import LAYER_NORM_EPSILON

Filling = Callable[..., str]
"""Adds nodes that read the named inputs, and returns the name of their result."""

_TRACED_OPSET, _OPSET = 18, 20
_LARGEST_WEIGHT = 63
"""x86 processors without VNNI add two products in 16 bits, which larger weights would overflow."""
_ZERO, _LARGEST_INPUT = np.uint8(128), 127
_GELU_FORMS = {"gelu": "tanh", "gelu_exact": "none"}
_AXIS_NAMES = {"B": "batch", "O": "options", "T": "length"}

logging.getLogger("tf2onnx.shape_inference").setLevel(logging.ERROR)  # It warns of every hole.


class OnnxGraph(Graph[Filling]):
    def __init__(self, precision: Precision) -> None:
        super().__init__(precision)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}
        self._rounded = functools.cache(self._rounded_rows)  # Once for q, k and v.

    def fuse(self, function: Fusible, *inputs: Any, **given: Any) -> tf.Tensor:
        """ONNX has an op each for GELU and LayerNorm, which saves many passes over their inputs."""
        if function is transformer.activate and given["name"] in _GELU_FORMS:
            x, bias = inputs
            gelu = functools.partial(self._node, "Gelu", approximate=_GELU_FORMS[given["name"]])
            return self.hole(gelu, [x + bias], x.shape[1])
        if function is transformer.add_and_norm:
            x, update, bias, gamma, beta = inputs
            norm = functools.partial(self._node, "LayerNormalization", epsilon=LAYER_NORM_EPSILON)
            total = x + (update if bias is None else update + bias)
            return self.hole(norm, [total, gamma, beta], x.shape[1])
        return function(*inputs, **given)

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        return self.hole(functools.partial(self._gather, name, table), [ids], table.shape[1])

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
        return self.hole(functools.partial(self._multiply, name, matrix), [x], len(matrix))

    def serialized(self, step: Step, axes: Axes, max_length: int) -> bytes:
        model, _ = tf2onnx.convert.from_function(
            tf.function(step, autograph=False),
            [input_specs(axes, {})],
            opset=_TRACED_OPSET,
            custom_ops={HOLE: __name__},
        )
        for node in model.graph.node:
            if node.op_type == HOLE:
                token = helper.get_node_attr_value(node, "token")
                result = self.fillings[int(token)](*node.input)
                node = helper.make_node("Identity", [result], node.output)
            self._nodes.append(node)
        for value in model.graph.input:
            sizes = value.type.tensor_type.shape.dim
            for size, axis in zip(sizes, f"B{axes[value.name]}", strict=True):
                size.dim_param = _AXIS_NAMES[axis]
        return self._with_nodes(model.graph).SerializeToString()

    def _with_nodes(self, traced: onnx.GraphProto) -> onnx.ModelProto:
        """Returns a model with the inputs and outputs of `traced`, and all that has been added."""
        graph = helper.make_graph(
            self._nodes, "xlnet", traced.input, traced.output, traced.initializer
        )
        opsets = [helper.make_opsetid("", _OPSET)]
        model = helper.make_model_gen_version(graph, opset_imports=opsets)
        for name, array in self._constants.items():
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model

    def _gather(self, name: str, table: np.ndarray, ids: str) -> str:
        if not self.precision.is_int8(name):
            return self._node("Gather", self._constant(name, table), ids)
        values, scales = quantized(table)
        rows = self._node("Gather", self._constant(name, values), ids)
        own_scales = self._node("Gather", self._constant(f"{name}/scales", scales[:, None]), ids)
        return self._node("Mul", self._as_float(rows), own_scales)

    def _multiply(self, name: str, matrix: np.ndarray, x: str) -> str:
        if not self.precision.is_int8(name):
            return self._node("MatMul", x, self._constant(name, matrix.T))
        values, scales = quantized(matrix, _LARGEST_WEIGHT)
        rows, row_scales = self._rounded(x)
        zero = self._constant("zero_point", _ZERO)
        product = self._node("MatMulInteger", rows, self._constant(name, values.T), zero)
        # In this form, ONNX Runtime makes one op of the product and its scaling.
        both = self._node("Mul", row_scales, self._constant(f"{name}/scales", scales))
        return self._node("Mul", self._as_float(product), both)

    def _rounded_rows(self, x: str) -> tuple[str, str]:
        """Returns uint8 [S, inputs] and its scales [S, 1].

        ONNX's own dynamic op has one scale for the batch, so a text's answer would depend on the
        others, and one token's outlier would coarsen all.
        """
        last_axis = self._constant("last_axis", np.array([-1], np.int64))
        peaks = self._node("ReduceMax", self._node("Abs", x), last_axis)
        peaks = self._node("Max", peaks, self._constant("least_peak", np.float32(1e-20)))
        scales = self._node("Div", peaks, self._constant("largest", np.float32(_LARGEST_INPUT)))
        one, zero = self._constant("one", np.float32(1)), self._constant("zero_point", _ZERO)
        return self._node("QuantizeLinear", self._node("Div", x, scales), one, zero), scales

    def _as_float(self, x: str) -> str:
        return self._node("Cast", x, to=onnx.TensorProto.FLOAT)

    def _node(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"{op}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def _constant(self, name: str, value: Any) -> str:
        self._constants[name] = np.asarray(value)
        return name
