"""What each row of the batch carries from one step to the next, such as XLNet's memory."""

import numpy as np
import tensorflow as tf

from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.training.batch_plan import BatchPlan


class RowStates:
    """Keeps the states on their rows' devices. Make it in scope.

    Each replica has two slots for each part. A step reads one and writes the other, so a step that
    is repeated or given up has changed nothing.
    """

    def __init__(self, first: np.ndarray, plan: BatchPlan, replicas: Replicas) -> None:
        self.shape = (plan.size, *first.shape)
        """Of the whole batch's states."""
        self._replicas = replicas
        self._slots = tf.Variable(
            np.broadcast_to(first, (2 * plan.parts, plan.rows, *first.shape)),
            trainable=False,
            synchronization=tf.VariableSynchronization.ON_READ,
        )

    def read(self, step: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
        """Returns this replica's states [rows, ...] before a step."""
        slots = self._slots
        return tf.raw_ops.ResourceGather(
            resource=slots.handle, indices=_slot(step, part), dtype=slots.dtype
        )[0]

    def write(self, step: tf.Tensor, part: tf.Tensor, states: tf.Tensor) -> None:
        """Keeps this replica's states [rows, ...] after a step."""
        handle, slot, states = self._slots.handle, _slot(step + 1, part), states[None]
        if self._replicas.kind == "GPU":  # With deterministic ops, it would scatter on the host.
            tf.raw_ops.ResourceStridedSliceAssign(
                ref=handle, begin=slot, end=slot + 1, strides=[1], value=states
            )
        else:  # XLA assigns only to a slice that it knows beforehand, and a CPU does so slowly.
            tf.raw_ops.ResourceScatterUpdate(resource=handle, indices=slot, updates=states)

    def gathered(self, step: int) -> np.ndarray:
        """Returns the whole batch's states before a step. All workers must call it together."""
        shares = self._replicas.fetch([slots[step % 2 :: 2] for slots in self._of_each_replica()])
        return self._replicas.gather([np.concatenate(parts) for parts in shares])

    def assign(self, states: np.ndarray) -> None:
        """Takes this worker's rows of the whole batch's states."""
        shares = states.reshape(self._replicas.count, -1, *self._slots.shape[1:])
        for replica, slots in zip(self._replicas.local, self._of_each_replica(), strict=True):
            slots.assign(np.repeat(shares[replica], 2, axis=0))

    def _of_each_replica(self) -> tuple[tf.Variable, ...]:
        return self._replicas.strategy.experimental_local_results(self._slots)


def _slot(step: tf.Tensor, part: tf.Tensor) -> tf.Tensor:
    return tf.reshape(2 * part + step % 2, (1,))
