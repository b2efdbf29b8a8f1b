"""Ops that refuse an invalid request, with the input and the rule, before the model runs."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import tensorflow as tf

from xlnet_tf.exports.limits import Limits

Tensors = dict[str, tf.Tensor]
Nest = TypeVar("Nest")


def require(condition: tf.Tensor, *message: str | tf.Tensor) -> tf.Operation:
    """`tf.debugging.Assert` would put a branch into the graph for each check."""
    return tf.raw_ops.Assert(condition=condition, data=list(message))


def require_between(
    values: tf.Tensor, least: int, most: tf.Tensor | int, rule: str
) -> tf.Operation:
    lowest, highest = tf.reduce_min(values), tf.reduce_max(values)
    found = tf.where(lowest < least, lowest, highest)
    return require((lowest >= least) & (highest <= most), f"{rule}, not", found)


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
