"""What large requests cost an export, and how long one short text takes.

    python -m tests.benchmarks.serving large RELEASE FOLDER
    python -m tests.benchmarks.serving short VERSION [VERSION ...]

`large` keeps its exports of RELEASE in FOLDER. Each is asked in a process of its own, and the peak
is that of the whole process so far. `short` asks the versions in turn. Use an idle machine.
"""

import contextlib
import importlib
import multiprocessing
import random
import resource
import statistics
import sys
import time
from pathlib import Path
from pydoc_data.topics import topics

from tests.benchmarks.timing import best_seconds
from xlnet_tf import onednn

SETTINGS = {
    "squad": {"max_seq_length": 512},
    "classification": {"max_seq_length": 512, "labels": ["no", "yes"], "pair": False},
    "backbone": None,
}
SHORT = "A fine film, though the second half of it is rather slow."
ROUNDS = 100


def prose(num_bytes):
    words = " ".join(topics.values()).split()
    return " ".join(random.Random(0).choices(words, k=num_bytes // 3))[:num_bytes]


def requests_of(kind):
    """Returns samples by title. The first two requests differ only in their number of rows."""

    def rows(*texts):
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


def write_export(release, folder, kind):
    import xlnet_tf
    from tests.serving.models import Model, write_model
    from xlnet_tf.checkpoints.source import ModelSource

    if SETTINGS[kind]:
        source, model = ModelSource.open(release), Model(kind, SETTINGS[kind], "")
        (folder / "model").mkdir(parents=True, exist_ok=True)
        release = write_model(folder / "model", Path(source.vocabulary_path), model, source.config)
    xlnet_tf.export(release, folder)


def loaded(version):
    from xlnet_tf.exports.client import load_export

    importlib.import_module("tensorflow_text")
    return load_export(version)


def request_of(samples):
    from xlnet_tf.exports.client import Request, text_inputs

    return Request("serving_default", text_inputs(samples))


def peak_mebibytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def measure(version, kind):
    with loaded(version) as ask:
        print(f"{kind:<16}{'loaded, before any request':<44}{peak_mebibytes():6} MiB")
        for title, samples in requests_of(kind).items():
            request = request_of(samples)
            seconds = best_seconds(lambda request=request: ask(request))
            print(f"{kind:<16}{title:<34}{seconds:7.3f} s {peak_mebibytes():6} MiB", flush=True)


def in_a_process(function, *arguments):
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    assert process.exitcode == 0


def large(release, folder):
    for kind in SETTINGS:
        if not (version := Path(folder, kind, "1")).exists():
            in_a_process(write_export, release, version.parent, kind)
        in_a_process(measure, version, kind)


def short(*versions):
    request, clocks = request_of([{"text": SHORT}]), (time.perf_counter, time.process_time)
    with contextlib.ExitStack() as stack:
        exports = {version: stack.enter_context(loaded(version)) for version in versions}
        spent = {version: [] for version in versions}
        for _ in range(ROUNDS):
            for version, ask in exports.items():
                starts = [clock() for clock in clocks]
                ask(request)
                spent[version].append([c() - s for c, s in zip(clocks, starts, strict=True)])
    for version, rounds in spent.items():
        wall, cpu = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
        print(f"{version}: {wall:.1f} ms, and {cpu:.1f} ms of CPU time (medians)")


if __name__ == "__main__":
    onednn.turn_on()
    {"large": large, "short": short}[sys.argv[1]](*sys.argv[2:])
