"""What large requests cost an export, and how long one short text takes.

    python -m benchmarks.serving large RELEASE FOLDER
    python -m benchmarks.serving short VERSION [VERSION ...]

`large` keeps its exports of RELEASE in FOLDER. Each is asked in a process of its own, and the peak
is that of the whole process so far. `short` asks the versions in turn. Use an idle machine.
"""

import contextlib
import functools
import importlib
import multiprocessing
import random
import resource
import statistics
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from pydoc_data.topics import topics

import xlnet_tf
from xlnet_tf import onednn

Samples = list[dict[str, str]]
ANSWERS = {"text": ["Ann"], "answer_start": [0]}
EXAMPLES: dict[str, list[dict]] = {
    "squad": [{"id": "1", "context": "Ann left.", "question": "Who left?", "answers": ANSWERS}],
    "classification": [{"text": "Good.", "label": "yes"}, {"text": "Bad.", "label": "no"}],
    "backbone": [],
}
"""One step on these gives the release a head."""
SHORT = "A fine film, though the second half of it is rather slow."
ROUNDS = 100


def prose(num_bytes: int) -> str:
    words = " ".join(topics.values()).split()
    return " ".join(random.Random(0).choices(words, k=num_bytes // 3))[:num_bytes]


def requests_of(kind: str) -> dict[str, Samples]:
    """Returns samples by title. The first two requests differ only in their number of rows."""

    def rows(*texts: str) -> Samples:
        if kind == "squad":
            return [{"context": text, "question": "What is slow?"} for text in texts]
        return [{"text": text} for text in texts]

    return {
        "200 short rows": rows(*[SHORT] * 200),
        "2,000 short rows": rows(*[SHORT] * 2000),
        "2,000 short rows and a long one": rows(*[SHORT] * 2000, prose(2500)),
        "4 texts of 20 KB": rows(*[prose(20_000)] * 4),
        "a text of 10 MB": rows(prose(10_000_000)),
    }


def write_export(release: str, folder: Path, kind: str) -> None:
    if EXAMPLES[kind]:
        options: dict = {"model_dir": folder / "model", "max_seq_length": 512, "train_steps": 1}
        run = xlnet_tf.fine_tune(kind, EXAMPLES[kind], init_checkpoint=release, **options)
        release = run.model_dir
    xlnet_tf.export(release, folder)


@contextlib.contextmanager
def loaded(version: str | Path) -> Iterator[Callable[[Samples], Callable[[], object]]]:
    """Loads an export as the server does. It turns samples into a call that asks for them."""
    from xlnet_tf.exports.client import Request, load_export, text_inputs

    importlib.import_module("tensorflow_text")
    with load_export(version) as ask:
        yield lambda rows: functools.partial(ask, Request("serving_default", text_inputs(rows)))


def peak_mebibytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def measure(version: Path, kind: str) -> None:
    import tensorflow as tf

    with loaded(version) as call_of:
        print(f"{kind:<16}{'loaded, before any request':<44}{peak_mebibytes():6} MiB")
        for title, samples in requests_of(kind).items():
            try:
                took = f"{min(timeit.repeat(call_of(samples), number=1, repeat=3)):.3f} s"
            except tf.errors.InvalidArgumentError:  # It is past one of the export's limits.
                took = "refused"
            print(f"{kind:<16}{title:<34}{took:>9} {peak_mebibytes():6} MiB", flush=True)


def in_a_process(function: Callable, *arguments: object) -> None:
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def large(release: str, folder: str) -> None:
    for kind in EXAMPLES:
        if not (version := Path(folder, kind, "1")).exists():
            in_a_process(write_export, release, version.parent, kind)
        in_a_process(measure, version, kind)


def short(*versions: str) -> None:
    rows, clocks = [{"text": SHORT}], (time.perf_counter, time.process_time)
    with contextlib.ExitStack() as stack:
        exports = {version: stack.enter_context(loaded(version))(rows) for version in versions}
        spent: dict[str, list[list[float]]] = {version: [] for version in versions}
        for _ in range(ROUNDS):
            for version, ask in exports.items():
                starts = [clock() for clock in clocks]
                ask()
                spent[version].append([c() - s for c, s in zip(clocks, starts, strict=True)])
    for version, rounds in spent.items():
        wall, cpu = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{version}: {wall:.1f} ms, and {cpu:.1f} ms of CPU time (medians)")


if __name__ == "__main__":
    onednn.turn_on()
    experiments: dict[str, Callable[..., None]] = {"large": large, "short": short}
    experiments[sys.argv[1]](*sys.argv[2:])
