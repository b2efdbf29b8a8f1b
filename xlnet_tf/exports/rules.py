"""What the stock server asks of an export. Each function yields the rules that are broken."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.exports.request import Arrays, Request

TEXT_OPS = {"SentencepieceOp", "SentencepieceTokenizeOp", "SentencepieceTokenizeWithOffsetsOp"}
"""The ops of TensorFlow Text that an export may use. The server links them."""

_REST_TYPES = (tf.string, tf.bool, tf.int32, tf.float32)
_INITIALIZER = "__saved_model_init_op"
_NAMES_OF_API = {
    tf.saved_model.CLASSIFY_METHOD_NAME: ({"inputs"}, {"classes", "scores"}),
    tf.saved_model.REGRESS_METHOD_NAME: ({"inputs"}, {"outputs"}),
}


def graph_faults(meta_graph: Any) -> Iterator[str]:
    """Only ops that the server links, and no XLA, which is off in it."""
    functions = meta_graph.graph_def.library.function
    nodes = [*meta_graph.graph_def.node, *(n for f in functions for n in f.node_def)]
    known = TEXT_OPS | {function.signature.name for function in functions}
    for op in sorted({node.op for node in nodes} - known):
        if not hasattr(tf.raw_ops, op) or "PyFunc" in op or op.startswith("Xla"):
            yield f"the server has no op {op}"
    parts = (*nodes, *functions)
    if any("_XlaMustCompile" in part.attr and part.attr["_XlaMustCompile"].b for part in parts):
        yield "a function must be compiled by XLA"


def signature_faults(meta_graph: Any) -> Iterator[str]:
    """Dense tensors with a free first axis, for batching, and of types that REST can carry."""
    for key, signature in meta_graph.signature_def.items():
        if key == _INITIALIZER:
            continue
        for name, tensor in (*signature.inputs.items(), *signature.outputs.items()):
            if tensor.WhichOneof("encoding") != "name":
                yield f"{name} of {key} is not dense"
            elif [axis.size for axis in tensor.tensor_shape.dim[:1]] != [-1]:
                yield f"{name} of {key} has no batch axis"
            elif tf.as_dtype(tensor.dtype) not in _REST_TYPES:
                yield f"{name} of {key} is {tf.as_dtype(tensor.dtype).name}"
        if names := _NAMES_OF_API.get(signature.method_name):
            found = {*signature.inputs}, {*signature.outputs}
            if found != names:
                yield f"{key} lacks the inputs and outputs of {signature.method_name}"


def width_faults(meta_graph: Any) -> Iterator[str]:
    """Outputs of one shape a row, since a server that splits requests joins them unchecked."""
    for key, signature in meta_graph.signature_def.items():
        for name, tensor in signature.outputs.items():
            if any(axis.size < 0 for axis in tensor.tensor_shape.dim[1:]):
                yield f"{name} of {key} has no fixed width"


def weight_faults(version: files.Path, num_parameters: int) -> Iterator[str]:
    """Each weight stored once."""
    shapes = Checkpoint(files.join(version, "variables", "variables")).shapes
    stored = sum(math.prod(shape) for name, shape in shapes.items() if "VARIABLE_VALUE" in name)
    if stored != num_parameters:
        yield f"it stores {stored:,} numbers for {num_parameters:,} parameters"


def answer_faults(request: Request, outputs: Arrays) -> Iterator[str]:
    """A row an example, and no NaN or infinity, which REST would print as invalid JSON."""
    num_rows = len(next(iter(request.inputs.values())))
    for name, output in outputs.items():
        if output.shape[:1] != (num_rows,):
            yield f"{name} of {request.signature} has the shape {output.shape} for {num_rows} rows"
        if output.dtype.kind == "f" and not np.isfinite(output).all():
            yield f"{name} of {request.signature} is not finite"
