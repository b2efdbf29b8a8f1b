"""Times this package on one of this machine's devices, beside transformers if that is installed.

    xlnet-tf benchmark
    xlnet-tf benchmark --model_dir=xlnet-base-cased --data_dir=glue/SST-2

Leave the machine otherwise idle. The result is two Markdown tables: prediction in every runtime
that is installed, and other work.
"""

import functools
import importlib.util
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from run_scripts.benchmarking import measuring
from run_scripts.benchmarking.ways import SHAPES, WAYS, Way
from run_scripts.benchmarking.workloads import BASE, WORKLOADS, Setup, Workload
from xlnet_tf.cli.command import Command
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.onednn import has_bfloat16
from xlnet_tf.options import Options, Values, flags_of, option, resolve

_RUNTIMES = "runtimes"
_NAMES = (_RUNTIMES, *WORKLOADS)
_COLUMNS = ("Work", "xlnet-tf", "transformers", "Ratio", "Peak GB", "Warm-up", "Share of rate")


@dataclass(frozen=True)
class BenchmarkOptions(Options):
    model_dir: str = option("", "The release to time; by default, seeded weights of Base's size.")
    data_dir: str = option("", "GLUE's SST-2 folder, for the workloads on real text.")
    workloads: tuple[str, ...] = option((), f"Which to run, of: {', '.join(_NAMES)}.")
    runs: int = option(5, "Timed runs of each, after one to warm up.", minimum=1)
    compare: bool = option(True, "Also time transformers, if it and PyTorch are installed.")


def check(options: BenchmarkOptions) -> None:
    for name in options.workloads:
        if name not in _NAMES:
            raise unknown("workload", name, _NAMES)
        if name in WORKLOADS and WORKLOADS[name].needs_data:
            options.require("data_dir", reason=f"for {name}")
    if options.data_dir:
        options.require("model_dir", reason="for its vocabulary, to read --data_dir")
        for name in ("train.tsv", "dev.tsv"):
            if not os.path.isfile(os.path.join(options.data_dir, name)):
                raise XLNetError(f"{options.data_dir} is not SST-2's folder: it has no {name}.")


def run(given: Values) -> None:
    check(options := resolve(BenchmarkOptions, given))
    names = options.workloads or [n for n in _NAMES if n != "bfloat16" or has_bfloat16()]
    chosen = [WORKLOADS[name] for name in names if name in WORKLOADS]
    has_peer = options.compare and all(map(importlib.util.find_spec, ("torch", "transformers")))
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(options.model_dir or f"{scratch}/release", scratch, options.data_dir)
        with measuring.own_process() as process:
            ours = functools.partial(measuring.call, "ours")
            if not options.model_dir:
                process.submit(ours, "write_seeded_release", setup.release, BASE).result()
            config = process.submit(ours, "write_models", setup, has_peer).result()
            rate = process.submit(ours, "product_rate").result()
        print(f"{config.n_layer} layers of width {config.d_model}.", end=" ")
        print(f"Matrix products run at {rate / 1e9:.0f} GFLOP/s in float32.")
        if _RUNTIMES in names:
            _compare_runtimes(setup, has_peer, options.runs)
        if chosen:
            _print_head(_COLUMNS)
        for workload in chosen:
            if options.data_dir or not workload.needs_data:
                sides = ("ours", "peer") if has_peer and workload.has_peer else ("ours",)
                results = measuring.measure(workload, setup, sides, options.runs)
                _print_row(_cells(workload, results, workload.operations(config) / rate))


def _compare_runtimes(setup: Setup, has_peer: bool, runs: int) -> None:
    ways = [way for way in WAYS if way.is_installed and (has_peer or not way.is_peer)]
    ways = [way for way in ways if has_bfloat16() or not way.bfloat16]
    export_seconds = {way: _write_model(way, setup) for way in ways}
    shapes = (f"{batch} x {length}" for batch, length in SHAPES)
    _print_head(["Way", *shapes, "First answer", "Peak", "On disk", "Exporting"])
    for way, result in zip(ways, measuring.measure_ways(ways, setup, runs), strict=True):
        path = Path(way.path(setup))
        size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
        cells = [f"{seconds * 1e3:,.0f} ms" for seconds in result.seconds]
        cells += [f"{result.first_answer_seconds:.1f} s", f"{result.peak_bytes / 1e9:.2f} GB"]
        cells += [
            f"{size / 1e6:.0f} MB",
            "" if way.is_peer or not export_seconds[way] else f"{export_seconds[way]:.0f} s",
        ]
        _print_row([way.title, *cells])


def _write_model(way: Way, setup: Setup) -> float:
    """Writes the way's model if it is not there yet, and returns the seconds that this took."""
    path, start = way.path(setup), time.perf_counter()
    if os.path.exists(path):
        return 0
    with measuring.own_process() as process:
        if way.is_peer:
            process.submit(measuring.call, "peer", "write_onnx", setup, path).result()
        else:
            length = max(length for _, length in SHAPES)
            process.submit(measuring.call, "ours", "write_export", setup, path, length).result()
    return time.perf_counter() - start


def _cells(workload: Workload, results: Sequence[measuring.Measurement], floor: float) -> list[str]:
    ours, *peer = results
    return [
        workload.title,
        _duration(ours.seconds),
        _duration(peer[0].seconds) if peer else "",
        f"{peer[0].seconds / ours.seconds:.2f} x" if peer else "",
        " / ".join(f"{result.peak_bytes / 1e9:.1f}" for result in results),
        f"{ours.warm_up_seconds:.0f} s",
        f"{floor / ours.seconds:.0%}" if floor else "",
    ]


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.5 else f"{seconds * 1e3:.0f} ms"


def _print_head(columns: Sequence[str]) -> None:
    print()
    _print_row(columns)
    _print_row(["---"] * len(columns))


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


# TensorFlow loads only where it is timed: a process's peak starts at that of its parent.
main = Command(__doc__, run, flags_of(BenchmarkOptions))

if __name__ == "__main__":
    sys.exit(main())
