"""Kernels: the cheap, memory-bound stretches of a layer, which a device may run in one pass."""

from collections.abc import Callable
from typing import Any

Kernel = Callable[..., Any]
"""A pure function that returns one tensor."""
Fuse = Callable[..., Any]
"""Runs `kernel(*inputs, **given)`. Gradients flow to the `inputs` alone."""


def op_by_op(kernel: Kernel, *inputs: object, **given: object) -> Any:
    """The default `Fuse`, and all that is needed where a whole step is compiled."""
    return kernel(*inputs, **given)
