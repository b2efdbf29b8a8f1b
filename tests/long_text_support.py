"""A model that is quick to trace, and texts whose labels only a reader of long texts can find."""

import dataclasses
import random

from tests import support
from xlnet_tf.data.writing import write_records

FILLER = ["the", "a", "of", "is", "to", "in"]
CLUES = ["class", "value"]
"""Each of these words is one token, in the tests' vocabulary and in the official one."""
SEGMENT = {"max_seq_length": 8, "max_segments": 3}
ROOM = 6


def write_one_layer_release(folder, vocabulary):
    return support.write_release(folder, vocabulary, dataclasses.replace(support.TINY, n_layer=1))


def write_documents(path, count, seed, task):
    """Writes texts of three segments, with a clue in the second, past any truncation.

    The clue is the label. For the task "order" the other clue follows in the third segment, so
    that segments which are read apart and then averaged tell nothing.
    """
    draw, rows = random.Random(seed), []
    for number in range(count):
        words = draw.choices(FILLER, k=3 * ROOM)
        label, other = CLUES[number % 2], CLUES[1 - number % 2]
        words[ROOM + draw.randrange(ROOM - 1)] = label
        if task == "order":
            words[2 * ROOM + draw.randrange(ROOM - 1)] = other
        rows.append({"text": " ".join(words), "label": label})
    write_records(path, rows)
    return path
