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
from xlnet_tf.exports.portable.calibration import Input
from xlnet_tf.exports.portable.graph import PLACEHOLDER, Graph, unsupported
from xlnet_tf.exports.portable.onnx_nodes import Nodes
from xlnet_tf.exports.portable.precision import Precision
from xlnet_tf.inference.runner import Step
from xlnet_tf.model import transformer
from xlnet_tf.model.base import Fusible, Tensor

Replacement = Callable[..., str]
"""A method of `Nodes` that takes the names of its inputs, and returns that of its result."""

_TRACED_OPSET, _OPSET = 18, 20
_GELU_FORMS = {"gelu": "tanh", "gelu_exact": "none"}
_OUR_OPS = (PLACEHOLDER, "Einsum", "Erfc")
"""tf2onnx has no Erfc, and makes twenty ops of an Einsum, some of which OpenVINO misreads."""
_AXIS_NAMES = {"B": "batch", "O": "options", "T": "length"}


class OnnxGraph(Graph[Replacement]):
    most_kept_keys = 512  # Base's then take 38 MB.

    def fuse(self, function: Fusible, *inputs: tf.Tensor, **given: Tensor) -> tf.Tensor:
        """ONNX has an op each for GELU and LayerNorm, which saves many passes over their inputs."""
        if self.is_tracing and function is transformer.activate and given["name"] in _GELU_FORMS:
            x, bias = inputs
            gelu = functools.partial(Nodes.gelu, form=_GELU_FORMS[str(given["name"])])
            return self.placeholder(gelu, [x + bias], x.shape[1])
        if self.is_tracing and function is transformer.add_and_norm:
            x, update, bias, gamma, beta = inputs
            total = x + (update if bias is None else update + bias)
            return self.placeholder(Nodes.layer_norm, [total, gamma, beta], x.shape[1])
        is_attention = self.is_tracing and function is transformer.attend
        if is_attention and onnx_attention.fits(inputs[1], given["mask"]):
            q, keys = inputs
            operands = onnx_attention.operands(q, keys, given["mask"])
            return self.placeholder(Nodes.attend, operands, *q.shape[1:])
        return function(*inputs, **given)

    def with_shape(self, x: tf.Tensor, shape: Sequence[int | None]) -> tf.Tensor:
        return tf.ensure_shape(x, shape)  # It leaves no op in the file.

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        gather = functools.partial(Nodes.gather, name=name, table=table)
        return self.placeholder(gather, [ids], table.shape[1])

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor, given: Input) -> tf.Tensor:
        multiply = functools.partial(Nodes.multiply, name=name, matrix=matrix, given=given)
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
        graph, constants = onnx.GraphProto(), dict[str, np.ndarray]()
        graph.CopyFrom(self._traced)
        self._replace_in(graph, precision, constants)
        model = _with_attention(graph)
        _guard_branches(model.graph)
        for name, array in constants.items():
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model.SerializeToString()

    def _replace_in(
        self, graph: onnx.GraphProto, precision: Precision, constants: dict[str, np.ndarray]
    ) -> None:
        """Puts standard ops in place of ours, in a graph and in those of its branches."""
        added = Nodes(precision, constants)
        for node in graph.node:
            for branch in (attribute.g for attribute in node.attribute if attribute.g.node):
                self._replace_in(branch, precision, constants)
            if node.op_type.removeprefix("Our") in _OUR_OPS:
                added.prefix, replace = node.output[0], self._replacement_of(node)
                node = helper.make_node("Identity", [replace(added, *node.input)], node.output)
            elif not onnx.defs.has(node.op_type):
                raise unsupported(node.op_type)
            added.nodes.append(node)
        del graph.node[:]
        graph.node.extend(added.nodes)

    def _replacement_of(self, node: onnx.NodeProto) -> Replacement:
        texts = {attribute.name: attribute.s.decode() for attribute in node.attribute}
        if node.op_type == "OurEinsum":
            return functools.partial(Nodes.einsum, equation=texts["equation"])
        return Nodes.erfc if node.op_type == "OurErfc" else self.replacement(texts["token"])


def _with_attention(graph: onnx.GraphProto) -> onnx.ModelProto:
    """Returns a model of standard ops, with `FUNCTIONS` written out for each call."""
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", _OPSET)])
    ours = onnx_attention.DOMAIN
    header = f'<domain: "{ours}", opset_import: ["": {_OPSET}, "{ours}": 1]>'
    model.functions.extend(parser.parse_function(header + f) for f in onnx_attention.FUNCTIONS)
    model.opset_import.append(helper.make_opsetid(ours, 1))
    model = inliner.inline_local_functions(model)
    del model.opset_import[1:]
    return model


def _guard_branches(graph: onnx.GraphProto) -> None:
    """Reshapes each result of an `If` to its own shape, which costs nothing.

    OpenVINO 2026.5 would else reuse its memory before it is read, and silently answer wrongly. It
    does keep a tensor that lives past a shape which it cannot foresee.
    """
    nodes = []
    for node in graph.node:
        nodes.append(node)
        for index, name in enumerate(list(node.output) if node.op_type == "If" else ()):
            for branch in node.attribute:
                _return_shape(branch.g, index, f"{name}/{branch.name}/shape")
            node.output[index] = f"{name}/unguarded"
            node.output.append(f"{name}/shape")
            nodes.append(helper.make_node("Reshape", [node.output[index], f"{name}/shape"], [name]))
    del graph.node[:]
    graph.node.extend(nodes)


def _return_shape(branch: onnx.GraphProto, index: int, name: str) -> None:
    """Adds the shape of one of a branch's results to them."""
    result = branch.output[index]
    rank = len(result.type.tensor_type.shape.dim) or None
    branch.node.append(helper.make_node("Shape", [result.name], [name]))
    branch.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.INT64, [rank]))


def _set_aside(graph: object, node: tf2onnx.graph.Node, *_: object) -> None:
    """Renames an op, so that tf2onnx neither converts nor optimizes it."""
    node.type, node.domain = f"Our{node.type}", onnx_attention.DOMAIN
