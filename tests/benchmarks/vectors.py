"""Time and peak memory of token vectors for one long text, and for one ten times as long.

    python -m tests.benchmarks.vectors RELEASE_FOLDER TEXT_FILE CHARACTERS

Each length runs in a process of its own. An empty text shows what starting costs.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from tests import support


def measure(release, text, folder):
    (folder / "text.txt").write_text(f"A{text}\n", encoding="utf-8")
    paths = {"input_file": folder / "text.txt", "output_file": folder / "vectors.npy"}
    flags = support.arguments(model_dir=release, level="token", mem_len=384, **paths)
    command = [sys.executable, "-m", "run_scripts.extract_features", *flags]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    assert status == 0
    print(
        f"{len(text)} characters: {time.perf_counter() - start:.1f} s "
        f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), peak {usage.ru_maxrss >> 10} MiB",
        flush=True,
    )


def main(release, path, characters):
    text = " ".join(Path(path).read_text(encoding="utf-8").split())
    with tempfile.TemporaryDirectory() as folder:
        for times in (0, 1, 10):
            measure(release, text[: times * int(characters)], Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
