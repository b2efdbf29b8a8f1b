"""Times a workload on each side in turn, so that a drifting machine affects both alike."""

import contextlib
import importlib
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from typing import Any, NamedTuple

from run_scripts.benchmarking.workloads import Setup, Work, Workload
from xlnet_tf.cli import environment
from xlnet_tf.errors import XLNetError

_work: Work
"""What this process repeats, if it is one of the sides."""


class Measurement(NamedTuple):
    seconds: float
    """The median."""
    warm_up_seconds: float
    """How much longer the first run took: tracing and compiling."""
    peak_bytes: int


def measure(workload: Workload, setup: Setup, sides: Sequence[str], runs: int) -> list[Measurement]:
    """Returns a measurement for each of `sides`, the names of modules of this package."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(own_process()) for _ in sides]
        for side, process in zip(sides, processes, strict=True):
            process.submit(_prepare, side, workload, setup).result()
        rounds = [
            [process.submit(_timed, workload.repeats).result() for process in processes]
            for _ in range(1 + runs)
        ]
        peaks = [process.submit(_peak_bytes).result() for process in processes]
    measurements = []
    for (first, *later), peak in zip(zip(*rounds, strict=True), peaks, strict=True):
        median = statistics.median(later)
        measurements.append(Measurement(median / workload.repeats, max(0, first - median), peak))
    return measurements


@contextlib.contextmanager
def own_process() -> Iterator[Executor]:
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield process
    except BrokenExecutor:
        raise XLNetError(
            "A workload's process was killed, probably for lack of memory. "
            "--workloads and --compare=false need less."
        ) from None


def call(side: str, function: str, *arguments: Any, **keywords: Any) -> Any:
    """Calls a function of a side, in a process that has loaded nothing of the other."""
    sys.stdout = sys.stderr  # Standard output is for the table alone.
    if side == "ours":
        os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # Leaves room for the peer.
        environment.load_tensorflow(verbose=False)
    module = importlib.import_module(f"{__package__}.{side}")
    return getattr(module, function)(*arguments, **keywords)


def _prepare(side: str, workload: Workload, setup: Setup) -> None:
    global _work
    _work = call(side, workload.kind, setup, **workload.sizes)


def _timed(repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        _work()
    return time.perf_counter() - start


def _peak_bytes() -> int:
    import resource  # Windows has none.

    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(usage.ru_maxrss for usage in usages) * (1 if sys.platform == "darwin" else 1024)
