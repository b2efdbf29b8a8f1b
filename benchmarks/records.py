"""Speed and memory of writing and reading pretraining records, at the released settings.

    python -m benchmarks.records CORPUS_FOLDER SPIECE_MODEL [COPIES ...]

Each size, by default 1 and 10 copies of the corpus in one file, runs in a process of its own.
Times are the best of three, and leave imports out. Run it on an idle machine.
"""

import json
import resource
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path


def measure(corpus: str, vocabulary: str, copies: int, scratch: Path) -> dict[str, float]:
    import sentencepiece

    from tfrecord_tools import create_pretraining_data
    from xlnet_tf.pretraining.records.reader import TrainingSource
    from xlnet_tf.pretraining.records.record_set import find_records

    text = scratch / "corpus.txt"
    with text.open("wb") as joined:
        for path in sorted(Path(corpus).iterdir()) * copies:
            joined.write(path.read_bytes())
    processor = sentencepiece.SentencePieceProcessor(vocabulary)

    def encode() -> None:
        with text.open(encoding="utf-8") as lines:
            for line in lines:
                processor.encode(line)

    def write() -> None:
        flags = [f"--input_glob={text}", f"--sp_path={vocabulary}", f"--save_dir={scratch}"]
        assert create_pretraining_data.main([*flags, "--uncased=False"]) == 0

    def read() -> None:
        source = TrainingSource(find_records([str(scratch)]), 32, len(processor), 256, seed=0)
        for step in range(source.steps_per_epoch):
            source(step, range(32))

    works = encode, write, read
    plain, writing, reading = (min(timeit.repeat(work, number=1, repeat=3)) for work in works)
    peaks = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    own, worker = (usage.ru_maxrss // 1024 for usage in peaks)
    return {
        "copies": copies,
        "plain encoding, s": round(plain, 2),
        "writing, s": round(writing, 2),
        "ratio": round(writing / plain, 2),
        "peak MiB": own,
        "a worker's peak MiB": worker,
        "records read a second": round(find_records([str(scratch)]).num_records / reading),
    }


if __name__ == "__main__":
    corpus, vocabulary, *sizes = sys.argv[1:]
    if len(sizes) == 1:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps(measure(corpus, vocabulary, int(sizes[0]), Path(scratch))))
    else:
        for size in sizes or ("1", "10"):
            command = [sys.executable, "-m", __spec__.name, corpus, vocabulary, size]
            subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
