"""Progress bars, shown only on a terminal and only while this package logs at INFO."""

import logging
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(description: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """Returns a tqdm bar over `items`; `options` are tqdm's."""
    wanted = logging.getLogger("xlnet_tf").isEnabledFor(logging.INFO)
    return tqdm(items, description, leave=False, disable=None if wanted else True, **options)
