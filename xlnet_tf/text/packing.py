"""The layout `A <sep> B <sep> <cls>`, for Python lists and for the serving graph alike."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from xlnet_tf.text.symbols import CLS_ID, SEP_ID

Ids = TypeVar("Ids")

CLS_SEGMENT = 2


def layout(texts: Sequence[Ids], special: Callable[[int], Ids]) -> list[tuple[Ids, int]]:
    """Returns a row's runs of ids in order, each with its segment.

    Args:
        texts: The ids of one text or of two.
        special: Makes a run, of the same type as a text's, from one special id.
    """
    runs = []
    for segment, text in enumerate(texts):
        runs += [(text, segment), (special(SEP_ID), segment)]
    return [*runs, (special(CLS_ID), CLS_SEGMENT)]


def room_for_text(max_length: int, num_texts: int) -> int:
    """Returns how many of a row's tokens are left beside each `<sep>` and the `<cls>`."""
    return max_length - num_texts - 1


def kept_lengths(
    lengths: Sequence[Any], max_length: int, minimum: Callable = min, maximum: Callable = max
) -> list[Any]:
    """Returns what is left of each text after dropping from the longer, from B on a tie, to fit.

    For tensors of lengths, pass TensorFlow's `minimum` and `maximum`.
    """
    room = room_for_text(max_length, len(lengths))
    if len(lengths) == 1:
        return [minimum(lengths[0], room)]
    first, second = lengths
    kept_first = minimum(first, maximum(room - second, (room + 1) // 2))
    return [kept_first, minimum(second, room - kept_first)]


def pack(*texts: list[int]) -> dict[str, np.ndarray]:
    """Returns the backbone's inputs, each [T], for the ids of one text or of two."""
    ids: list[int] = []
    segments: list[int] = []
    for run, segment in layout(texts, lambda special_id: [special_id]):
        ids += run
        segments += [segment] * len(run)
    return {
        "token_ids": np.array(ids, np.int32),
        "segment_ids": np.array(segments, np.int32),
        "padding_mask": np.ones(len(ids), bool),
    }
