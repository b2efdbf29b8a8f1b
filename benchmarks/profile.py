"""Where the time of a workload of `xlnet-tf benchmark` goes, on a CPU.

    python -m benchmarks.profile RELEASE_FOLDER WORKLOAD...

Ops run one at a time, so that their times add up. The profiler itself adds to "all else".
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from run_scripts import timing
from run_scripts.workloads import WORKLOADS, Setup

WARM_UPS, RUNS = 3, 5
KINDS = {
    **dict.fromkeys(["MatMul", "Einsum"], "matrix products"),
    "CpuExecutable::Execute": "fusion",
    "Adam": "Adam",
}
"""Kinds of work, by what the names of their events contain."""


class Profiled(BaseException):
    """Stops the work."""


def profile(setup: Setup, name: str) -> dict[str, float]:
    """Returns the seconds of a lap, by kind of work."""
    ends: list[float] = []

    def lap() -> None:
        import tensorflow as tf  # The work has started it, with oneDNN.

        if len(ends) + 1 == WARM_UPS:
            tf.profiler.experimental.start(setup.path(name))
        ends.append(time.perf_counter())
        if len(ends) == WARM_UPS + RUNS:
            tf.profiler.experimental.stop()
            raise Profiled

    with contextlib.suppress(Profiled):
        WORKLOADS[name].work(setup)(lap)
    [trace] = Path(setup.path(name)).rglob("*.xplane.pb")
    seconds = seconds_by_kind(trace)
    seconds["all else"] = ends[-1] - ends[WARM_UPS - 1] - sum(seconds.values())
    return {kind: total / RUNS for kind, total in seconds.items()}


def seconds_by_kind(trace: Path) -> dict[str, float]:
    from tensorflow.tsl.profiler.protobuf import xplane_pb2

    seconds = dict.fromkeys(KINDS.values(), 0.0)
    for plane in xplane_pb2.XSpace.FromString(trace.read_bytes()).planes:
        for event in (event for line in plane.lines for event in line.events):
            about = plane.event_metadata[event.metadata_id]
            for mark, kind in KINDS.items():
                if mark in (about.display_name or about.name):
                    seconds[kind] += event.duration_ps / 1e12
    return seconds


def main(release: str, *names: str) -> None:
    os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(release, scratch)
        timing.in_own_process(setup.write)
        for name in names:
            kinds = timing.in_own_process(profile, setup, name)
            print(name, *(f"{kind} {s * 1e3:.1f} ms" for kind, s in kinds.items()), sep=", ")


if __name__ == "__main__":
    main(*sys.argv[1:])
