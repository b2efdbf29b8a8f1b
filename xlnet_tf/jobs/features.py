"""A task's examples as rows to train on, kept in a cache that only its owner can read."""

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from xlnet_tf.checkpoints.cache import CACHE_VARIABLE, cache_folder
from xlnet_tf.data.row_files import RowFiles
from xlnet_tf.data.rows import Row
from xlnet_tf.data.unknown_tokens import UnknownTokens
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.teacher import Teacher
from xlnet_tf.progress import progress_bar
from xlnet_tf.task import ROW_WEIGHT, Task, Truncations, report
from xlnet_tf.version import __version__

_log = logging.getLogger(__name__)

MOST_ENTRIES, MOST_BYTES = 16, 4 << 30
"""Beyond either, the features that were used longest ago are deleted. The newest always stay."""

_FORMAT = 2
"""Part of every entry's name. Raise it when a task encodes an example differently."""
_ENTRY = re.compile(r"features-[0-9a-f]{20}(\.\w+)?")


def training_rows(
    task: Task,
    examples: Sequence[object],
    folder: str = "",
    reuses: bool = True,
    teacher: Teacher | None = None,
    weights: Sequence[float] = (),
) -> RowFiles:
    """Returns the rows of `examples`, by way of `folder` or else of the user's own cache.

    `weights` are those of the first examples. They are scaled to a mean of 1, which the rest have.
    """
    weights = (np.array(weights) / np.mean(weights)).tolist() if weights else []
    place = Path(folder or os.path.join(cache_folder(), "features"))
    entry = place / _entry_name(task, [*examples, *weights], teacher)
    # Nothing would show that a user's own `encode` has changed since.
    is_cached = type(task).__module__.startswith("xlnet_tf.")
    if is_cached and reuses and (rows := RowFiles.open(entry)):
        _log.info("Using the features in %s.", entry)
        with contextlib.suppress(OSError):  # The folder may be read-only.
            entry.touch()
    else:
        with _draft(entry if is_cached else None) as draft:
            rows = _encode(task, examples, teacher, weights, draft)
        _prune(place)
    _log.info("%d training examples gave %d rows.", len(examples), len(rows))
    report(rows.notes)
    return rows


def _entry_name(task: Task, examples: Sequence[object], teacher: Teacher | None) -> str:
    rules = task.options.rules()
    settings = {name: v for name, v in task.settings.items() if rules[name].decides_weights}
    makers = _FORMAT, __version__, task.kind, settings, task.tokenizer.vocabulary
    digest = hashlib.sha256()
    for ingredient in itertools.chain([*makers, teacher and teacher.identity], examples):
        digest.update(ascii(ingredient).encode() + b"\0")
    return f"features-{digest.hexdigest()[:20]}"


@contextlib.contextmanager
def _draft(entry: Path | None) -> Iterator[Path]:
    """Yields a private folder that then becomes `entry`, if there is one and it can be written.

    Files that are mapped into memory can still be read after they have been moved or deleted.
    """
    draft = None
    with contextlib.suppress(OSError):
        if entry:
            entry.parent.mkdir(0o700, parents=True, exist_ok=True)
            draft = tempfile.mkdtemp(prefix=f"{entry.name}.", dir=entry.parent)
    draft = draft or tempfile.mkdtemp()
    try:
        yield Path(draft)
        with contextlib.suppress(OSError):  # Another process may have been quicker.
            if entry:
                shutil.rmtree(entry, ignore_errors=True)
                os.rename(draft, entry)
    except OSError as error:
        raise XLNetError(
            f"Cannot keep the features in {os.path.dirname(draft)}: {error.strerror}. Set "
            f"{CACHE_VARIABLE} to a folder with more room."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune(place: Path) -> None:
    """Keeps a cache within its bounds. What a killed process left unfinished counts too."""
    with contextlib.suppress(OSError):  # Another process may be at it.
        entries = [path for path in place.iterdir() if _ENTRY.fullmatch(path.name)]
        entries.sort(key=lambda path: path.stat().st_mtime_ns, reverse=True)
        sizes = (sum(file.stat().st_size for file in entry.iterdir()) for entry in entries)
        for count, total in enumerate(list(itertools.accumulate(sizes))):
            if count and (count >= MOST_ENTRIES or total > MOST_BYTES):
                shutil.rmtree(entries[count])


def _encode(
    task: Task,
    examples: Sequence[object],
    teacher: Teacher | None,
    weights: Sequence[float],
    folder: Path,
) -> RowFiles:
    truncations, unknown = Truncations(task.truncated_at), UnknownTokens()
    if teacher:
        all_encoded = map(task.encode_with_teacher, examples, teacher.logits(task, examples))
    else:
        all_encoded = map(functools.partial(task.encode, training=True), examples)

    def rows() -> Iterator[Row]:
        all_weights = itertools.chain(weights, itertools.repeat(1.0))
        for example, encoded in zip(progress_bar("Encoding", examples), all_encoded, strict=True):
            truncations.add(example, encoded.truncated)
            unknown.add(encoded.rows)
            weight = {ROW_WEIGHT: np.array(next(all_weights), np.float32)} if weights else {}
            yield from (row | weight for row in encoded.rows)

    task.notes.clear()
    written = RowFiles.write(
        folder, rows(), lambda: {**truncations.notes(), **unknown.notes(), **task.notes}
    )
    if not written:
        raise XLNetError("There is nothing to train on: no example gave a row.")
    unknown.check_learnable(task.tokenizer.pieces)
    return written
