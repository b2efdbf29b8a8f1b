"""A model as a LiteRT file of built-in ops: a signature a length, all on the same weights."""

import tempfile
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from flatbuffers import flexbuffers

from xlnet_tf.data.rows import Axes, bucket
from xlnet_tf.exports.portable.graph import HOLE, Graph, input_specs
from xlnet_tf.exports.portable.precision import Precision, quantized
from xlnet_tf.inference.runner import Step
from xlnet_tf.inference.runtimes import litert_signature

_OPS = schema.BuiltinOperator
_INT8_VERSIONS = {_OPS.FULLY_CONNECTED: 12, _OPS.EMBEDDING_LOOKUP: 3}
"""Of each op, the first version that takes a scale a row."""
_NO_BIAS = -1


class Filling(NamedTuple):
    op: int
    name: str
    matrix: np.ndarray


class LiteRTGraph(Graph[Filling]):
    def __init__(self, precision: Precision) -> None:
        super().__init__(precision)
        self._tensors: dict[str, schema.TensorT] = {}

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        return self.hole(Filling(_OPS.EMBEDDING_LOOKUP, name, table), [ids], table.shape[1])

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor) -> tf.Tensor:
        return self.hole(Filling(_OPS.FULLY_CONNECTED, name, matrix), [x], len(matrix))

    def serialized(self, step: Step, axes: Axes, max_length: int) -> bytes:
        lengths = {min(bucket(length), max_length) for length in range(1, max_length + 1)}
        model = flatbuffer_utils.convert_bytearray_to_object(_converted(step, axes, lengths))
        codes = model.operatorCodes
        hole = [code.customCode for code in codes].index(HOLE.encode())
        places = {_OPS.EMBEDDING_LOOKUP: hole, _OPS.FULLY_CONNECTED: len(codes)}
        codes[hole] = _code(_OPS.EMBEDDING_LOOKUP)
        codes.append(_code(_OPS.FULLY_CONNECTED))
        for graph in model.subgraphs:
            for operator in [op for op in graph.operators if op.opcodeIndex == hole]:
                token = flexbuffers.Loads(bytes(operator.customOptions))["token"]
                op, name, matrix = self.fillings[int(token)]
                if name not in self._tensors:
                    self._tensors[name] = self._constant(model, name, matrix)
                graph.tensors.append(self._tensors[name])
                operator.opcodeIndex, operator.customOptions = places[op], None
                operator.inputs = [*operator.inputs, len(graph.tensors) - 1]
                if op == _OPS.FULLY_CONNECTED:
                    _set_product_options(operator)
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))

    def _constant(self, model: schema.ModelT, name: str, matrix: np.ndarray) -> schema.TensorT:
        """Adds a buffer to the model, and returns a tensor by which any signature reads it."""
        tensor, buffer = schema.TensorT(), schema.BufferT()
        tensor.name, tensor.shape, tensor.buffer = name, matrix.shape, len(model.buffers)
        if self.precision.is_int8(name):
            tensor.type = schema.TensorType.INT8
            tensor.quantization = schema.QuantizationParametersT()
            matrix, tensor.quantization.scale = quantized(matrix)
            tensor.quantization.zeroPoint = np.zeros(len(matrix), np.int64)
        buffer.data = np.frombuffer(matrix.tobytes(), np.uint8)
        model.buffers.append(buffer)
        return tensor


def _set_product_options(operator: schema.OperatorT) -> None:
    operator.inputs.append(_NO_BIAS)
    operator.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
    operator.builtinOptions = schema.FullyConnectedOptionsT()
    operator.builtinOptions.asymmetricQuantizeInputs = True  # For int8: a range for each token.


def _code(op: int) -> schema.OperatorCodeT:
    code = schema.OperatorCodeT()
    code.builtinCode = code.deprecatedBuiltinCode = op
    code.version = _INT8_VERSIONS[op]
    return code


def _converted(step: Step, axes: Axes, lengths: Iterable[int]) -> bytes:
    function = tf.function(lambda **batch: step(batch), autograph=False)
    signatures = {
        litert_signature(length): function.get_concrete_function(
            **input_specs(axes, {"B": 1, "O": 1, "T": length})
        )
        for length in sorted(lengths)
    }
    owner = tf.Module()
    owner.weights = [weight for traced in signatures.values() for weight in traced.variables]
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(owner, folder, signatures)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter.allow_custom_ops = True  # The holes.
        return converter.convert()
