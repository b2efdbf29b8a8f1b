"""One update, the same on any number of replicas and of accumulated parts.

Losses and gradients are sums. They are added over parts and replicas, and only then divided by the
number of terms, clipped and applied.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, TRAINING_STATE, Checkpoint
from xlnet_tf.checkpoints.weights import restore
from xlnet_tf.data.rows import Batch
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.blocks import BlockRunner, Inputs
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.optimizer import Adam
from xlnet_tf.training.options import OptimizerOptions
from xlnet_tf.training.row_states import RowStates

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
            first = objective.row_state
            self._states = None if first is None else RowStates(first, plan, replicas)
        self._loss_scale = _FIRST_LOSS_SCALE if replicas.options.use_float16 else 1.0
        self.runs_blocks = replicas.uses_xla(options.train_steps)
        """Whether many steps go to the devices in one call. If not, each part is a call."""
        jit = self.runs_blocks and not replicas.static_shapes  # A TPU compiles all that it runs.
        self._sums = tf.function(self._local_sums, jit_compile=jit, autograph=False)
        self._run_block = BlockRunner(self._accumulate, self._update, plan.parts, replicas)
        self._run_part = replicas.compile(self._accumulate)
        self._run_last_part = replicas.compile(self._update)

    def train_steps(
        self,
        batches: Sequence[Batch],
        votes: Callable[[], Sequence[float]] = lambda: (),
        between_parts: Callable[[], None] = lambda: None,
    ) -> list[StepResult]:
        """Trains on this worker's `share` of the batches of the next steps.

        Args:
            batches: Those rows, for each step.
            votes: Returns numbers to add up over all replicas, so that workers can act together.
            between_parts: Called between the calls of one step. It may raise, to give up the run.
        """
        results: list[StepResult] = []
        while remaining := batches[len(results) :]:
            if self.runs_blocks:
                at_this_scale = _STEPS_TO_DOUBLE_SCALE - self.step % _STEPS_TO_DOUBLE_SCALE
                steps = enumerate(remaining[:at_this_scale], self.step)
                reports = self._run_block([self._inputs(*step, votes()) for step in steps])
            else:
                reports = self._run_by_parts(remaining[0], votes, between_parts)[None]
            for report in reports:
                result = StepResult(float(report[0]), float(report[1]), report[3:])
                if np.isfinite(report).all():
                    self._advance()
                    results.append(result)
                else:
                    self._prepare_to_repeat(result)
        return results

    def state(self) -> dict[str, Any]:
        """Returns the content of a checkpoint. All workers must call it together."""
        state = {name: weight.value for name, weight in self.objective.weights.items()}
        state |= self.optimizer.state(self.step) | {GLOBAL_STEP: np.int64(self.step)}
        if self.replicas.options.use_float16:
            state[_LOSS_SCALE] = np.float32(self._loss_scale)
        if self._states:
            state[_ROW_STATE] = self._states.gathered(self.step)
        return state

    def restore(self, checkpoint: Checkpoint) -> None:
        restore(self.objective.weights, checkpoint)
        self.optimizer.restore(checkpoint)
        self.step = checkpoint.step
        if self.replicas.options.use_float16 and _LOSS_SCALE in checkpoint.shapes:
            self._loss_scale = float(checkpoint.read(_LOSS_SCALE))
        if self._states and _ROW_STATE in checkpoint.shapes:
            if checkpoint.shapes[_ROW_STATE] != self._states.shape:
                raise XLNetError(f"{checkpoint.prefix} was trained with another {flag('mem_len')}.")
            self._states.assign(checkpoint.read(_ROW_STATE))

    def _advance(self) -> None:
        self.step += 1
        if self.replicas.options.use_float16 and self.step % _STEPS_TO_DOUBLE_SCALE == 0:
            self._loss_scale *= 2

    def _prepare_to_repeat(self, failed: StepResult) -> None:
        """A step whose gradient overflowed has changed nothing, so it can be tried again."""
        overflowed = self.replicas.options.use_float16 and np.isfinite(failed.loss)
        if not overflowed or self._loss_scale <= _LOWEST_LOSS_SCALE:
            raise XLNetError(
                f"The loss or its gradient is not finite at step {self.step}. The last "
                f"checkpoint is intact; a lower {flag('learning_rate')} or more "
                f"{flag('warmup_steps')} may help."
            )
        self._loss_scale /= 2

    def _inputs(self, step: int, batch: Batch, votes: Sequence[float]) -> Inputs:
        """Returns all that a step takes from the host, each [parts, local replicas, ...]."""
        plan, count = self.plan, len(self.replicas.local)

        def dealt(values: np.ndarray, *shape: int) -> np.ndarray:
            return values.reshape(count, plan.parts, *shape).swapaxes(0, 1)

        def for_all(value: np.ndarray | np.generic) -> np.ndarray:
            return np.broadcast_to(value, (plan.parts, count, *value.shape))

        return {
            "batch": {name: dealt(v, plan.rows, *v.shape[1:]) for name, v in batch.items()},
            "seed": dealt(_dropout_seeds(self.seed, step, self.share[:: plan.rows]), 2),
            "step": for_all(np.int32(step)),
            "part": dealt(np.tile(np.arange(plan.parts, dtype=np.int32), count)),
            "loss_scale": for_all(np.float32(self._loss_scale)),
            "rate": for_all(np.float32(self.optimizer.rate(step))),
            "votes": for_all(np.array([0, *votes], np.float32)),  # All-reduce refuses an empty one.
        }

    def _run_by_parts(
        self, batch: Batch, votes: Callable[[], Sequence[float]], between_parts: Callable[[], None]
    ) -> np.ndarray:
        """Runs one step, and returns its report."""
        inputs = self._inputs(self.step, batch, votes())

        def shares(part: int) -> list[Inputs]:
            places = [operator.itemgetter((part, i)) for i in range(len(self.replicas.local))]
            return [tf.nest.map_structure(place, inputs) for place in places]

        for part in range(self.plan.parts - 1):
            self._run_part(shares(part))
            between_parts()
        return self.replicas.fetch(self._run_last_part(shares(self.plan.parts - 1))[0])

    def _update(self, inputs: Inputs) -> tf.Tensor:
        """The last part of a step, on one replica. It reports the loss, the norm and the votes."""
        sums = self._sums_of_part(inputs)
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
        return tf.concat([[total / count, norm], votes], 0)

    def _accumulate(self, inputs: Inputs) -> None:
        for name, value in self._sums_of_part(inputs).items():
            self._pending[name].assign_add(value)

    def _sums_of_part(self, inputs: Inputs) -> dict[str, tf.Tensor]:
        batch, place = inputs["batch"], (inputs["step"], inputs["part"])
        if self._states:
            batch = {**batch, STATE: self._states.read(*place)}
        sums, state = self._sums(batch, inputs["seed"], inputs["loss_scale"])
        if self._states:
            self._states.write(*place, *state)
        return sums

    def _local_sums(self, batch: Batch, seed: tf.Tensor, loss_scale: tf.Tensor) -> tuple:
        variables = {name: weight.value for name, weight in self.objective.weights.items()}
        with tf.GradientTape() as tape:
            total, count, *state = self.objective.loss(batch, tf.ensure_shape(seed, (2,)))
            scaled = total * loss_scale
        sums = {
            name: tf.ensure_shape(tf.convert_to_tensor(gradient), variables[name].shape)
            for name, gradient in tape.gradient(scaled, variables).items()
            if gradient is not None
        }
        return sums | {_TOTALS: tf.stack([total, count])}, state


def _dropout_seeds(seed: int, step: int, first_rows: Sequence[int]) -> np.ndarray:
    """Returns [parts, 2]. A part's seed follows from where its rows are in the global batch."""
    entropies = np.array([(seed, step, row) for row in first_rows], np.uint32)
    seeds = np.array([np.random.SeedSequence(entropy).generate_state(2) for entropy in entropies])
    return (seeds >> 1).astype(np.int32)


def _accumulators(weights: Mapping[str, Any]) -> dict[str, tf.Variable]:
    """Returns zeros for each gradient and for the totals, which every replica keeps to itself."""
    shapes = {name: weight.shape for name, weight in weights.items()} | {_TOTALS: (2,)}
    on_read = tf.VariableSynchronization.ON_READ
    return {
        name: tf.Variable(tf.zeros(shape), False, synchronization=on_read)
        for name, shape in shapes.items()
    }
