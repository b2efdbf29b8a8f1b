"""A model as an ONNX graph of standard ops, for any batch and length."""

import functools
import logging
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
from onnx import helper, inliner, numpy_helper, parser

from xlnet_tf.exports.portable import onnx_attention
from xlnet_tf.exports.portable.graph import PLACEHOLDER, Graph, unsupported
from xlnet_tf.exports.portable.precision import Precision, quantized
from xlnet_tf.inference.runner import Step
from xlnet_tf.model import transformer
from xlnet_tf.model.base import Fusible, Tensor
from xlnet_tf.model.layers import LAYER_NORM_EPSILON

Replacement = Callable[..., str]
"""A method of `_Nodes` that takes the names of its inputs, and returns that of its result."""

_TRACED_OPSET, _OPSET = 18, 20
_ZERO, _LARGEST_INPUT = np.uint8(128), 127
_GELU_FORMS = {"gelu": "tanh", "gelu_exact": "none"}
_OUR_OPS = (PLACEHOLDER, "Einsum", "Erfc")
"""tf2onnx has no Erfc, and makes twenty ops of an Einsum, some of which OpenVINO misreads."""
_AXIS_NAMES = {"B": "batch", "O": "options", "T": "length"}


class OnnxGraph(Graph[Replacement]):
    def fuse(self, function: Fusible, *inputs: tf.Tensor, **given: Tensor) -> tf.Tensor:
        """ONNX has an op each for GELU and LayerNorm, which saves many passes over their inputs."""
        if self.is_tracing and function is transformer.activate and given["name"] in _GELU_FORMS:
            x, bias = inputs
            gelu = functools.partial(_Nodes.gelu, form=_GELU_FORMS[str(given["name"])])
            return self.placeholder(gelu, [x + bias], x.shape[1])
        if self.is_tracing and function is transformer.add_and_norm:
            x, update, bias, gamma, beta = inputs
            total = x + (update if bias is None else update + bias)
            return self.placeholder(_Nodes.layer_norm, [total, gamma, beta], x.shape[1])
        is_attention = self.is_tracing and function is transformer.attend
        if is_attention and onnx_attention.fits(inputs[1], given["mask"]):
            q, keys = inputs
            operands = onnx_attention.operands(q, keys, given["mask"])
            return self.placeholder(_Nodes.attend, operands, *q.shape[1:])
        return function(*inputs, **given)

    def with_shape(self, x: tf.Tensor, shape: Sequence[int | None]) -> tf.Tensor:
        return tf.ensure_shape(x, shape)  # It leaves no op in the file.

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        gather = functools.partial(_Nodes.gather, name=name, table=table)
        return self.placeholder(gather, [ids], table.shape[1])

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
        multiply = functools.partial(_Nodes.multiply, name=name, matrix=matrix)
        return self.placeholder(multiply, [x], len(matrix))

    def convert(self, step: Step) -> None:
        shapes_log = logging.getLogger("tf2onnx.shape_inference")  # It warns of every placeholder.
        shapes_log.addFilter(of_others := lambda record: PLACEHOLDER not in record.getMessage())
        try:
            model, _ = tf2onnx.convert.from_function(
                tf.function(step, autograph=False),
                [self.input_specs(lambda axis, width: None)],
                opset=_TRACED_OPSET,
                custom_op_handlers=dict.fromkeys(_OUR_OPS, (_set_aside, [])),
            )
        finally:
            shapes_log.removeFilter(of_others)
        for value in model.graph.input:
            sizes = value.type.tensor_type.shape.dim
            for size, axis in zip(sizes, self.axes[value.name], strict=True):
                size.dim_param = _AXIS_NAMES.get(axis, axis)
        self._traced = model.graph

    def serialized(self, precision: Precision) -> bytes:
        traced, added = self._traced, _Nodes(precision)
        for node in traced.node:
            if node.domain == __name__:
                replace = self._replacement_of(node)
                node = helper.make_node("Identity", [replace(added, *node.input)], node.output)
            elif not onnx.defs.has(node.op_type):
                raise unsupported(node.op_type)
            added.nodes.append(node)
        graph = helper.make_graph(
            added.nodes, "xlnet", traced.input, traced.output, traced.initializer
        )
        model = _with_attention(graph)
        for name, array in added.constants.items():
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model.SerializeToString()

    def _replacement_of(self, node: onnx.NodeProto) -> Replacement:
        texts = {attribute.name: attribute.s.decode() for attribute in node.attribute}
        if node.op_type == "OurEinsum":
            return functools.partial(_Nodes.einsum, equation=texts["equation"])
        return _Nodes.erfc if node.op_type == "OurErfc" else self.replacement(texts["token"])


