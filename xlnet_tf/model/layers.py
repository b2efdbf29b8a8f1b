"""The ordinary layers of which XLNet and its heads are made: matrices, LayerNorm and dropout."""

import math
from collections.abc import Callable, MutableMapping

import keras
import numpy as np
from keras import ops

from xlnet_tf.model.base import Scope, ScopedLayer, Size, Tensor, name_hash

LAYER_NORM_EPSILON = 1e-12
_MULTIPLIERS = np.array([0x7FEB352D, 0x846CA68B], np.uint32)
_SHIFT = np.uint32(16)


class Matrix(ScopedLayer):
    """A `kernel` in the checkpoint's shape, used as [first axis, all the other axes].

    Every large matrix is one of these, so adapters and int8 attach in one place. LoRA (arXiv
    2106.09685, equation 3) keeps W as it is and learns a change of low rank: x W + (x A) B.
    B starts at zero, so training starts from the model as it was. LoRA's factor alpha / r is 1.

    In Keras's files it has no entry of its own: its owner stores `merged_kernel`.
    """

    def __init__(self, scope: Scope, shape: tuple[int, ...]) -> None:
        super().__init__(scope)
        self.kernel = self.weight("kernel", shape)
        self.lora_kernel_a: keras.Variable | None = None  # So named for keras-nlp.
        self.lora_kernel_b: keras.Variable | None = None
        self._flat_shape = shape[0], math.prod(shape[1:])
        self.stand_in: Callable[[Tensor, bool], Tensor] | None = None
        """An export's own ops, which multiply in the kernel's place: by W^T if given True."""

    def enable_lora(self, rank: int) -> None:
        """Freezes the layer's weights, and adds A and B to train."""
        for weight in self.weights:
            weight.trainable = False
        rows, columns = self._flat_shape
        start = keras.initializers.HeUniform((self.scope / "lora_a").seed)
        self._tracker.unlock()  # Keras takes no new weight into a built layer otherwise.
        self.lora_kernel_a = self.weight("lora_a", (rows, rank), start)
        self.lora_kernel_b = self.weight("lora_b", (rank, columns), "zeros")
        self._tracker.lock()

    def product(self, x: Tensor) -> Tensor:
        """Returns x W: [..., rows] to [..., columns]."""
        if self.stand_in:
            return self.stand_in(x, False)
        x = self.cast(x)
        y = ops.matmul(x, self._flat(self.kernel))
        if self.lora_kernel_a is None:
            return y
        # Through A and then B. By way of their product, the gradient would be as large as W.
        a, b = self.cast(self.lora_kernel_a), self.cast(self.lora_kernel_b)
        return y + ops.matmul(ops.matmul(x, a), b)

    def transposed_product(self, y: Tensor) -> Tensor:
        """Returns y W^T: [..., columns] to [..., rows]."""
        if self.stand_in:
            return self.stand_in(y, True)
        x = ops.matmul(y, ops.transpose(self._flat(self.kernel)))
        if self.lora_kernel_a is None:
            return x
        a, b = self.cast(self.lora_kernel_a), self.cast(self.lora_kernel_b)
        return x + ops.matmul(ops.matmul(y, ops.transpose(b)), ops.transpose(a))

    def whole(self) -> Tensor:
        """Returns W + A B, [rows, columns], for a caller that multiplies by slices of it."""
        return self._flat(self.merged_kernel())

    def merged_kernel(self) -> Tensor:
        """Returns W + A B, in float32 and in the checkpoint's shape."""
        if self.lora_kernel_a is None:
            return self.kernel
        change = ops.matmul(self.lora_kernel_a, self.lora_kernel_b)
        return self.kernel + ops.reshape(change, self.kernel.shape)

    def assign_merged(self, kernel: Tensor) -> None:
        self.kernel.assign(kernel)
        if self.lora_kernel_b is not None:
            self.lora_kernel_b.assign(ops.zeros(self.lora_kernel_b.shape))

    def save_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        pass

    def load_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        pass

    def _flat(self, kernel: Tensor) -> Tensor:
        kernel = self.cast(kernel)
        return kernel if len(kernel.shape) == 2 else ops.reshape(kernel, self._flat_shape)


