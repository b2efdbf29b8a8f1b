"""The devices of a job, behind one small interface whatever the strategy."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.model.base import Fuse, op_by_op
from xlnet_tf.model.fast.cpu_fusion import fused_on_a_cpu
from xlnet_tf.model.fast.fusion import fused
from xlnet_tf.model.fast.query_chunks import MOST_AT_ONCE, in_query_chunks
from xlnet_tf.startup import refuse_after_fork

_STEPS_THAT_REPAY_XLA = 2000
_NO_PADDING = tf.distribute.RunOptions(experimental_enable_dynamic_batch_size=False)
_LOST_WORKER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
_NEVER_SENT = "Primary device is not remote"
"""What TensorFlow says of an argument if a pod's worker was lost while it was being copied."""


class Replicas:
    """The copies of a model, one a device. A worker is a process, and holds one or more.

    Args:
        strategy: Whose replicas these are.
        kind: CPU, GPU or TPU.
        options: Precision, and what to compile.
    """

    def __init__(self, strategy: tf.distribute.Strategy, kind: str, options: DeviceOptions):
        self.strategy = strategy
        self.kind = kind
        self.options = options
        self._host = _first_host(strategy) if options.is_pod else None
        self.count: int = strategy.num_replicas_in_sync
        ids = strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        local = [int(i) for i in strategy.experimental_local_results(ids)]
        self.local = range(local[0], local[-1] + 1)
        """The numbers of this worker's replicas."""
        self.workers = self.count // len(self.local)
        self.is_chief = self.local.start == 0
        """Whether this worker is the one that writes files."""
        self._gather = self.compile(tf.identity, gather=True)

    def __str__(self) -> str:
        devices = f"{self.count} {self.kind} device{'s' * (self.count > 1)}"
        if self.kind == "GPU":
            details = map(
                tf.config.experimental.get_device_details, tf.config.get_visible_devices()
            )
            devices += f" ({', '.join({d['device_name'] for d in details if 'device_name' in d})})"
        workers = f" of {self.workers} workers" if self.workers > 1 else ""
        return f"{devices}{workers}, in {self.options.dtype.replace('_', ' ')}"

    @property
    def static_shapes(self) -> bool:
        """Whether every batch of a job must have the same shape."""
        return self.kind == "TPU"

    def uses_xla(self, steps: int) -> bool:
        """Whether a job's whole steps are compiled. On a CPU, skipping padding gains more."""
        if self.options.use_xla is not None and self.kind != "TPU":
            return self.options.use_xla
        return self.kind == "TPU" or (self.kind == "GPU" and steps >= _STEPS_THAT_REPAY_XLA)

    @property
    def skips_padding(self) -> bool:
        """Whether dense layers run on real tokens only, which makes shapes depend on the data."""
        return self.kind == "CPU" and not (self.options.use_xla or self.options.pad_to_max_length)

    def backbone_options(self) -> dict[str, Any]:
        """Returns the options of a backbone that suits these devices."""
        fuse: Fuse = op_by_op
        if self.options.use_xla is None and self.kind != "TPU":
            fuse = fused_on_a_cpu if self.skips_padding else fused
        return {
            "dtype": self.options.dtype,
            "skip_padding": self.skips_padding,
            "fuse": fuse,
            # XLA would compile their loop for every shape, also for rows too short for it.
            "query_chunks": None if self.uses_xla(steps=0) else in_query_chunks,
        }

    def options_for_rows(self, max_length: int) -> dict[str, Any]:
        """Returns further ones that spare a graph what rows of up to `max_length` never need."""
        return {"query_chunks": None} if max_length <= MOST_AT_ONCE else {}

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Variables made in this scope have a copy on every replica."""
        is_current = tf.distribute.get_strategy() is self.strategy
        with (
            self._at_the_devices(),
            contextlib.nullcontext() if is_current else self.strategy.scope(),
        ):
            yield

    def compile(self, step: Callable, gather: bool = False) -> Callable[[Sequence[Any]], Any]:
        """Returns a function that does `run(step, arguments, gather)` as one graph, on arrays."""

        def run_everywhere(arguments: Sequence[Any]) -> Any:  # A TPU refuses a lambda's name.
            return self.run(step, arguments, gather)

        return self.as_graph(run_everywhere)

    def run(self, step: Callable, arguments: Sequence[Any], gather: bool = False) -> Any:
        """Inside a graph, runs `step` on every replica.

        `arguments` has its argument, a nest of tensors, for each of this worker's replicas. This
        returns a list of their results; or, with `gather`, the results of all workers' replicas
        joined along the first axis.
        """
        # Given a `tf.function` itself, a strategy would compile all replicas as one.
        on_replica = functools.partial(step)
        results = self.strategy.run(on_replica, (self._distribute(arguments),), options=_NO_PADDING)
        if gather:
            return tf.nest.map_structure(self._joined, results)
        return list(self.strategy.experimental_local_results(results))

    def as_graph(self, function: Callable, any_length: bool = False) -> Callable[[Any], Any]:
        """Returns `function`, of one nest of arrays, as a graph that runs beside the devices.

        Off the TPU one trace serves all shapes. That saves time, and it keeps workers in step:
        their collective operations pair up only if all have traced the same graphs. With
        `any_length`, a TPU's trace serves all lengths of the first axis.
        """
        traces, tracing = {}, threading.Lock()

        def spec(array: Any) -> tf.TensorSpec:
            free = int(any_length) if self.static_shapes else len(array.shape)
            return tf.TensorSpec([*[None] * free, *array.shape[free:]], array.dtype)

        def call(argument: Any) -> Any:
            specs = tf.nest.map_structure(spec, argument)
            key = tuple(tf.nest.flatten(specs)), str(tf.nest.map_structure(lambda _: 0, specs))
            with self._at_the_devices():
                with tracing:  # Threads that share a model wait for one trace.
                    if key not in traces:
                        graph = tf.function(function, autograph=False)
                        traces[key] = graph.get_concrete_function(specs)
                return traces[key](tf.nest.map_structure(tf.convert_to_tensor, argument))

        return call

    def fetch(self, tensors: Any) -> Any:
        """Returns a nest of results as arrays. A pod's errors arrive only now."""
        with plain_device_errors():
            return tf.nest.map_structure(lambda tensor: tensor.numpy(), tensors)

    def gather(self, values: Sequence[Any]) -> np.ndarray:
        """Joins an array from each replica of each worker, along the first axis."""
        return np.concatenate(values) if self.workers == 1 else self.fetch(self._gather(values))

    def from_all(self, number: int) -> list[int]:
        """Returns the `number` of each replica's worker, once all of them have called this."""
        return self.gather([np.array([number], np.int32)] * len(self.local)).tolist()

    def _joined(self, per_replica: Any) -> tf.Tensor:
        local = self.strategy.experimental_local_results(per_replica)
        if self.workers == 1:
            return tf.concat(local, 0)
        if local[0].dtype != tf.bool:
            return self.strategy.gather(per_replica, 0)
        as_numbers = self._distribute([tf.cast(value, tf.float32) for value in local])
        return self.strategy.gather(as_numbers, 0) > 0  # Workers cannot exchange booleans.

    @contextlib.contextmanager
    def _at_the_devices(self) -> Iterator[None]:
        """Ops go to a pod only in this block. Elsewhere they, and the paths they name, are ours."""
        refuse_after_fork()
        with (
            plain_device_errors(),
            tf.device(self._host) if self._host else contextlib.nullcontext(),
        ):
            yield

    def _distribute(self, arguments: Sequence[Any]) -> Any:
        def spread(*values: tf.Tensor) -> Any:
            return self.strategy.experimental_distribute_values_from_function(
                lambda context: values[context.replica_id_in_sync_group - self.local.start]
            )

        return tf.nest.map_structure(spread, *arguments) if self.count > 1 else arguments[0]


def _first_host(strategy: tf.distribute.Strategy) -> str:
    device = tf.DeviceSpec.from_string(strategy.extended.worker_devices[0])
    return device.replace(device_type=None, device_index=None).to_string()


@contextlib.contextmanager
def plain_device_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.ResourceExhaustedError:
        raise XLNetError(
            "The device ran out of memory. In training, "
            f"{flag('gradient_accumulation_steps', 4)} or {flag('remat', True)} give the same "
            f"result in less; {flag('use_bfloat16', True)}, a lower {flag('max_seq_length')}, and "
            "a lower batch size for evaluation and prediction help too."
        ) from None
    except (*_LOST_WORKER, tf.errors.InvalidArgumentError) as error:
        if not (isinstance(error, _LOST_WORKER) or _NEVER_SENT in error.message):
            raise
        raise XLNetError(
            "Lost another worker or a device. Start the job again to resume."
        ) from error
