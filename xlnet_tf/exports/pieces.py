"""A loop in the graph that answers a request a few rows at a time, so that memory is bounded."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from xlnet_tf.exports.refusals import Tensors, after, require

_Pieces = dict[str, tf.TensorArray]


def in_pieces(
    function: Callable[[Tensors], Tensors],
    inputs: Tensors,
    shares: tf.Tensor,
    most_values: int,
    fills: Mapping[str, Any],
) -> Tensors:
    """Returns `function(inputs)`, for a function that answers each row by itself.

    Args:
        function: Its outputs have a row for each row of its inputs, which are never empty.
        inputs: Each [B, ...].
        shares: [B], how much of a piece each row fills. A row above 1 is a piece by itself.
        most_values: An answer of more values is refused, as soon as a piece shows that.
        fills: What pads an output where pieces differ in width, if not zeros or empty strings.
    """
    specs = {name: tf.TensorSpec([None, *x.shape[1:]], x.dtype) for name, x in inputs.items()}
    is_function = isinstance(function, tf.types.experimental.PolymorphicFunction)
    tracer: Any = function if is_function else tf.function(function, autograph=False)
    traced = tracer.get_concrete_function(specs)
    outputs = traced.structured_outputs
    num_rows, ends = tf.size(shares), tf.cumsum(tf.cast(shares, tf.float64))
    starts = tf.pad(ends, [[1, 0]])

    def answer_next(start: tf.Tensor, count: tf.Tensor, pieces: _Pieces, widths: Tensors) -> tuple:
        fitting = tf.searchsorted(ends, starts[start : start + 1] + 1, side="right")[0]
        stop = tf.maximum(fitting, start + 1)
        piece = traced({name: rows[start:stop] for name, rows in inputs.items()})
        widths = {name: tf.maximum(widths[name], tf.shape(piece[name])[1:]) for name in widths}
        piece = after([_size_check(num_rows, widths, most_values)], piece)
        pieces = {name: pieces[name].write(count, piece[name]) for name in pieces}
        return stop, count + 1, pieces, widths

    # The first piece has no rows. It is the whole answer to an empty request.
    least = {name: [size or 0 for size in output.shape[1:]] for name, output in outputs.items()}
    pieces = {name: _no_rows(least[name], output.dtype) for name, output in outputs.items()}
    widths = {name: tf.constant(sizes, tf.int32) for name, sizes in least.items()}
    _, count, pieces, widths = tf.while_loop(
        lambda start, *_: start < num_rows,
        answer_next,
        (0, 1, pieces, widths),
        parallel_iterations=1,
    )
    if uneven := {n: pieces[n] for n, o in outputs.items() if not o.shape[1:].is_fully_defined()}:
        pieces |= _evened(uneven, count, widths, fills)
    return {
        n: tf.ensure_shape(pieces[n].concat(), [None, *o.shape[1:]]) for n, o in outputs.items()
    }


def widened(rows: tf.Tensor, widths: tf.Tensor | list[int], fill: Any = None) -> tf.Tensor:
    """Pads [B, ...] to [B, *widths], at the end of each axis."""
    missing = tf.pad((widths - tf.shape(rows)[1:])[:, None], [[1, 0], [1, 0]])
    return tf.pad(rows, missing, constant_values=tf.zeros([], rows.dtype) if fill is None else fill)


def _no_rows(widths: list[int], dtype: tf.DType) -> tf.TensorArray:
    pieces = tf.TensorArray(dtype, size=1, dynamic_size=True, infer_shape=False)
    return pieces.write(0, tf.zeros([0, *widths], dtype))


def _size_check(num_rows: tf.Tensor, widths: Tensors, most_values: int) -> tf.Operation:
    a_row = tf.add_n([tf.reduce_prod(tf.cast(sizes, tf.int64)) for sizes in widths.values()])
    total = tf.cast(num_rows, tf.int64) * a_row
    rule = f"send fewer rows: an answer may hold at most {most_values} values, not"
    return require(total <= most_values, rule, total)


def _evened(
    pieces: _Pieces, count: tf.Tensor, widths: Tensors, fills: Mapping[str, Any]
) -> _Pieces:
    def widen_next(index: tf.Tensor, pieces: _Pieces) -> tuple:
        return index + 1, {
            name: own.write(index, widened(own.read(index), widths[name], fills.get(name)))
            for name, own in pieces.items()
        }

    return tf.while_loop(lambda index, _: index < count, widen_next, (0, pieces))[1]
