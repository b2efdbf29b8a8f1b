"""Many steps in one call, so that the devices do not wait for the host between them.

A block has one array for each input, with its steps along the first axis. The graph cuts each step
out in the shape that it came in, so it computes what a call for that step alone would.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf.devices.replicas import Replicas

_ALIGNMENT = 64
"""TensorFlow's kernels need a tensor to start at a multiple of so many bytes."""

Inputs = Mapping[str, Any]
"""A nest of arrays: a part's on one replica, or a step's, each [parts, local replicas, ...]."""


class _Stack(NamedTuple):
    """One input of several steps."""

    values: Any  # [steps, ...], padded at the end of each axis.
    shapes: Any  # [steps, rank]


class _Stacker:
    """Stacks one input, into the same memory for every block: new pages cost more than the copy."""

    def __init__(self) -> None:
        self._memory = np.empty(0, np.uint8)

    def __call__(self, *arrays: np.ndarray) -> _Stack:
        shapes = np.array([array.shape for array in arrays], np.int32)
        shape = (len(arrays), *shapes.max(0).tolist())
        size = math.prod(shape) * arrays[0].itemsize
        if len(self._memory) < size:
            memory = np.zeros(size + _ALIGNMENT, np.uint8)
            self._memory = memory[-memory.ctypes.data % _ALIGNMENT :]
        values = self._memory[:size].view(arrays[0].dtype).reshape(shape)
        for padded, array in zip(values, arrays, strict=True):
            padded[tuple(map(slice, array.shape))] = array
        # Shared, where `convert_to_tensor` would copy it. The call ends before the next block.
        return _Stack(tf.experimental.dlpack.from_dlpack(values.__dlpack__()), shapes)


class BlockRunner:
    """Runs steps in order, up to and including the first whose report is not finite.

    Args:
        accumulate: Runs a part that is not its step's last, on one replica.
        update: Runs the last part, and returns a report that is the same on all replicas.
        parts: How many a step has.
        replicas: Where they run.
    """

    def __init__(
        self, accumulate: Callable, update: Callable, parts: int, replicas: Replicas
    ) -> None:
        self._accumulate, self._update = accumulate, update
        self._parts, self._replicas = parts, replicas
        self._run = replicas.as_graph(self._loop, any_length=True)
        self._stackers: dict[tuple[str, ...], Any] = {}
        self._examples: dict[tuple[str, ...], Inputs] = {}
        """A step of each task so far. Every block has them all, so that few graphs are traced."""

    def __call__(self, steps: Sequence[Inputs]) -> np.ndarray:
        """Returns the reports, a row for each step that ran."""
        by_task: dict[tuple[str, ...], list[Inputs]] = {task: [] for task in self._examples}
        order = []
        for inputs in steps:
            task = tuple(inputs["batch"])  # Each task's batch has other keys.
            if task not in self._examples:
                self._examples[task] = inputs
                self._stackers[task] = tf.nest.map_structure(lambda _: _Stacker(), inputs)
            own = by_task.setdefault(task, [])
            order.append((list(by_task).index(task), len(own)))
            own.append(inputs)
        stacks = [
            tf.nest.map_structure(
                operator.call, self._stackers[task], *(own or [self._examples[task]])
            )
            for task, own in by_task.items()
        ]
        return self._replicas.fetch(self._run((stacks, np.array(order, np.int32))))

    def _loop(self, block: tuple[Sequence[Inputs], tf.Tensor]) -> tf.Tensor:
        stacks, order = block  # `order` is [steps, 2]: the task, and the place in its stacks.

        def advance(index: tf.Tensor, _: tf.Tensor, reports: tf.TensorArray) -> tuple:
            task, place = tf.unstack(order[index], 2)
            steps = [functools.partial(self._step, own, place) for own in stacks]
            report = tf.switch_case(task, steps) if len(steps) > 1 else steps[0]()
            return index + 1, tf.reduce_all(tf.math.is_finite(report)), reports.write(index, report)

        *_, reports = tf.while_loop(
            lambda index, is_finite, _: (index < tf.shape(order)[0]) & is_finite,
            advance,
            (0, True, tf.TensorArray(tf.float32, 0, dynamic_size=True)),
            parallel_iterations=1,
        )
        return reports.stack()

    def _step(self, stacks: Inputs, place: tf.Tensor) -> tf.Tensor:
        inputs = _cut_out(stacks, place)

        def run(on_replica: Callable, part: tf.Tensor | int) -> list:
            count = len(self._replicas.local)
            columns = [tf.unstack(values[part], count) for values in tf.nest.flatten(inputs)]
            shares = [tf.nest.pack_sequence_as(inputs, row) for row in zip(*columns, strict=True)]
            return self._replicas.run(on_replica, shares)

        def accumulate(part: tf.Tensor) -> tuple[tf.Tensor]:
            run(self._accumulate, part)
            return (part + 1,)

        if last := self._parts - 1:
            tf.while_loop(lambda part: part < last, accumulate, (0,), parallel_iterations=1)
        return run(self._update, last)[0]


def _cut_out(stacks: Inputs | _Stack, place: tf.Tensor) -> Any:
    """Returns the inputs of one step."""
    if not isinstance(stacks, _Stack):
        return {name: _cut_out(stack, place) for name, stack in stacks.items()}
    padded = stacks.values[place]
    if padded.shape.is_fully_defined():  # As on a TPU, where all steps have one shape.
        return padded
    rank = padded.shape.rank
    return tf.slice(padded, [0] * rank, tf.ensure_shape(stacks.shapes[place], (rank,)))
