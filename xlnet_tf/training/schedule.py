"""When a run does what it does every so many steps. An interval need not be whole."""

import dataclasses
import math
from fractions import Fraction

from xlnet_tf.training.options import LoopOptions

Interval = Fraction | int | None


@dataclasses.dataclass(frozen=True)
class Schedule:
    options: LoopOptions
    last_step: int
    steps_per_epoch: Fraction | int
    stopped_at: int | None = None
    """The step at which the caller's `EarlyStopping` has ended this run before."""

    @property
    def epoch(self) -> Fraction | int:
        """The steps of a pass over the data. A batch may be larger than the data."""
        return max(self.steps_per_epoch, 1)

    @property
    def evaluation(self) -> Interval:
        """The steps between evaluations, if there are any."""
        return self.options.eval_steps or (self.epoch if self.options.eval_each_epoch else None)

    def is_due(self, step: int, interval: Interval) -> bool:
        """Whether something done every `interval` steps, and at the end, is due after `step`."""
        if not interval:
            return False
        return step == self.last_step or step // interval > (step - 1) // interval

    def steps_until(self, step: int, *intervals: Interval) -> int:
        """Returns how many steps can follow `step` before one of the `intervals` is due."""
        ends = (math.ceil((step // every + 1) * every) for every in intervals if every)
        return min([self.last_step, *ends]) - step

    def is_finished(self, step: int, best_step: int | None) -> bool:
        """Whether a run at `step` has no more to train. `best_step` is that of its best model."""
        if step == self.stopped_at:
            return True
        patience, every = self.options.early_stopping_patience, self.evaluation
        if patience and every and best_step is not None:
            return step >= self.last_step or step // every - best_step // every >= patience
        return step >= self.last_step
