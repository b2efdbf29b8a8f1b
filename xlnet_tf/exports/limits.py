"""How large a request to a SavedModel may be, and the ops that refuse an invalid one.

Each limit is above real use, and bounds a request's memory. A refusal names the input and the rule.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import tensorflow as tf

Tensors = dict[str, tf.Tensor]
Nest = TypeVar("Nest")

_MOST_TOKENS = 2048
"""Of ids and of memory, unless the export itself reads more."""

BYTES_A_TOKEN = 64
"""SentencePiece's longest pieces have 16 characters, of up to 4 bytes."""
_LEAST_BYTES_READ = 128 << 10
"""Leaves room for runs of whitespace and of unknown characters, which give few tokens."""


@dataclasses.dataclass(frozen=True)
class Limits:
    """A request beyond any of these is refused."""

    tokens: int
    """In a row of ids."""
    memory: int
    """Positions in a row's memory."""
    bytes_read: int
    """Of a text. Only one that would be truncated anyway may have more."""
    rows: int = 4096
    options: int = 64
    """Of a multiple-choice question."""
    string_bytes: int = 16 << 20
    """A limit on their sum would refuse valid requests that a server has joined."""
    answer_values: int = 1 << 28
    """In all outputs together: 1 GiB of floats."""

    @classmethod
    def of(cls, max_length: int, mem_len: int, tokens_read: int) -> "Limits":
        bytes_read = max(BYTES_A_TOKEN * tokens_read, _LEAST_BYTES_READ)
        return cls(max(max_length, _MOST_TOKENS), max(mem_len, _MOST_TOKENS), bytes_read)

    def rows_that_fit(self, values_a_row: int) -> int:
        """Returns how many rows are always answered, if none gives more than so many values."""
        return max(1, min(self.rows, self.answer_values // values_a_row))


def require(condition: tf.Tensor, *message: str | tf.Tensor) -> tf.Operation:
    """`tf.debugging.Assert` would put a branch into the graph for each check."""
    return tf.raw_ops.Assert(condition=condition, data=list(message))


def require_between(
    values: tf.Tensor, least: int, most: tf.Tensor | int, rule: str
) -> tf.Operation:
    lowest, highest = tf.reduce_min(values), tf.reduce_max(values)
    found = tf.where(lowest < least, lowest, highest)
    return require((lowest >= least) & (highest <= most), f"{rule}, not", found)


def require_enough(ids: tf.RaggedTensor, is_cut: tf.Tensor, room: int, part: str) -> tf.Operation:
    """Refuses a string whose ids would not fill their `room`, because its bytes were cut."""
    rule = f"a string is too long: its {part} bytes must give over {room} tokens, or be all of it"
    return require(tf.reduce_all(~is_cut | (ids.row_lengths() > room)), rule)


def after(checks: Iterable[tf.Operation], tensors: Nest) -> Nest:
    """Returns a tensor or a dict of them, such that nothing reads it before the checks pass."""
    with tf.control_dependencies(list(checks)):
        return tf.nest.map_structure(tf.identity, tensors)


def of_valid_shape(inputs: Tensors, axes: Mapping[str, str], limits: Limits) -> Tensors:
    """Holds `inputs` to the `limits`, and to one size for each letter of their `axes`."""
    inputs = after(_rank_checks(inputs, axes), inputs)
    return after([*_size_checks(inputs, axes, limits), *_byte_checks(inputs, limits)], inputs)


def _rank_checks(inputs: Tensors, axes: Mapping[str, str]) -> Iterator[tf.Operation]:
    """The server passes on a tensor of any shape, whatever the signature says."""
    for name, tensor in inputs.items():
        shape = tf.raw_ops.Shape(input=tensor)  # `tf.shape` would trust the signature.
        rule = f"{_layout(name, axes)} has the wrong number of axes:"
        yield require(tf.raw_ops.Rank(input=tensor) == tensor.shape.rank, rule, shape)


def _size_checks(
    inputs: Tensors, axes: Mapping[str, str], limits: Limits
) -> Iterator[tf.Operation]:
    bounds = {
        "B": (limits.rows, "rows"),
        "T": (limits.tokens, "tokens a row"),
        "O": (limits.options, "options a row"),
        "M": (limits.memory, "positions a row"),
    }
    first_with: dict[str, tuple[str, tf.Tensor]] = {}
    for name, tensor in inputs.items():
        shape, layout = tf.raw_ops.Shape(input=tensor), _layout(name, axes)
        sizes = tf.unstack(shape, tensor.shape.rank)
        for axis, size, fixed in zip(axes[name], sizes, tensor.shape, strict=False):
            if fixed is not None:
                yield require(size == fixed, f"{layout} must have {axis} = {fixed}, not", size)
            elif axis in first_with:
                other, its_size = first_with[axis]
                rule = f"{other} and {layout} must have the same {axis}, not"
                yield require(size == its_size, rule, its_size, size)
            else:
                first_with[axis] = layout, size
                if axis in bounds:
                    most, what = bounds[axis]
                    yield require(size <= most, f"{name} may have at most {most} {what}, not", size)


def _byte_checks(inputs: Tensors, limits: Limits) -> Iterator[tf.Operation]:
    for name, tensor in inputs.items():
        if tensor.dtype == tf.string:
            longest, most = tf.reduce_max(tf.strings.length(tensor)), limits.string_bytes
            rule = f"a string in {name} may have at most {most} bytes, not"
            yield require(longest <= most, rule, longest)


def _layout(name: str, axes: Mapping[str, str]) -> str:
    return f"{name} ({' x '.join(axes[name])})"