class MatrixGroup(ScopedLayer):
    """A layer under which Keras's files hold the kernels of its matrices, by number."""

    def save_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        for number, matrix in enumerate(self._matrices()):
            store[str(number)] = matrix.merged_kernel()

    def load_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        for number, matrix in enumerate(self._matrices()):
            matrix.assign_merged(store[str(number)])

    def _matrices(self) -> list[Matrix]:
        return [value for value in vars(self).values() if isinstance(value, Matrix)]


class Dense(Matrix):
    """[..., inputs] to [..., outputs]. `product` leaves the bias for a `Fusible` to add."""

    def __init__(self, scope: Scope, inputs: int, outputs: int, use_bias: bool = True) -> None:
        super().__init__(scope, (inputs, outputs))
        self.bias = self.weight("bias", (outputs,), "zeros") if use_bias else None

    def call(self, x: Tensor) -> Tensor:
        return self.product(x) if self.bias is None else with_bias(self.product(x), self.bias)

    def save_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        store["0"] = self.merged_kernel()
        if self.bias is not None:
            store["1"] = self.bias

    def load_own_variables(self, store: MutableMapping[str, Tensor]) -> None:
        self.assign_merged(store["0"])
        if self.bias is not None:
            self.bias.assign(store["1"])


def with_bias(x: Tensor, bias: Tensor) -> Tensor:
    # The extra axis keeps TensorFlow from swapping the product before this for oneDNN's fused
    # one, which runs at half the speed.
    return ops.squeeze(ops.expand_dims(x, 0) + ops.cast(bias, x.dtype), 0)


class LayerNorm(ScopedLayer):
    """Normalises the last axis, in float32 whatever the policy."""

    def __init__(self, scope: Scope, width: int) -> None:
        super().__init__(scope)
        self.gamma = self.weight("gamma", (width,), "ones")
        self.beta = self.weight("beta", (width,), "zeros")

    def call(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.gamma, self.beta)


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
    wide = ops.cast(x, "float32")
    centred = wide - ops.mean(wide, -1, keepdims=True)
    variance = ops.mean(ops.square(centred), -1, keepdims=True)
    return ops.cast(centred * ops.rsqrt(variance + LAYER_NORM_EPSILON) * gamma + beta, x.dtype)


def dropout(x: Tensor, rate: float, seed: Tensor | None, site: str) -> Tensor:
    """Dropout without state: the mask follows from `seed`, [2] integers, and None turns it off.

    So replicas can differ, a recomputed block draws the same mask again, and a resumed run needs no
    random state but its step. The mask is a hash of the seed, the site and each element's index. On
    a CPU, XLA's own random numbers cost more than all of a block's matrix products.

    After a `site` is renamed, a stopped run would resume with other masks.
    """
    if seed is None or not rate:
        return x
    shape = ops.shape(x)
    keys: Tensor = fork(seed, site)  # Indexed, since a GPU cannot unstack uint32.
    rows = _hashed(_count(math.prod(shape[:-1])) + keys[0])
    columns = _hashed(_count(shape[-1]) + keys[1])
    draws = _hashed(ops.expand_dims(rows, 1) + columns)  # Uniform below 2^32.
    kept = ops.reshape(draws >= np.uint32(rate * 2**32), shape)
    return x * (ops.cast(kept, x.dtype) * (1 / (1 - rate)))


def scrambled(seed: Tensor) -> Tensor:
    """Makes seeds that are alike, such as a counter's, differ in all their bits."""
    seed = ops.cast(seed, "uint32")
    return _hashed(seed + _hashed(seed[::-1] + _MULTIPLIERS))


def fork(seed: Tensor | None, site: str) -> Tensor | None:
    """Returns an independent seed for the place in a model that `site` names."""
    if seed is None:
        return None
    offsets = np.array([name_hash(site), name_hash(site[::-1] + ".")], np.uint32)
    return ops.cast(seed, "uint32") + offsets


def _count(size: Size) -> Tensor:
    return ops.cast(ops.arange(size, dtype="int32"), "uint32")


def _hashed(numbers: Tensor) -> Tensor:
    for multiplier in _MULTIPLIERS:
        numbers = ops.bitwise_xor(numbers, ops.right_shift(numbers, _SHIFT)) * multiplier
    return numbers
