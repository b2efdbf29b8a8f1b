"""How a text that is too long for one row is cut into segments, to be read through memory.

Each segment is the next stretch of the text, then `<sep> <cls>`. Only the stretch enters the
memory, as in pretraining, so distances to the memory are those of the uncut text.
"""

from collections.abc import Iterator

import numpy as np

from xlnet_tf.text.packing import pack, room_for_text


def segment_room(max_seq_length: int) -> int:
    """Returns how many of the text's tokens a segment holds. Only the last may have fewer."""
    return room_for_text(max_seq_length, num_texts=1)


def uncut_length(max_seq_length: int, num_segments: int) -> int:
    """Returns the length of the longest packed row that fits this many segments."""
    return max_seq_length + (num_segments - 1) * segment_room(max_seq_length)


def memory_options(max_seq_length: int, mem_len: int) -> dict[str, int]:
    """Returns the options of a backbone that reads such segments; none if `mem_len` is 0."""
    return {"mem_len": mem_len, "reuse_len": segment_room(max_seq_length)} if mem_len else {}


def cut_segments(ids: list[int], max_seq_length: int) -> Iterator[dict[str, np.ndarray]]:
    """Yields the backbone's inputs for each segment of a text in turn. An empty text has one."""
    room = segment_room(max_seq_length)
    for start in range(0, max(len(ids), 1), room):
        yield pack(ids[start : start + room])
