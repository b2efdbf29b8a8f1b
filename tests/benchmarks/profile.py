"""Where the time of a workload of `xlnet-tf benchmark` goes, on a CPU.

    python -m tests.benchmarks.profile RELEASE_FOLDER WORKLOAD...

Ops run one at a time, so that their times add up. The profiler itself adds to "all else".
"""

import collections
import glob
import os
import sys
import tempfile
import time
from pathlib import Path

from run_scripts.benchmarking import measuring
from run_scripts.benchmarking.workloads import WORKLOADS, Setup

RUNS = 5
PARTS = {
    "MatMul": "matrix products",
    "CpuExecutable::Execute": "fused functions",
    "Gather": "gathers",
}


def seconds_by_part(work, folder):
    import tensorflow as tf
    from tensorflow.tsl.profiler.protobuf import xplane_pb2

    with tf.profiler.experimental.Profile(folder):
        start = time.perf_counter()
        for _ in range(RUNS):
            work()
        total = time.perf_counter() - start
    [trace] = glob.glob(f"{folder}/**/*.xplane.pb", recursive=True)
    seconds = collections.Counter()
    for plane in xplane_pb2.XSpace.FromString(Path(trace).read_bytes()).planes:
        for event in (event for line in plane.lines for event in line.events):
            about = plane.event_metadata[event.metadata_id]
            for mark, part in PARTS.items():
                seconds[part] += (mark in (about.display_name or about.name)) * event.duration_ps
    seconds = {part: value / 1e12 for part, value in seconds.items()}
    return seconds | {"all else": total - sum(seconds.values())}


def main(release, *names):
    os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(release, scratch, "")
        measuring.call("ours", "write_models", setup, False)
        for name in names:
            work = measuring.call("ours", WORKLOADS[name].kind, setup, **WORKLOADS[name].sizes)
            for _ in range(3):
                work()
            parts = seconds_by_part(work, f"{scratch}/{name}")
            print(name, *(f"{part} {s / RUNS * 1e3:.1f} ms" for part, s in parts.items()), sep=", ")


if __name__ == "__main__":
    main(*sys.argv[1:])
