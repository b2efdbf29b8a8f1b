"""Times a workload on each side in turn, so that a drifting machine affects both alike."""

import contextlib
import dataclasses
import functools
import importlib
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from typing import Any, NamedTuple

from run_scripts.benchmarking.ways import SHAPES, WAYS, Way
from run_scripts.benchmarking.workloads import Setup, Work, Workload, run_process
from xlnet_tf.devices.environment import start_tensorflow
from xlnet_tf.errors import XLNetError
from xlnet_tf.startup import as_command

_MOST_STARTS = 3
_TOKENS_A_RUN = 320
_PAUSE_SECONDS = 0.2
"""For the threads of the side before, which spin for a while when they have run out of work."""

_work: Work
"""What this process repeats, if it is one of the sides."""


class Measurement(NamedTuple):
    seconds: float
    """The median."""
    warm_up_seconds: float
    """How much longer the first run took: tracing and compiling."""
    peak_bytes: int


class WayMeasurement(NamedTuple):
    seconds: list[float]
    """The median for each of the `SHAPES`."""
    first_answer_seconds: float
    peak_bytes: int


def measure(workload: Workload, setup: Setup, sides: Sequence[str], runs: int) -> list[Measurement]:
    """Returns a measurement for each of `sides`, the names of modules of this package."""
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(own_process()) for _ in sides]
        for side, process in zip(sides, processes, strict=True):
            process.submit(_prepare, side, workload, setup).result()
        return _in_turns(processes, runs, workload.repeats)


def measure_ways(ways: Sequence[Way], setup: Setup, runs: int) -> list[WayMeasurement]:
    """Each way loads its model once, and then answers each shape."""
    starts = [[_first_answer(way, setup) for way in ways] for _ in range(min(runs, _MOST_STARTS))]
    with contextlib.ExitStack() as stack:
        processes, by_shape = [stack.enter_context(own_process()) for _ in ways], []
        for batch, length in SHAPES:
            for way, process in zip(ways, processes, strict=True):
                process.submit(_prepare_way, way, setup, batch, length).result()
            by_shape.append(_in_turns(processes, runs, max(1, _TOKENS_A_RUN // (batch * length))))
    return [
        WayMeasurement([m.seconds for m in own], statistics.median(start), own[-1].peak_bytes)
        for own, start in zip(zip(*by_shape, strict=True), zip(*starts, strict=True), strict=True)
    ]


def _in_turns(processes: Sequence[Executor], runs: int, repeats: int) -> list[Measurement]:
    rounds = [[p.submit(_timed, repeats).result() for p in processes] for _ in range(1 + runs)]
    measurements = []
    for (first, *later), process in zip(zip(*rounds, strict=True), processes, strict=True):
        median, peak = statistics.median(later), process.submit(_peak_bytes).result()
        measurements.append(Measurement(median / repeats, max(0, first - median), peak))
    return measurements


def _first_answer(way: Way, setup: Setup) -> float:
    """Returns the seconds from the start of a process to its answer for the first shape."""
    start = time.time()
    answered = run_process(Way.__module__, str(WAYS.index(way)), *dataclasses.astuple(setup))
    return float(answered.stdout.split()[-1]) - start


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
        with as_command(verbose=False):
            start_tensorflow()
    module = importlib.import_module(f"{__package__}.{side}")
    return getattr(module, function)(*arguments, **keywords)


def _prepare(side: str, workload: Workload, setup: Setup) -> None:
    global _work
    _work = call(side, workload.kind, setup, **workload.sizes)


def _prepare_way(way: Way, setup: Setup, batch: int, length: int) -> None:
    global _work
    sys.stdout = sys.stderr
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
    _work = _opened(way, setup)(batch, length)


_opened = functools.cache(Way.open)


def _timed(repeats: int) -> float:
    time.sleep(_PAUSE_SECONDS)
    start = time.perf_counter()
    for _ in range(repeats):
        _work()
    return time.perf_counter() - start


def _peak_bytes() -> int:
    import resource  # Windows has none.

    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(usage.ru_maxrss for usage in usages) * (1 if sys.platform == "darwin" else 1024)
