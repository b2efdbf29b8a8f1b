"""Texts that a job turns into records for itself, so that its caller need not."""

import dataclasses
import os
from collections.abc import Mapping

import numpy as np

from xlnet_tf.checkpoints.about import Fingerprint, last_name
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import InMemory, Values, resolve
from xlnet_tf.pretraining.options import RecordSettings, ShardOptions
from xlnet_tf.pretraining.records.record_set import RecordSet, find_records
from xlnet_tf.pretraining.writing import corpus
from xlnet_tf.pretraining.writing.shard_writer import write_records
from xlnet_tf.pretraining.writing.token_stream import write_token_stream
from xlnet_tf.text.symbols import EOD_ID, SPECIAL_SYMBOLS
from xlnet_tf.text.tokenizer import XLNetTokenizer

_LENGTHS = (128, 256, 512)
_SHORTEST = 16
_MOST_ROWS = 8
_RECORDS_A_ROW = 4  # A row's last tokens may fill no record, so a short text gets few rows.


class Texts:
    """The ids of each split's text, from which any number of passes can be written.

    Args:
        sources: By split, a corpus or records in memory.
        tokenizer: The model's.
        wanted: Any options of reading and of records. The others follow the texts.
        folder: A local one, which the caller deletes.
    """

    def __init__(
        self, sources: Mapping[str, Source], tokenizer: XLNetTokenizer, wanted: Values, folder: str
    ) -> None:
        self._sources, self._tokenizer, self._folder = sources, tokenizer, folder
        wanted = {name: value for name, value in wanted.items() if name != "num_core_per_host"}
        has_eod = tokenizer.processor.piece_to_id(SPECIAL_SYMBOLS[EOD_ID]) == EOD_ID
        casing = {"uncased": tokenizer.uncased, "keep_accents": tokenizer.keep_accents}
        fixed = {**casing, "use_eod": has_eod, "use_tpu": False, "overwrite": True}
        layout = {*RecordSettings.rules(), "perm_size"}
        reading = ShardOptions.from_dict({k: wanted[k] for k in wanted.keys() - layout} | fixed)
        self._streams, self._passes_written = {}, dict.fromkeys(sources, 0)
        for split, source in sources.items():
            os.mkdir(place := os.path.join(folder, split))
            parts = (
                [source]
                if isinstance(source, InMemory)
                else corpus.find_files(os.fspath(source), f"{split}_file")
            )
            # On one process: the caller's may have threads, which a fork would break.
            self._streams[split] = write_token_stream(parts, tokenizer, reading, place, 1)
        wanted = {"seq_len": self._usual_length(), **wanted, **fixed}
        self._options = resolve(ShardOptions, wanted, derived=ShardOptions.following_length(wanted))

    def records(self, split: str, num_passes: int = 1, seed: int = 0) -> RecordSet:
        """Writes a split's records, as far as they are not there. Each pass has other targets."""
        stream, length = self._streams[split], self._options.seq_len
        if stream.length < length:
            advice = f", or {flag('seq_len', stream.length)}" if stream.length >= _SHORTEST else ""
            raise XLNetError(
                f"{self._sources[split]} has {stream.length} tokens, and one record takes "
                f"{length}. Give more text{advice}."
            )
        rows = min(max(stream.length // (_RECORDS_A_ROW * length), 1), _MOST_ROWS)
        width = rows * (2 if self._options.bi_data else 1)
        own = dataclasses.replace(
            self._options, split=split, save_dir=self._folder, bsz_per_host=width, seed=seed
        )
        for pass_id in range(self._passes_written[split], num_passes):
            write_records(stream, self._tokenizer, dataclasses.replace(own, pass_id=pass_id))
            self._passes_written[split] += 1
        return find_records([self._folder], split)

    def fingerprint(self, split: str) -> Fingerprint:
        """Hashes the ids, so that neither a file's format nor the number of passes counts."""
        source, stream = self._sources[split], self._streams[split]
        name = "records in memory" if isinstance(source, InMemory) else last_name(os.fspath(source))
        return {"name": name, "sha256": stream.sha256, "examples": len(stream.boundaries()) - 1}

    def _usual_length(self) -> int:
        """Returns a `seq_len` that holds the mean document, and that every split can fill."""
        first = next(iter(self._streams.values()))
        documents = np.count_nonzero(first.ids() == EOD_ID) if first.length else 0
        fitting = (size for size in _LENGTHS if size * documents >= first.length)
        length = next(fitting, _LENGTHS[-1])
        while length > _SHORTEST and any(s.length < 2 * length for s in self._streams.values()):
            length //= 2
        return length
