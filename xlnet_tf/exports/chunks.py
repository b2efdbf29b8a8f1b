"""A loop in the graph that answers a request a few rows at a time, so that memory is bounded."""

from collections.abc import Callable, Mapping

import tensorflow as tf

from xlnet_tf.exports.limits import Tensors, after, require

_Chunks = dict[str, tf.TensorArray]


def in_chunks(
    function: Callable[[Tensors], Tensors],
    inputs: Tensors,
    shares: tf.Tensor,
    most_values: int,
    fills: Mapping[str, float],
) -> Tensors:
    """Returns `function(inputs)`, for a function that answers each row by itself.

    Args:
        function: Its outputs have a row for each row of its inputs, which are never empty.
        inputs: Each [B, ...].
        shares: [B], how much of a chunk each row fills. A row above 1 is a chunk by itself.
        most_values: An answer of more values is refused, as soon as a chunk shows that.
        fills: What pads an output where chunks differ in width, if not zeros or empty strings.
    """
    specs = {name: tf.TensorSpec([None, *x.shape[1:]], x.dtype) for name, x in inputs.items()}
    is_graph = isinstance(function, tf.types.experimental.PolymorphicFunction)
    graph: tf.types.experimental.PolymorphicFunction = (
        function if is_graph else tf.function(function, autograph=False)
    )
    traced = graph.get_concrete_function(specs)
    outputs = traced.structured_outputs
    num_rows, ends = tf.size(shares), tf.cumsum(tf.cast(shares, tf.float64))
    starts = tf.pad(ends, [[1, 0]])

    def answer_next(start: tf.Tensor, count: tf.Tensor, chunks: _Chunks, widths: Tensors) -> tuple:
        fitting = tf.searchsorted(ends, starts[start : start + 1] + 1, side="right")[0]
        stop = tf.maximum(fitting, start + 1)
        chunk = traced({name: rows[start:stop] for name, rows in inputs.items()})
        widths = {name: tf.maximum(widths[name], tf.shape(chunk[name])[1:]) for name in widths}
        chunk = after([_size_check(num_rows, widths, most_values)], chunk)
        chunks = {name: chunks[name].write(count, chunk[name]) for name in chunks}
        return stop, count + 1, chunks, widths

    # The first chunk has no rows. It is the whole answer to an empty request.
    least = {name: [size or 0 for size in output.shape[1:]] for name, output in outputs.items()}
    chunks = {name: _no_rows(least[name], output.dtype) for name, output in outputs.items()}
    widths = {name: tf.constant(sizes, tf.int32) for name, sizes in least.items()}
    _, count, chunks, widths = tf.while_loop(
        lambda start, *_: start < num_rows,
        answer_next,
        (0, 1, chunks, widths),
        parallel_iterations=1,
    )
    if uneven := {n: chunks[n] for n, o in outputs.items() if not o.shape[1:].is_fully_defined()}:
        chunks |= _evened(uneven, count, widths, fills)
    return {
        n: tf.ensure_shape(chunks[n].concat(), [None, *o.shape[1:]]) for n, o in outputs.items()
    }


def widened(rows: tf.Tensor, widths: tf.Tensor | list[int], fill: float | None = None) -> tf.Tensor:
    """Pads [B, ...] to [B, *widths], at the end of each axis."""
    missing = tf.pad((widths - tf.shape(rows)[1:])[:, None], [[1, 0], [1, 0]])
    return tf.pad(rows, missing, constant_values=tf.zeros([], rows.dtype) if fill is None else fill)


def _no_rows(widths: list[int], dtype: tf.DType) -> tf.TensorArray:
    chunks = tf.TensorArray(dtype, size=1, dynamic_size=True, infer_shape=False)
    return chunks.write(0, tf.zeros([0, *widths], dtype))


def _size_check(num_rows: tf.Tensor, widths: Tensors, most_values: int) -> tf.Operation:
    a_row = tf.add_n([tf.reduce_prod(tf.cast(sizes, tf.int64)) for sizes in widths.values()])
    total = tf.cast(num_rows, tf.int64) * a_row
    rule = f"send fewer rows: an answer may hold at most {most_values} values, not"
    return require(total <= most_values, rule, total)


def _evened(
    chunks: _Chunks, count: tf.Tensor, widths: Tensors, fills: Mapping[str, float]
) -> _Chunks:
    def widen_next(index: tf.Tensor, chunks: _Chunks) -> tuple:
        return index + 1, {
            name: own.write(index, widened(own.read(index), widths[name], fills.get(name)))
            for name, own in chunks.items()
        }

    return tf.while_loop(lambda index, _: index < count, widen_next, (0, chunks))[1]
