"""Spreading work over local processes, in order and in bounded memory."""

import collections
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from xlnet_tf.errors import XLNetError, flag

Item = TypeVar("Item")
Result = TypeVar("Result")

# Forking saves each worker the import of TensorFlow. It is safe, as they never call its runtime.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"
_PENDING_PER_WORKER = 2

_function: Callable[[Any], Any]  # Set in each worker, so that it is not sent with every item.


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], processes: int
) -> Iterator[Result]:
    """Like `map`, on several processes. It takes only a few items ahead of its consumer."""
    if processes <= 1:
        yield from map(function, items)
        return
    context = multiprocessing.get_context(_START_METHOD)
    pending: collections.deque[Future] = collections.deque()
    # As bytes, or each spawned worker would finish its imports before the next could start.
    pool = ProcessPoolExecutor(processes, context, _start_worker, (pickle.dumps(function),))
    try:
        for item in items:
            pending.append(pool.submit(_work, item))
            if len(pending) > processes * _PENDING_PER_WORKER:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool:
        raise XLNetError(
            f"A worker was killed, perhaps for memory. Lower {flag('num_workers')}."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(pickled: bytes) -> None:
    global _function
    gc.freeze()  # What a fork inherits, such as open files, is the parent's to finalise.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports Ctrl-C.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    _function = pickle.loads(pickled)


def _work(item: Any) -> Any:
    return _function(item)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
