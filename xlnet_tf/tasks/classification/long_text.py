"""The classifier for rows of any length."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import keras
import tensorflow as tf
from keras import ops

from xlnet_tf.errors import XLNetError
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.layers import Dense
from xlnet_tf.model.summary import real_tokens
from xlnet_tf.tasks.classification.model import XLNetClassifier

_ENDING = 2  # <sep> <cls>

State = TypeVar("State")
Term = TypeVar("Term")
Step = Callable[[Tensor, State], tuple[Term, State]]
"""Maps a step's index and the state to its term of the sum and the next state: nests of tensors."""


@keras.saving.register_keras_serializable("xlnet_tf")
class LongTextClassifier(XLNetClassifier):
    """Has `XLNetClassifier`'s arguments, weights and inputs, and reads a row segment by segment.

    A segment is the row's next `reuse_len` tokens and a copy of its `<sep> <cls>`, and sees the
    `mem_len` tokens before it; both lengths are the backbone's. The logits are the mean of the
    segments' logits, weighted by length, so text beyond the memory's reach counts too.
    `pooled` is the same mean of their vectors.
    """

    def __init__(self, backbone: XLNetBackbone, *args: Any, **kwargs: Any) -> None:
        if not (backbone.options.mem_len and backbone.options.reuse_len):
            raise XLNetError("To read long texts, the backbone needs a mem_len and a reuse_len.")
        super().__init__(backbone, *args, **kwargs)

    def _read(self, text: Mapping[str, Tensor], seed: Tensor | None, top: Dense | None) -> Tensor:
        segments = _Segments(text, self.backbone.options.reuse_len)

        def read(index: Tensor, memory: Mapping[str, Tensor]) -> tuple:
            segment, share = segments[index]
            real, own_seed = segment["padding_mask"], _nth_seed(seed, index)
            positions = self.pooling.positions(real)
            outputs = self.backbone(
                {**segment, **memory, "output_positions": positions}, seed=own_seed
            )
            vectors = self.pooling(outputs["hidden"], real, seed=own_seed)
            weighted = share[:, None] * ops.cast(
                vectors if top is None else top(vectors), "float32"
            )
            return weighted, {name: outputs[name] for name in memory}

        width = self.backbone.config.d_model if top is None else self.num_classes
        zero = ops.zeros((segments.batch, width), "float32")
        add_up = _sum_steps if seed is None else _sum_steps_to_train
        return add_up(read, segments.count, self._empty_memory(segments.batch), zero)

    def _empty_memory(self, batch: Tensor) -> dict[str, Tensor]:
        config, mem_len = self.backbone.config, self.backbone.options.mem_len
        return {
            "memory": ops.zeros((batch, config.n_layer, mem_len, config.d_model), "float32"),
            "memory_mask": ops.zeros((batch, mem_len), "bool"),
        }


class _Segments:
    """A batch of packed rows, [B, T], seen as the segments that `text/segments.py` describes."""

    def __init__(self, inputs: Mapping[str, Tensor], room: int) -> None:
        self._inputs, self._room = inputs, room
        real = ops.cast(real_tokens(self._inputs), "int32")
        self.batch, length = ops.shape(real)
        leading = ops.cast(ops.cumsum(real, 1) == 0, "int32")
        self._first = ops.sum(leading, 1, keepdims=True) % length  # [B, 1]
        self._num_tokens = ops.maximum(ops.sum(real, 1, keepdims=True) - _ENDING, 0)  # [B, 1]
        self._places = ops.arange(_least(length, room + _ENDING), dtype="int32")
        self.count = ops.maximum(ops.max(self._num_tokens) + room - 1, room) // room
        """Segments in the longest row."""

    def __getitem__(self, index: Tensor) -> tuple[dict[str, Tensor], Tensor]:
        """Returns each row's segment, and its share of the row, [B]: 0 past the row's end."""
        start, places, total = index * self._room, self._places, self._num_tokens
        size = ops.clip(total - start, 0, self._room)
        real = places < size + _ENDING
        sources = self._first + ops.where(places < size, start + places, total + places - size)
        sources = ops.where(real, sources, 0)
        segment = {name: pick(values, sources) for name, values in self._inputs.items()}
        share = ops.cast(size, "float32") / ops.cast(ops.maximum(total, 1), "float32")
        share = ops.where(total > 0, share, ops.cast(index == 0, "float32"))
        return segment | {"padding_mask": real}, share[:, 0]


def _least(size: Tensor, limit: int) -> Tensor:
    """The minimum, which stays static if `size` is."""
    return min(size, limit) if isinstance(size, int) else ops.minimum(size, limit)


def _nth_seed(seed: Tensor | None, index: Tensor) -> Tensor | None:
    if seed is None:
        return None
    return ops.bitwise_xor(seed, ops.cast(ops.stack([0 * index, index]), seed.dtype))


def _sum_steps(step: Step[State, Term], count: Tensor, first_state: State, zero: Term) -> Term:
    """Adds the terms of `count` steps to `zero`, and holds one step at a time.

    The loop is inside the graph, so one trace serves any number of steps. Its state, like XLNet's
    memory, carries no gradient.
    """

    def advance(index: Tensor, total: Term, state: State) -> tuple[Tensor, Term, State]:
        term, new_state = step(index, state)
        total = tf.nest.map_structure(tf.add, total, term)
        return index + 1, total, tf.nest.map_structure(_shaped_like, new_state, state)

    start = (tf.constant(0), zero, first_state)
    return tf.while_loop(lambda index, *_: index < count, advance, start, parallel_iterations=1)[1]


def _sum_steps_to_train(
    step: Step[State, Tensor], count: Tensor, first_state: State, zero: Tensor
) -> Tensor:
    """The same, with a gradient that runs the loop again and so also holds one step at a time.

    TensorFlow's own would keep every step, and fails under XLA and around `keras.remat`.
    """

    def gradients(upstream: Tensor, variables: Sequence[tf.Variable] = ()) -> tuple:
        def of_step(index: Tensor, state: State) -> tuple[list[Tensor], State]:
            with tf.GradientTape() as tape:
                term, state = step(index, state)
            found = tape.gradient(term, list(variables), upstream, unconnected_gradients="zero")
            return [tf.convert_to_tensor(gradient) for gradient in found], state

        zeros = [tf.zeros(variable.shape) for variable in variables]
        return upstream, _sum_steps(of_step, count, first_state, zeros)

    @tf.custom_gradient
    def total(zero: Tensor) -> tuple:
        return _sum_steps(step, count, first_state, zero), gradients

    return total(zero)


def _shaped_like(value: Tensor, like: Tensor) -> Tensor:
    return tf.ensure_shape(value, like.shape)