def _with_attention(graph: onnx.GraphProto) -> onnx.ModelProto:
    """Returns a model of standard ops, with `IN_CHUNKS` written out for each call."""
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    header = f'<domain: "{__name__}", opset_import: ["": {_OPSET}]>'
    model.functions.append(parser.parse_function(header + onnx_attention.IN_CHUNKS))
    model.opset_import.append(helper.make_opsetid(__name__, 1))
    model = inliner.inline_local_functions(model)
    del model.opset_import[1:]
    return model


def _set_aside(graph: object, node: tf2onnx.graph.Node, *_: object) -> None:
    """Renames an op, so that tf2onnx neither converts nor optimizes it."""
    node.type, node.domain = f"Our{node.type}", __name__


class _Nodes:
    """The nodes of one file, in order. Each method adds some, and takes and returns names."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, np.ndarray] = {}
        self._rounded: dict[str, tuple[str, str]] = {}  # Once for q, k and v.

    def gelu(self, x: str, form: str) -> str:
        return self._node("Gelu", x, approximate=form)

    def layer_norm(self, x: str, gamma: str, beta: str) -> str:
        return self._node("LayerNormalization", x, gamma, beta, epsilon=LAYER_NORM_EPSILON)

    def attend(self, *operands: str) -> str:
        name = self._node("AttendInChunks", *operands)
        self.nodes[-1].domain = __name__
        return name

    def erfc(self, x: str) -> str:
        return self._node("Sub", self._constant("one", np.float32(1)), self._node("Erf", x))

    def einsum(self, *inputs: str, equation: str) -> str:
        """Attention's two are plain products, which every runtime does quicker."""
        first, second = inputs[0], inputs[-1]
        if equation == "abcd,aed->abce":  # As Keras spells nbqh,nrh->nbqr.
            keys = self._node("Transpose", second, perm=[0, 2, 1])
            return self._node("MatMul", first, self._node("Unsqueeze", keys, self._integers(1)))
        if equation == "abcd,ad->abc":
            terms = self._node("Mul", first, self._node("Unsqueeze", second, self._integers(1, 2)))
            return self._node("ReduceSum", terms, self._integers(3), keepdims=0)
        return self._node("Einsum", *inputs, equation=equation)

    def gather(self, ids: str, name: str, table: np.ndarray) -> str:
        if not self.precision.is_int8(name):
            return self._node("Gather", self._constant(name, table), ids)
        values, scales = quantized(table)
        rows = self._node("Gather", self._constant(name, values), ids)
        own_scales = self._node("Gather", self._constant(f"{name}/scales", scales[:, None]), ids)
        return self._node("Mul", self._as_float(rows), own_scales)

    def multiply(self, x: str, name: str, matrix: np.ndarray) -> str:
        if not self.precision.is_int8(name):
            return self._node("MatMul", x, self._constant(name, matrix.T))
        values, scales = quantized(matrix, in_pairs=True)
        if x not in self._rounded:
            self._rounded[x] = self._rounded_rows(x)
        rows, row_scales = self._rounded[x]
        zero = self._constant("zero_point", _ZERO)
        product = self._node("MatMulInteger", rows, self._constant(name, values.T), zero)
        # In this form, ONNX Runtime makes one op of the product and its scaling.
        both = self._node("Mul", row_scales, self._constant(f"{name}/scales", scales))
        scaled = self._node("Mul", self._as_float(product), both)
        # Without an op between, it would take a following bias in too, and scale that by the rows.
        return self._node("Reshape", scaled, self._integers(-1, len(matrix)))

    def _rounded_rows(self, x: str) -> tuple[str, str]:
        """Returns uint8 [S, inputs] and its scales [S, 1].

        ONNX's own dynamic op has one scale for the batch, so a text's answer would depend on the
        others, and one token's outlier would coarsen all.
        """
        peaks = self._node("ReduceMax", self._node("Abs", x), self._integers(-1))
        peaks = self._node("Max", peaks, self._constant("least_peak", np.float32(1e-20)))
        scales = self._node("Div", peaks, self._constant("largest", np.float32(_LARGEST_INPUT)))
        zeros = self._node(
            "Expand", self._constant("zero_point", _ZERO), self._node("Shape", x, end=1)
        )
        by_row = self._node("Squeeze", scales, self._integers(1))
        return self._node("QuantizeLinear", x, by_row, zeros, axis=0), scales

    def _integers(self, *values: int) -> str:
        return self._constant(f"integers {values}", np.array(values, np.int64))

    def _as_float(self, x: str) -> str:
        return self._node("Cast", x, to=onnx.TensorProto.FLOAT)

    def _node(self, op: str, *inputs: str, **attributes: object) -> str:
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name))
        self.nodes[-1].attribute.extend(map(helper.make_attribute, attributes, attributes.values()))
        return name

    def _constant(self, name: str, value: np.ndarray | np.generic) -> str:
        self.constants[name] = np.asarray(value)
        return name
