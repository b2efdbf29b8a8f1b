"""One update, the same on any number of replicas and of accumulated parts.

Losses and gradients are sums. They are added over parts and replicas, and only then divided by the
number of terms, clipped and applied.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, TRAINING_STATE, Checkpoint
from xlnet_tf.checkpoints.weights import restore
from xlnet_tf.config.training import OptimizerOptions
from xlnet_tf.data.rows import Batch
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.optimizer import Adam

_ROW_STATE = TRAINING_STATE + "row_state"
_LOSS_SCALE = TRAINING_STATE + "loss_scale"
_FIRST_LOSS_SCALE, _LOWEST_LOSS_SCALE = 2.0**10, 2.0**-10
_STEPS_TO_DOUBLE_SCALE = 1000
_TOTALS = "totals"


class StepResult(NamedTuple):
    loss: float
    gradient_norm: float
    votes: np.ndarray
    """The sum over all replicas of the `votes` that their workers cast."""


class Trainer:
    """Holds all that a run is at one step: weights, slots and each row's state."""

    def __init__(
        self,
        objective: Objective,
        options: OptimizerOptions,
        plan: BatchPlan,
        replicas: Replicas,
        seed: int = 0,
    ) -> None:
        self.objective, self.plan, self.replicas, self.seed = objective, plan, replicas, seed
        self.step = 0
        share = plan.parts * plan.rows
        self.share = range(replicas.local.start * share, replicas.local.stop * share)
        """This worker's rows of each global batch."""
        with replicas.scope():
            self.optimizer = Adam(objective.weights, options)
            self._pending = _accumulators(objective.weights) if plan.parts > 1 else {}
        self._loss_scale = _FIRST_LOSS_SCALE if replicas.options.use_float16 else 1.0
        self._states: list[Any] = []  # [rows, ...] for each part of each local replica, in order.
        if objective.row_state is not None:
            self._set_states(np.stack([objective.row_state] * len(self.share)))
        jit = replicas.uses_xla(options.train_steps) and not replicas.static_shapes
        self._sums = tf.function(self._local_sums, jit_compile=jit, autograph=False)
        self._run_part = replicas.compile(self._accumulate)
        self._run_last_part = replicas.compile(self.update)

    def train_step(
        self, batch: Batch, votes: Callable[[], Any] = lambda: (), between_parts: Callable = tuple
    ) -> StepResult:
        """Trains on this worker's `share` of the batch of the current step.

        Args:
            batch: Those rows.
            votes: Returns numbers to add up over all replicas, so that workers can act together.
            between_parts: Called after each accumulated part. It may raise, to give up the run.
        """
        while True:
            result, states = self._attempt(batch, votes, between_parts)
            if np.isfinite([result.loss, result.gradient_norm]).all():
                break
            overflowed = self.replicas.options.use_float16 and np.isfinite(result.loss)
            if not overflowed or self._loss_scale <= _LOWEST_LOSS_SCALE:
                raise XLNetError(
                    f"The loss or its gradient is not finite at step {self.step}. The last "
                    "checkpoint is intact; a lower --learning_rate or more --warmup_steps may help."
                )
            self._loss_scale /= 2  # Nothing has changed, so the batch can be tried again.
        self._states = states
        self.step += 1
        if self.replicas.options.use_float16 and self.step % _STEPS_TO_DOUBLE_SCALE == 0:
            self._loss_scale *= 2
        return result

    def state(self) -> dict[str, Any]:
        """Returns the content of a checkpoint. All workers must call it together."""
        state = {name: weight.value for name, weight in self.objective.weights.items()}
        state |= self.optimizer.state(self.step) | {GLOBAL_STEP: np.int64(self.step)}
        if self.replicas.options.use_float16:
            state[_LOSS_SCALE] = np.float32(self._loss_scale)
        if self._states:
            shares = np.split(np.concatenate(self._states), len(self.replicas.local))
            state[_ROW_STATE] = self.replicas.gather(shares)
        return state

    def restore(self, checkpoint: Checkpoint) -> None:
        restore(self.objective.weights, checkpoint)
        self.optimizer.restore(checkpoint)
        self.step = checkpoint.step
        if self.replicas.options.use_float16 and _LOSS_SCALE in checkpoint.shapes:
            self._loss_scale = float(checkpoint.read(_LOSS_SCALE))
        row_state = self.objective.row_state
        if row_state is not None and _ROW_STATE in checkpoint.shapes:
            if checkpoint.shapes[_ROW_STATE] != (self.plan.size, *row_state.shape):
                raise XLNetError(f"{checkpoint.prefix} was trained with another --mem_len.")
            self._set_states(checkpoint.read(_ROW_STATE)[self.share.start : self.share.stop])

    def inputs(self, batch: Batch, piece: int, votes: Any = ()) -> dict[str, Any]:
        """Returns the argument of `update` for the `piece`-th `plan.rows` rows of `batch`."""
        first = piece * self.plan.rows
        rows = {name: values[first : first + self.plan.rows] for name, values in batch.items()}
        entropy = np.random.SeedSequence([self.seed, self.step, self.share.start + first])
        return {
            "batch": rows | ({STATE: self._states[piece]} if self._states else {}),
            "seed": (entropy.generate_state(2) >> 1).astype(np.int32),
            "loss_scale": np.float32(self._loss_scale),
            "rate": np.float32(self.optimizer.rate(self.step)),
            "votes": np.array([0, *votes], np.float32),  # Never empty, which all-reduce refuses.
        }

    def update(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The last part of a step, on one replica."""
        sums, state = self._sums(inputs["batch"], inputs["seed"], inputs["loss_scale"])
        if self._pending:
            sums = {name: value + self._pending[name] for name, value in sums.items()}
            for name in sums:
                self._pending[name].assign(tf.zeros(self._pending[name].shape))
        sums["votes"] = tf.identity(inputs["votes"])  # All-reduce needs it placed on a device.
        if self.replicas.count > 1:
            sums = tf.distribute.get_replica_context().all_reduce("sum", sums)
        votes, (total, count) = sums.pop("votes"), tf.unstack(sums.pop(_TOTALS))
        count = tf.where(count > 0, count, 1.0)
        norm = self.optimizer.apply(sums, count * inputs["loss_scale"], inputs["rate"])
        return {"report": tf.concat([[total / count, norm], votes], 0), STATE: state}

    def _accumulate(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        sums, state = self._sums(inputs["batch"], inputs["seed"], inputs["loss_scale"])
        for name, value in sums.items():
            self._pending[name].assign_add(value)
        return {STATE: state}

    def _local_sums(self, batch: Batch, seed: tf.Tensor, loss_scale: tf.Tensor) -> tuple:
        variables = {name: weight.value for name, weight in self.objective.weights.items()}
        if STATE in batch and self.objective.row_state is not None:
            shape = (None, *self.objective.row_state.shape)
            batch = {**batch, STATE: tf.ensure_shape(batch[STATE], shape)}
        with tf.GradientTape() as tape:
            total, count, *state = self.objective.loss(batch, tf.ensure_shape(seed, (2,)))
            scaled = total * loss_scale
        sums = {
            name: tf.ensure_shape(tf.convert_to_tensor(gradient), variables[name].shape)
            for name, gradient in tape.gradient(scaled, variables).items()
            if gradient is not None
        }
        return sums | {_TOTALS: tf.stack([total, count])}, state[0] if state else tf.zeros(())

    def _attempt(
        self, batch: Batch, votes: Callable[[], Any], between_parts: Callable
    ) -> tuple[StepResult, list[Any]]:
        parts = self.plan.parts
        states: dict[int, Any] = {}
        for part in range(parts):
            if part:
                between_parts()
            pieces = range(part, len(self.replicas.local) * parts, parts)
            run = self._run_last_part if part == parts - 1 else self._run_part
            outputs = run([self.inputs(batch, piece, votes()) for piece in pieces])
            states |= {piece: output[STATE] for piece, output in zip(pieces, outputs, strict=True)}
        report = outputs[0]["report"].numpy()
        result = StepResult(float(report[0]), float(report[1]), report[3:])
        return result, [states[piece] for piece in range(len(self._states))]

    def _set_states(self, rows: np.ndarray) -> None:
        self._states = np.split(rows, len(rows) // self.plan.rows)


def _accumulators(weights: Mapping[str, Any]) -> dict[str, tf.Variable]:
    """Returns zeros for each gradient and for the totals, which every replica keeps to itself."""
    shapes = {name: weight.shape for name, weight in weights.items()} | {_TOTALS: (2,)}
    on_read = tf.VariableSynchronization.ON_READ
    return {
        name: tf.Variable(tf.zeros(shape), False, synchronization=on_read)
        for name, shape in shapes.items()
    }
