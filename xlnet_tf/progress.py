"""Progress bars: on a terminal or in a notebook, in a job or while this package logs at INFO."""

import contextlib
import contextvars
import logging
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

_IN_A_JOB = contextvars.ContextVar("in_a_job", default=False)


@contextlib.contextmanager
def showing_bars() -> Iterator[None]:
    token = _IN_A_JOB.set(True)
    try:
        yield
    finally:
        _IN_A_JOB.reset(token)


def progress_bar(description: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Returns a tqdm bar over `items`; `options` are tqdm's."""
    if not (_IN_A_JOB.get() or logging.getLogger("xlnet_tf").isEnabledFor(logging.INFO)):
        return tqdm(items, disable=True, **options)
    if "ipykernel" not in sys.modules:
        return tqdm(items, description, leave=False, disable=None, **options)
    from tqdm import auto  # A widget, or text if the notebook has no widgets.

    return auto.tqdm(items, description, leave=False, **options)
