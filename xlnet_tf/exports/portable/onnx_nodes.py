"""The standard ONNX ops that take the place of each placeholder, in float32 or int8."""

import numpy as np
import onnx
from onnx import helper

from xlnet_tf.exports.portable import onnx_attention
from xlnet_tf.exports.portable.calibration import Input
from xlnet_tf.exports.portable.precision import Precision, quantized
from xlnet_tf.model.layers import LAYER_NORM_EPSILON

_LEVELS, _LEAST_ON_A_SIDE = 255, 24
"""Of uint8 inputs: the steps in all, and on either side of zero."""


class Nodes:
    """The nodes of one graph, in order. Each method adds some, and takes and returns names."""

    def __init__(self, precision: Precision, constants: dict[str, np.ndarray]) -> None:
        self.precision, self.constants = precision, constants
        self.prefix = ""
        """Of new names, which must differ from those in the file's other graphs."""
        self.nodes: list[onnx.NodeProto] = []
        self._rounded: dict[str, tuple[str, str, str]] = {}  # Once for q, k and v.

    def gelu(self, x: str, form: str) -> str:
        return self._node("Gelu", x, approximate=form)

    def layer_norm(self, x: str, gamma: str, beta: str) -> str:
        return self._node("LayerNormalization", x, gamma, beta, epsilon=LAYER_NORM_EPSILON)

    def attend(self, *operands: str) -> str:
        name = self._node("Attend", *operands)
        self.nodes[-1].domain = onnx_attention.DOMAIN
        return name

    def erfc(self, x: str) -> str:
        return self._node("Sub", self._number(np.float32(1)), self._node("Erf", x))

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

    def multiply(self, x: str, name: str, matrix: np.ndarray, given: Input) -> str:
        if not self.precision.is_int8(name):
            return self._node("MatMul", x, self._constant(name, matrix.T))
        if name not in self.constants:
            values, scales = quantized(matrix, given.mean, in_pairs=True)
            self.constants |= {name: values.T, f"{name}/scales": scales}
        if x not in self._rounded:
            self._rounded[x] = self._rounded_rows(x, given.negative_share)
        rows, zero, row_scales = self._rounded[x]
        product = self._node("MatMulInteger", rows, name, zero)
        # In this form, ONNX Runtime makes one op of the product and its scaling.
        both = self._node("Mul", row_scales, f"{name}/scales")
        scaled = self._node("Mul", self._as_float(product), both)
        # Without an op between, it would take a following bias in too, and scale that by the rows.
        return self._node("Reshape", scaled, self._integers(-1, len(matrix)))

    def _rounded_rows(self, x: str, negative_share: float) -> tuple[str, str, str]:
        """Returns uint8 [S, inputs], its zero point, and its scales [S, 1].

        ONNX's own dynamic op has one scale for the batch, so a text's answer would depend on the
        others, and one token's outlier would coarsen all.
        """
        below = int(np.clip(negative_share * _LEVELS, _LEAST_ON_A_SIDE, _LEVELS - _LEAST_ON_A_SIDE))

        def scale_for(extreme: str, steps: int) -> str:
            by_row = self._node(extreme, x, self._integers(1), keepdims=0)
            return self._node("Div", by_row, self._number(np.float32(steps)))

        both_ends = scale_for("ReduceMax", _LEVELS - below), scale_for("ReduceMin", -below)
        scales = self._node("Max", *both_ends, self._number(np.float32(1e-20)))
        zero = self._number(np.uint8(below))
        zeros = self._node("Expand", zero, self._node("Shape", scales))
        rows = self._node("QuantizeLinear", x, scales, zeros, axis=0)
        return rows, zero, self._node("Unsqueeze", scales, self._integers(1))

    def _number(self, value: np.generic) -> str:
        return self._constant(f"{value.dtype} {value}", value)

    def _integers(self, *values: int) -> str:
        return self._constant(f"integers {values}", np.array(values, np.int64))

    def _as_float(self, x: str) -> str:
        return self._node("Cast", x, to=onnx.TensorProto.FLOAT)

    def _node(self, op: str, *inputs: str, **attributes: object) -> str:
        name = f"{self.prefix}/{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name))
        self.nodes[-1].attribute.extend(map(helper.make_attribute, attributes, attributes.values()))
        return name

    def _constant(self, name: str, value: np.ndarray | np.generic) -> str:
        self.constants[name] = np.asarray(value)
        return name
