"""Reading records through, to check them and to count what they hold."""

import collections
import itertools
from collections.abc import Iterator

import numpy as np

from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records.record_file import Record, RecordFile
from xlnet_tf.pretraining.records.record_set import RecordSet
from xlnet_tf.progress import progress_bar
from xlnet_tf.text.symbols import CLS_ID, EOD_ID, SEP_ID, UNK_ID


def survey(records: RecordSet, max_batches: int | None = None) -> dict[str, float]:
    """Checks the first `max_batches` of each file, or all, and returns their statistics."""
    totals: collections.Counter[str] = collections.Counter()
    for file in records.files:
        for batch in checked_batches(file, records.provenance.vocab_size, max_batches):
            totals.update(_counts(batch, records.settings))
    count = totals["records"]
    return {
        "records checked": count,
        "share with label 1": totals["label"] / count,
        "mean length of A": totals["a"] / count,
        "targets a record": totals["targets"] / count,
        "mean run of targets": totals["targets"] / max(1, totals["runs"]),
        "share of <unk>": totals["unknown"] / totals["reused"],
        "share of <eod>": totals["eod"] / totals["reused"],
    }


def checked_batches(
    file: RecordFile, n_token: int | None, max_batches: int | None = None
) -> Iterator[Record]:
    """Yields each batch with all its features, stacked, and raises an error at the first fault."""
    total = min(file.num_batch, max_batches or file.num_batch)
    batches = progress_bar("Checking", itertools.islice(file.batches(), total), total=total)
    previous = None
    for index, contents in enumerate(batches):
        rows = [file.decode(content, n_token, extra=("target", "label")) for content in contents]
        batch = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
        for fault, is_faulty in _faults(batch, previous, file).items():
            if is_faulty.any():
                number = index * file.width + is_faulty.argmax()
                raise XLNetError(f"{file.path}: record {number:,} {fault}.")
        previous = batch
        yield batch


def _faults(batch: Record, previous: Record | None, file: RecordFile) -> dict[str, np.ndarray]:
    """Returns, for each kind of fault, which of the batch's records have it."""
    ids, settings = batch["input"], file.settings
    faults = {"does not end in <sep> <cls>": (ids[:, -2:] != (SEP_ID, CLS_ID)).any(axis=1)}
    if settings.num_predict:
        miscounted = batch["is_masked"].sum(axis=1) != settings.num_predict
        faults[f"does not have {settings.num_predict} tokens marked"] = miscounted
    if previous:
        interrupted = ids[:, 0] != previous["input"][:, settings.reuse_len]
        faults["does not go on from the batch before. Records must never be shuffled"] = interrupted
    if file.has_ranks:
        faults["runs the wrong way for its row"] = batch["backward"][:, 0] != file.backward
    return faults


def _counts(batch: Record, settings: RecordSettings) -> dict[str, int]:
    reused = batch["input"][:, : settings.reuse_len]  # These hold each token of the text once.
    marks = batch["is_masked"]
    return {
        "records": len(marks),
        "label": batch["label"].sum(),
        "a": ((batch["seg_id"] == 0).sum(axis=1) - settings.reuse_len - 1).sum(),
        "targets": marks.sum(),
        "runs": (np.diff(marks, prepend=0) == 1).sum(),
        "reused": reused.size,
        "unknown": (reused == UNK_ID).sum(),
        "eod": (reused == EOD_ID).sum(),
    }
