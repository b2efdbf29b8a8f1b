"""Progress bars, on a terminal or in a notebook."""

import contextlib
import contextvars
import logging
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import TqdmWarning, tqdm

_IN_A_JOB = contextvars.ContextVar("in_a_job", default=False)
_LONG_WORK_SECONDS = 2


@contextlib.contextmanager
def showing_bars() -> Iterator[None]:
    token = _IN_A_JOB.set(True)
    try:
        yield
    finally:
        _IN_A_JOB.reset(token)


def progress_bar(description: str, items: Iterable | None = None, **options: Any) -> tqdm:
    """Returns a tqdm bar over `items`; `options` are tqdm's.

    It shows at once in a job, or while this package logs at INFO. Otherwise it waits until the work
    has proved long. Setting the package's logger to ERROR hides it.
    """
    log = logging.getLogger("xlnet_tf")
    if log.level >= logging.ERROR:
        return tqdm(items, disable=True, **options)
    if not (_IN_A_JOB.get() or log.isEnabledFor(logging.INFO)):
        options["delay"] = _LONG_WORK_SECONDS
    if "ipykernel" not in sys.modules:
        return tqdm(items, description, leave=False, disable=None, **options)
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        from tqdm import auto  # A widget, or text if the notebook has no widgets.

    return auto.tqdm(items, description, leave=False, **options)
