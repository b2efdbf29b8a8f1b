"""Time and peak memory of classifying one document, at several lengths.

    python -m benchmarks.long_documents MODEL_DIR TEXT_FILE [TOKENS ...]

MODEL_DIR is a classifier that was trained with --mem_len. Each length, by default 10,000 and
100,000 tokens, runs in a process of its own, after a short text has been predicted once. Times are
the best of three. Run it on an idle machine.
"""

import itertools
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import xlnet_tf


def measure(model_dir: str, text_file: str, tokens: int) -> dict[str, float]:
    model = xlnet_tf.load(model_dir)
    encode, lines, total = xlnet_tf.XLNetTokenizer.from_checkpoint(model_dir).encode, [], 0
    for line in itertools.cycle(Path(text_file).read_text(encoding="utf-8-sig").splitlines()):
        lines.append(line)
        if (total := total + len(encode(line))) >= tokens:
            break
    model.predict([" ".join(lines[:100])])
    before, text, times = peak_megabytes(), " ".join(lines), []
    for _ in range(3):
        wall, cpu = time.perf_counter(), time.process_time()
        model.predict([text])
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    seconds, cpu_seconds = (round(min(column), 2) for column in zip(*times, strict=True))
    memory = {"peak_mb": peak_megabytes(), "peak_mb_before": before}
    return {"tokens": total, "seconds": seconds, "cpu_seconds": cpu_seconds, **memory}


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


if __name__ == "__main__":
    model_dir, text_file, *lengths = sys.argv[1:]
    if len(lengths) == 1:
        print(json.dumps(measure(model_dir, text_file, int(lengths[0]))))
    else:
        for length in lengths or ("10000", "100000"):
            command = [sys.executable, "-m", __spec__.name, model_dir, text_file, length]
            subprocess.run(command, check=True)
