"""From the batch flags to a global batch, and its split over replicas and accumulated parts."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from typing import Any

from xlnet_tf.config.training import MAX_BATCH_SIZE, BatchOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class BatchPlan:
    """A step takes `replicas` x `parts` x `rows` rows, which lie in the batch in that order."""

    rows: int
    replicas: int = 1
    parts: int = 1

    @property
    def size(self) -> int:
        return self.replicas * self.parts * self.rows

    def __str__(self) -> str:
        return (
            f"global batch {self.size} = {self.replicas} device(s) x {self.parts} accumulated "
            f"part(s) x {self.rows} row(s)"
        )


def plan_batches(
    options: BatchOptions,
    typed: Mapping[str, Any],
    stored: Mapping[str, Any],
    replicas: Replicas,
    per_device: bool,
) -> BatchPlan:
    """Gives the flags the meaning that they had in the 2019 code, on the devices that are here.

    Args:
        options: The batch flags, with their defaults.
        typed: The flags that the user gave.
        stored: The options of the run that is being resumed, if any.
        replicas: The devices.
        per_device: Whether `train_batch_size` counts for each device, off the TPU.
    """
    devices = replicas.options
    asked = replicas.count
    if not replicas.static_shapes:
        per_host = devices.num_core_per_host or len(replicas.local)
        asked = per_host * replicas.workers
    size = options.global_batch_size or options.train_batch_size * (
        asked if per_device and not replicas.static_shapes else 1
    )
    if stored:
        size = _resumed_size(size, typed, stored)
    if size > MAX_BATCH_SIZE:
        raise XLNetError(
            f"These flags give a global batch of {size:,}, and the limit is {MAX_BATCH_SIZE:,}."
        )
    if size % replicas.count:
        raise XLNetError(
            f"A global batch of {size} cannot be shared equally among {replicas.count} devices. "
            f"Give another, or --global_batch_size={size} with a lower --num_core_per_host."
        )
    if asked > replicas.count:
        _log.info(
            "%d of the %d devices are made up by accumulation.", asked - replicas.count, asked
        )
    share = size // replicas.count
    wanted = math.ceil(asked / replicas.count) * options.gradient_accumulation_steps
    if options.global_batch_size and "train_batch_size" in typed:
        wanted = max(wanted, math.ceil(share / options.train_batch_size))
    if "rows_at_once" in stored and "gradient_accumulation_steps" not in typed:
        wanted = max(wanted, math.ceil(share / stored["rows_at_once"]))  # That many did fit.
    parts = next((n for n in range(wanted, share) if share % n == 0), share)
    return BatchPlan(share // parts, replicas.count, parts)


def _resumed_size(size: int, typed: Mapping[str, Any], stored: Mapping[str, Any]) -> int:
    """The same command line resumes with the same batch, however many devices there now are."""
    run_size = stored["global_batch_size"]
    sizing = ("train_batch_size", "global_batch_size", "num_core_per_host")
    if size != run_size and any(
        typed[name] != stored.get(name) for name in sizing if name in typed
    ):
        raise XLNetError(
            f"These flags give a global batch of {size}, and the run in --model_dir has "
            f"{run_size}. Give --global_batch_size={run_size} to resume it."
        )
    return run_size
