"""Times this package on one of this machine's devices.

    xlnet-tf benchmark
    xlnet-tf benchmark --model_dir=xlnet-base-cased --data_dir=glue/SST-2

Leave the machine otherwise idle. The result is two Markdown tables: prediction in every runtime
that is installed, and other work.
"""

import contextlib
import dataclasses
import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from run_scripts import timing
from run_scripts.workloads import (
    BASE,
    RUNTIMES,
    SHAPES,
    WORKLOADS,
    Runtime,
    Setup,
    Workload,
    write_seeded_release,
)
from xlnet_tf.cli.command import Command
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.onednn import has_bfloat16
from xlnet_tf.options import Options, Values, flags_of, option, resolve

RUNTIMES_TABLE = "runtimes"
_TOKENS_A_RUN = 320  # Fewer are too quick to time.
_MOST_STARTS = 3


@dataclasses.dataclass(frozen=True)
class BenchmarkOptions(Options):
    model_dir: str = option("", "The release to time; by default, seeded weights of Base's size.")
    data_dir: str = option("", "GLUE's SST-2 folder, for the workloads on real text.")
    workloads: tuple[str, ...] = option(
        (), f"Which to run, of: {', '.join((RUNTIMES_TABLE, *WORKLOADS))}."
    )
    runs: int = option(5, "Timed runs of each, after one to warm up.", minimum=1, maximum=1000)

    def chosen(self, workloads: Mapping[str, Workload]) -> list[str]:
        """Returns the names of those to run: the given ones, or else all that can run here."""
        known = [RUNTIMES_TABLE, *workloads]
        for name in self.workloads:
            if name not in known:
                raise unknown("workload", name, known)
            if "sst2" in name and not self.data_dir:
                raise XLNetError(f"Missing {flag('data_dir')}, needed for {name}.")
        if self.data_dir and not self.model_dir:
            raise XLNetError(f"Missing {flag('model_dir')}, whose vocabulary is needed for SST-2.")
        for name in ("train.tsv", "dev.tsv") if self.data_dir else ():
            if not Path(self.data_dir, name).is_file():
                raise XLNetError(f"{self.data_dir} is not SST-2's folder: it has no {name}.")
        lacking = [name for name, workload in workloads.items() if not _installed(workload.needs)]
        possible = [n for n in known if n not in lacking and (self.data_dir or "sst2" not in n)]
        return list(self.workloads) or [n for n in possible if n != "bfloat16" or has_bfloat16()]

    @contextlib.contextmanager
    def setup(self) -> Iterator[Setup]:
        with tempfile.TemporaryDirectory() as scratch:
            setup = Setup(self.model_dir or f"{scratch}/release", scratch, self.data_dir)
            if not self.model_dir:
                timing.in_own_process(write_seeded_release, setup.release, BASE)
            print(timing.in_own_process(setup.write), flush=True)
            yield setup


def run(given: Values) -> None:
    options = resolve(BenchmarkOptions, given)
    names = options.chosen(WORKLOADS)
    with options.setup() as setup:
        if RUNTIMES_TABLE in names:
            print_runtimes(RUNTIMES, setup, options.runs)
        if workloads := [WORKLOADS[name] for name in names if name in WORKLOADS]:
            print_head("Work", "Time", "First result", "Peak")
        for workload in workloads:
            [found] = timing.measure([workload.work(setup)], options.runs, workload.laps_a_run)
            start, peak = f"{found.first_seconds:.0f} s", f"{found.peak_bytes / 1e9:.1f} GB"
            print_row(workload.title, duration(found.seconds), start, peak)


def print_runtimes(runtimes: Sequence[Runtime], setup: Setup, runs: int) -> None:
    """Times each of the `runtimes` that this machine has, at each of the `SHAPES`."""
    runtimes = [r for r in runtimes if _installed(r.needs)]
    runtimes = [r for r in runtimes if "bfloat16" not in r.title or has_bfloat16()]
    writing = [_write_model(runtime, setup) for runtime in runtimes]
    shortest = [runtime.work(setup, *SHAPES[0]) for runtime in runtimes]
    starts = [timing.measure(shortest, runs=0) for _ in range(min(runs, _MOST_STARTS))]
    by_shape = []
    for batch, length in SHAPES:
        works = [runtime.work(setup, batch, length) for runtime in runtimes]
        by_shape.append(timing.measure(works, runs, max(1, _TOKENS_A_RUN // (batch * length))))

    shapes = (f"{batch} x {length}" for batch, length in SHAPES)
    print_head("Way", *shapes, "First answer", "Peak", "On disk", "Exporting")
    for index, runtime in enumerate(runtimes):
        path = Path(setup.path(runtime.model))
        size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
        print_row(
            runtime.title,
            *(f"{found[index].seconds * 1e3:,.0f} ms" for found in by_shape),
            f"{statistics.median(found[index].first_seconds for found in starts):.1f} s",
            f"{max(found[index].peak_bytes for found in by_shape) / 1e9:.2f} GB",
            f"{size / 1e6:.0f} MB",
            writing[index],
        )


def _installed(modules: Sequence[str]) -> bool:
    return all(map(importlib.util.find_spec, modules))


def _write_model(runtime: Runtime, setup: Setup) -> str:
    """Writes the runtime's model unless it is there, and returns how long that took."""
    path, start = setup.path(runtime.model), time.perf_counter()
    if not runtime.write or Path(path).exists():
        return ""
    timing.in_own_process(runtime.write, setup, path)
    return f"{time.perf_counter() - start:.0f} s"


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.5 else f"{seconds * 1e3:.0f} ms"


def print_head(*columns: str) -> None:
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


main = Command(
    __doc__,
    run,
    flags_of(BenchmarkOptions),
    absent={"compare": "to time transformers too, run `python -m benchmarks.compare` in a clone"},
)

if __name__ == "__main__":
    sys.exit(main())
