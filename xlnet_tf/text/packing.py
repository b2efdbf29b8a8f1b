"""The layout `A <sep> B <sep> <cls>`, for Python lists and for the serving graph alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from xlnet_tf.text.symbols import CLS_ID, SEP_ID

if TYPE_CHECKING:
    import tensorflow as tf

Ids = TypeVar("Ids")
Length = TypeVar("Length", int, "tf.Tensor")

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
    lengths: Sequence[Length], max_length: int, minimum: Callable = min, maximum: Callable = max
) -> list[Length]:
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


def fitted_row(texts: Sequence[list[int]], max_length: int) -> tuple[dict[str, np.ndarray], bool]:
    """Returns the row of one text's ids or of two, and whether they were cut to fit."""
    lengths = [len(ids) for ids in texts]
    kept = kept_lengths(lengths, max_length)
    return pack(*(ids[:length] for ids, length in zip(texts, kept, strict=True))), kept != lengths


def padded_batch(rows: Sequence[Mapping[str, np.ndarray]], length: int) -> dict[str, np.ndarray]:
    """Stacks packed rows to [B, length], with zeros at their ends."""
    batch = {name: np.zeros((len(rows), length), like.dtype) for name, like in pack().items()}
    for index, row in enumerate(rows):
        for name, values in row.items():
            batch[name][index, : len(values)] = values
    return batch
