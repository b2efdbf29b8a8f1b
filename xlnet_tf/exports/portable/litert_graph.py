"""A model as a LiteRT file of built-in ops: a signature a length, all on the same weights."""

import tempfile
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from flatbuffers import flexbuffers

from xlnet_tf.data.rows import bucket
from xlnet_tf.exports.portable.calibration import Input
from xlnet_tf.exports.portable.graph import PLACEHOLDER, Graph, unsupported
from xlnet_tf.exports.portable.precision import Precision, quantized
from xlnet_tf.inference.runner import Step
from xlnet_tf.inference.runtimes import litert_signature

_OPS = schema.BuiltinOperator
_INT8_VERSIONS = {_OPS.FULLY_CONNECTED: 12, _OPS.EMBEDDING_LOOKUP: 3}
"""Of each op, the first version that takes a scale a row."""
_NO_BIAS = -1


class Replacement(NamedTuple):
    op: int
    name: str
    matrix: np.ndarray
    mean_input: np.ndarray | None = None


class LiteRTGraph(Graph[Replacement]):
    """A signature takes one row. Along an axis O it takes one option, as each is read by itself."""

    def lookup(self, name: str, table: np.ndarray, ids: tf.Tensor) -> tf.Tensor:
        return self.placeholder(
            Replacement(_OPS.EMBEDDING_LOOKUP, name, table), [ids], table.shape[1]
        )

    def product(self, name: str, matrix: np.ndarray, x: tf.Tensor, given: Input) -> tf.Tensor:
        own = Replacement(_OPS.FULLY_CONNECTED, name, matrix, given.mean)
        return self.placeholder(own, [x], len(matrix))

    def convert(self, step: Step) -> None:
        function = tf.function(lambda **batch: step(batch), autograph=False)
        lengths = {min(bucket(length), self.max_length) for length in range(1, self.max_length + 1)}
        signatures = {
            litert_signature(length): function.get_concrete_function(
                **self.input_specs({"B": 1, "O": 1, "T": length}.get)
            )
            for length in sorted(lengths)
        }
        owner = tf.Module()
        owner.weights = [weight for traced in signatures.values() for weight in traced.variables]
        with tempfile.TemporaryDirectory() as folder:
            tf.saved_model.save(owner, folder, signatures)
            converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
            converter.allow_custom_ops = True  # The placeholders.
            self._converted = converter.convert()

    def serialized(self, precision: Precision) -> bytes:
        model = flatbuffer_utils.convert_bytearray_to_object(self._converted)
        codes = model.operatorCodes
        custom = {code.customCode.decode(): i for i, code in enumerate(codes) if code.customCode}
        if others := custom.keys() - {PLACEHOLDER}:
            raise unsupported(min(others))
        places = {_OPS.EMBEDDING_LOOKUP: custom[PLACEHOLDER], _OPS.FULLY_CONNECTED: len(codes)}
        codes[custom[PLACEHOLDER]] = _code(_OPS.EMBEDDING_LOOKUP)
        codes.append(_code(_OPS.FULLY_CONNECTED))
        tensors: dict[str, schema.TensorT] = {}
        for graph in model.subgraphs:
            for operator in [op for op in graph.operators if op.opcodeIndex == custom[PLACEHOLDER]]:
                token = flexbuffers.Loads(bytes(operator.customOptions))["token"]
                own = self.replacement(token)
                op, name = own.op, own.name
                if name not in tensors:
                    tensors[name] = _constant(model, own, precision.is_int8(name))
                graph.tensors.append(tensors[name])
                operator.opcodeIndex, operator.customOptions = places[op], None
                operator.inputs = [*operator.inputs, len(graph.tensors) - 1]
                if op == _OPS.FULLY_CONNECTED:
                    _set_product_options(operator)
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _constant(model: schema.ModelT, own: Replacement, is_int8: bool) -> schema.TensorT:
    """Adds a buffer to the model, and returns a tensor by which any signature reads it."""
    tensor, buffer, matrix = schema.TensorT(), schema.BufferT(), own.matrix
    tensor.name, tensor.shape, tensor.buffer = own.name, matrix.shape, len(model.buffers)
    if is_int8:
        tensor.type = schema.TensorType.INT8
        tensor.quantization = schema.QuantizationParametersT()
        matrix, tensor.quantization.scale = quantized(matrix, own.mean_input)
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
