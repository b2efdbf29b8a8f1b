"""A sum over the steps of a loop whose state, like XLNet's memory, carries no gradient.

The loop is inside the graph, so one trace serves any number of steps.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import tensorflow as tf

from xlnet_tf.model.base import Tensor

State = TypeVar("State")
Term = TypeVar("Term")
Step = Callable[[Tensor, State], tuple[Term, State]]
"""Maps a step's index and the state to its term of the sum and the next state: nests of tensors."""


def sum_steps(step: Step[State, Term], count: Tensor, first_state: State, zero: Term) -> Term:
    """Adds the terms of `count` steps to `zero`, and holds one step at a time."""

    def advance(index: Tensor, total: Term, state: State) -> tuple[Tensor, Term, State]:
        term, new_state = step(index, state)
        total = tf.nest.map_structure(tf.add, total, term)
        return index + 1, total, tf.nest.map_structure(_shaped_like, new_state, state)

    start = (tf.constant(0), zero, first_state)
    return tf.while_loop(lambda index, *_: index < count, advance, start, parallel_iterations=1)[1]


def sum_steps_to_train(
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
        return upstream, sum_steps(of_step, count, first_state, zeros)

    @tf.custom_gradient
    def total(zero: Tensor) -> tuple:
        return sum_steps(step, count, first_state, zero), gradients

    return total(zero)


def _shaped_like(value: Tensor, like: Tensor) -> Tensor:
    return tf.ensure_shape(value, like.shape)
