"""Times pieces of work, each in its own process. They take turns, as a machine's speed drifts."""

import contextlib
import functools
import logging
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import NamedTuple, TypeVar, cast

from xlnet_tf.errors import XLNetError

Result = TypeVar("Result")
Lap = Callable[[], None]
Work = Callable[[Lap], object]
"""Does the same thing again and again, and after each time calls the `Lap`, which may wait."""

_PAUSE_SECONDS = 0.2
"""For the threads of the process before, which spin for a while when they have run out of work."""
_SECONDS_TO_END = 10


class Measurement(NamedTuple):
    first_seconds: float
    """From the start of the process to the end of its first lap."""
    laps: list[float]
    """The seconds of a lap, in each timed run."""
    peak_bytes: int

    @property
    def seconds(self) -> float:
        return statistics.median(self.laps)


def measure(works: Sequence[Work], runs: int, laps_a_run: int = 1) -> list[Measurement]:
    """Starts each of `works`, and then times `runs` turns of each."""
    with contextlib.ExitStack() as stack:
        pipes, found = [], []
        for work in works:
            start = time.perf_counter()
            pipes.append(stack.enter_context(_started(work)))
            peak = cast(int, _received(pipes[-1]))
            found.append(Measurement(time.perf_counter() - start, [], peak))
        for _ in range(runs):
            for index, pipe in enumerate(pipes):
                time.sleep(_PAUSE_SECONDS)
                start = time.perf_counter()
                pipe.send(laps_a_run)
                found[index] = found[index]._replace(peak_bytes=cast(int, _received(pipe)))
                found[index].laps.append((time.perf_counter() - start) / laps_a_run)
        return found


def repeat(call: Callable[[], object], lap: Lap) -> None:
    while True:
        call()
        lap()


@contextlib.contextmanager
def lap_at_each_logged_step(lap: Lap) -> Iterator[None]:
    """Makes `Work` of a training job, whose option `iterations` is then the steps in a lap."""

    class Steps(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage().startswith("step "):
                lap()

    logger, handler = logging.getLogger("xlnet_tf"), Steps()
    with contextlib.ExitStack() as restore:
        restore.callback(logger.setLevel, logger.level)
        restore.callback(logger.removeHandler, handler)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        yield


def in_own_process(function: Callable[..., Result], *arguments: object) -> Result:
    """Keeps TensorFlow out of this process, as a child's peak memory starts at its parent's."""
    with _started(functools.partial(_without_laps, function, arguments)) as pipe:
        return cast(Result, _received(pipe))


def run_module(*arguments: str) -> None:
    """Runs `python -m` with `arguments`, and keeps its output to itself."""
    result = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        raise XLNetError(f"{' '.join(arguments[:2])} failed: {reason}")


@contextlib.contextmanager
def _started(work: Work) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_run_child, args=(work, theirs))
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        ours.close()  # Which ends a child that waits for its turn.
        process.join(_SECONDS_TO_END)
        process.kill()
        process.join()


def _received(pipe: Connection) -> object:
    try:
        message = pipe.recv()
    except (EOFError, ConnectionError):
        raise XLNetError("A timed process was killed, probably for lack of memory.") from None
    if isinstance(message, Exception):
        raise message
    return message


def _run_child(work: Work, pipe: Connection) -> None:
    os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # Leaves room for the other processes.
    for stream in (1, 2):  # The terminal is for the tables alone.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    laps_left = 1

    def lap() -> None:
        nonlocal laps_left
        laps_left -= 1
        if not laps_left:
            pipe.send(_peak_bytes())
            try:
                laps_left = pipe.recv()
            except EOFError:
                sys.exit()

    try:
        pipe.send(work(lap))
    except (XLNetError, OSError, ModuleNotFoundError) as error:
        pipe.send(error)
    except Exception:
        pipe.send(RuntimeError(traceback.format_exc()))


def _without_laps(function: Callable[..., Result], arguments: Sequence[object], lap: Lap) -> Result:
    return function(*arguments)


def _peak_bytes() -> int:
    import resource  # Windows has none.

    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(usage.ru_maxrss for usage in usages) * (1 if sys.platform == "darwin" else 1024)
