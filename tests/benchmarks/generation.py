"""Greedy decoding of 64 tokens after 160: with the cache and without it.

    python -m tests.benchmarks.generation RELEASE_FOLDER [cached uncached]

Each way runs once on a short text, to leave tracing out. Run it on an idle machine.
"""

import sys
import time

import numpy as np

from xlnet_tf import XLNetGenerator  # First, so that it turns oneDNN on.

# isort: split
from tests.generation_support import Uncached

PROMPT_LENGTH, NEW_TOKENS = 160, 64


def cached(path):
    model = XLNetGenerator.from_checkpoint(path)
    return lambda ids, n: model.generate([ids], sampler="greedy", max_new_tokens=n)[0]["ids"]


def uncached(path):
    return Uncached(XLNetGenerator.from_checkpoint(path).model).greedy


WAYS = {way.__name__: way for way in (cached, uncached)}


def main(path, *names):
    prompt = np.random.default_rng(0).integers(10, 400, PROMPT_LENGTH).tolist()
    first = None
    for name in names or WAYS:
        generate = WAYS[name](path)
        generate(prompt[:8], 2)
        start = np.array([time.perf_counter(), time.process_time()])
        ids = generate(prompt, NEW_TOKENS)
        wall, cpu = np.array([time.perf_counter(), time.process_time()]) - start
        first = first or (ids, wall)
        same = sum(a == b for a, b in zip(ids, first[0], strict=False))
        print(
            f"{name}: {wall:.2f} s ({cpu:.2f} s of CPU), {wall / first[1]:.1f} times the first; "
            f"{len(ids)} tokens, {len(set(ids))} distinct, {same} as the first's"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
