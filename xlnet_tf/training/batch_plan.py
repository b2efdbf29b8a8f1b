"""From the batch flags to a global batch, and its split over replicas and accumulated parts."""

from __future__ import annotations

import dataclasses
import logging
import math
from typing import TYPE_CHECKING

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Values
from xlnet_tf.training.options import MAX_BATCH_SIZE, BatchOptions

if TYPE_CHECKING:
    from xlnet_tf.devices.replicas import Replicas

_log = logging.getLogger(__name__)

_SIZING = ("train_batch_size", "global_batch_size", "num_core_per_host")
_BYTES_FOR_ACTIVATIONS = 6 << 30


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
    stored: Values,
    replicas: Replicas,
    per_device: bool,
    most_rows: int | None = None,
) -> BatchPlan:
    """Gives the flags the meaning that they had in the 2019 code, on the devices that are here.

    Args:
        options: The job's.
        stored: The options of the run that is being resumed, if any.
        replicas: The devices.
        per_device: Whether `train_batch_size` counts for each device, off the TPU.
        most_rows: How many fit a device at once, if that is known.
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
        size = _resumed_size(size, options, stored)
    if size > MAX_BATCH_SIZE:
        raise XLNetError(
            f"These options give a global batch of {size:,}, and the limit is {MAX_BATCH_SIZE:,}."
        )
    if size % replicas.count:
        raise XLNetError(
            f"A global batch of {size} cannot be shared equally among {replicas.count} devices. "
            f"Give another, or {flag('global_batch_size', size)} with a lower "
            f"{flag('num_core_per_host')}."
        )
    if asked > replicas.count:
        _log.info(
            "%d of the %d devices are made up by accumulation.", asked - replicas.count, asked
        )
    share = size // replicas.count
    wanted = math.ceil(asked / replicas.count) * options.gradient_accumulation_steps
    if options.global_batch_size and "train_batch_size" in options.given:
        wanted = max(wanted, math.ceil(share / options.train_batch_size))
    did_fit = stored.get("rows_at_once", most_rows)
    if isinstance(did_fit, int) and "gradient_accumulation_steps" not in options.given:
        wanted = max(wanted, math.ceil(share / did_fit))
    parts = next((n for n in range(wanted, share) if share % n == 0), share)
    return BatchPlan(share // parts, replicas.count, parts)


def rows_that_fit(config: ModelConfig, length: int, sequences: int = 1) -> int:
    """Returns how many rows, each of some `sequences`, a device of 16 GB can train on at once."""
    a_token = 20 * config.d_model + 2 * config.d_inner + 6 * config.n_head * length
    kept_for_gradient = 4 * config.n_layer * sequences * length * a_token  # Bytes of float32.
    return max(_BYTES_FOR_ACTIVATIONS // kept_for_gradient, 1)


def stored_sizes(plan: BatchPlan, options: BatchOptions, stored: Values) -> dict[str, object]:
    """Returns what a run keeps of its batch: the sizes, with the options that led to them."""
    known = {**stored, **_given_sizes(options)}
    sizes = {"global_batch_size": plan.size, "rows_at_once": plan.rows}
    return {name: known.get(name) for name in _SIZING} | sizes


def _given_sizes(options: BatchOptions) -> Values:
    return {name: getattr(options, name) for name in options.given.intersection(_SIZING)}


def _resumed_size(size: int, options: BatchOptions, stored: Values) -> int:
    """The same command line resumes with the same batch, however many devices there now are."""
    run_size = int(str(stored["global_batch_size"]))
    if size != run_size and any(v != stored.get(n) for n, v in _given_sizes(options).items()):
        raise XLNetError(
            f"These options give a global batch of {size}, and the run in {flag('model_dir')} has "
            f"{run_size}. Give {flag('global_batch_size', run_size)} to resume it, or "
            f"{flag('overwrite', True)} to replace it."
        )
    return run_size
