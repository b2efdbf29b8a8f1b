"""Every large matrix is this one kind of layer, so adapters and int8 attach in one place.

LoRA (arXiv 2106.09685, equation 3) keeps a matrix W as it is and learns a change of low rank:

    x W + (x A) B

B starts at zero, so training starts from the model as it was. The paper's factor alpha / r is 1.
"""

import math
from collections.abc import Callable, MutableMapping

import keras
from keras import ops

from xlnet_tf.model.base import Scope, ScopedLayer, Tensor, with_bias


class Matrix(ScopedLayer):
    """A `kernel` in the checkpoint's shape, used as [first axis, all the other axes].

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
        """Returns W + A B, [rows, columns], for a caller that multiplies by parts of it."""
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


class Dense(Matrix):
    """[..., inputs] to [..., outputs]. `product` leaves the bias out, for a fused kernel to add."""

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
