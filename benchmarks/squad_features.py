"""Speed of turning SQuAD questions into rows, and how it grows with a passage's length.

    python -m benchmarks.squad_features SQUAD_JSON SPIECE_MODEL

Times are CPU seconds, the best of three, and leave imports out.
"""

import functools
import itertools
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable, Sequence

from xlnet_tf.jobs.features import training_rows
from xlnet_tf.tasks.squad.options import SquadOptions
from xlnet_tf.tasks.squad.reading import Answer, Question, read_questions
from xlnet_tf.tasks.squad.task import SquadTask
from xlnet_tf.text.tokenizer import XLNetTokenizer


def cpu_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def main(path: str, vocabulary: str) -> None:
    tokenizer = XLNetTokenizer.from_file(vocabulary)
    questions = read_questions(path)

    def features(chosen: Sequence[Question]) -> None:
        with tempfile.TemporaryDirectory() as cache:
            training_rows(SquadTask(SquadOptions(max_seq_length=512), tokenizer), chosen, cache)

    def encode() -> None:
        for question in questions:
            tokenizer.processor.encode(question.question)
            tokenizer.processor.encode(question.context)

    plain, ours = cpu_seconds(encode), cpu_seconds(lambda: features(read_questions(path)))
    print(f"plain encoding {plain:.2f} s; file to cache {ours:.2f} s; ratio {ours / plain:.1f}")

    words = " ".join(dict.fromkeys(question.context for question in questions)).split()
    for count in (10_000, 100_000, 1_000_000):
        passage = " ".join(itertools.islice(itertools.cycle(words), count))
        long = [Question(passage, "Where?", (Answer(passage[:30], 0),))]
        seconds = cpu_seconds(functools.partial(features, long))
        tracemalloc.start()
        features(long)
        peak = tracemalloc.get_traced_memory()[1] >> 20
        tracemalloc.stop()
        print(f"{count} words: {seconds:.2f} s, {peak} MiB of Python objects and arrays")


if __name__ == "__main__":
    main(*sys.argv[1:])
