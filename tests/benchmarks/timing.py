"""What the benchmarks share."""

import time


def best_seconds(work, clock=time.perf_counter):
    """Returns the least time that `work()` takes in three runs."""

    def once():
        start = clock()
        work()
        return clock() - start

    return min(once() for _ in range(3))
