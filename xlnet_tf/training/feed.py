"""The batches of the next call: how many they are, and making them while the devices work."""

from __future__ import annotations

import collections
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from xlnet_tf.data.rows import Batch

if TYPE_CHECKING:
    from xlnet_tf.training.trainer import Trainer

_SECONDS_A_CALL = 3.0
"""A request to stop waits for the call, and a machine that is taken away gives about 30 seconds."""


class Feed:
    """Gives a trainer's batches in order, from its current step to its last."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer, self._maker = trainer, ThreadPoolExecutor(1)
        self._steps = iter(range(trainer.step, trainer.optimizer.options.train_steps))
        self._ahead: collections.deque[Future[Batch]] = collections.deque()
        self._size = 1

    def take(self, at_most: int) -> list[Batch]:
        """Returns the batches of one call, and starts on those of the next."""
        trainer, count = self._trainer, min(at_most, self._size)
        while len(self._ahead) < 2 * count and (step := next(self._steps, None)) is not None:
            self._ahead.append(self._maker.submit(trainer.objective.batches, step, trainer.share))
        return [self._ahead.popleft().result() for _ in range(count)]

    def pace(self, steps: int, seconds: float) -> None:
        """Sizes the next call by what the last one took. All workers must call it together."""
        if self._trainer.runs_blocks:
            fitting = _SECONDS_A_CALL * steps / max(seconds, 1e-3)
            wanted = int(min(2 * self._size, fitting))
            self._size = max(1, min(self._trainer.replicas.from_all(wanted)))

    def close(self) -> None:
        self._maker.shutdown(cancel_futures=True)
