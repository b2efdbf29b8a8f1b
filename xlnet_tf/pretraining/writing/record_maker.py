"""From the stream of ids to records, a block of batches at a time."""

from dataclasses import dataclass

import numpy as np

from xlnet_tf.pretraining.options import SPLITS, ShardOptions
from xlnet_tf.pretraining.records import tfrecord
from xlnet_tf.pretraining.records.ranks import draw_ranks
from xlnet_tf.pretraining.records.record_file import backward_rows
from xlnet_tf.pretraining.writing.pairs import Pairs, Rows, draw_pairs
from xlnet_tf.pretraining.writing.targets import draw_targets
from xlnet_tf.pretraining.writing.token_stream import TokenStream
from xlnet_tf.text.symbols import CLS_ID, SEP_ID

_BLOCK_TOKENS = 1 << 17  # Each block has its own seed, so changing this changes the records.


@dataclass(frozen=True)
class RecordMaker:
    """Any process can make any block: it depends on the stream, the options and its place alone."""

    stream: TokenStream
    options: ShardOptions
    starts_word: np.ndarray
    """[V], whether a span of targets may begin at an id."""

    @property
    def num_rows(self) -> int:
        """The rows into which the stream is cut. With `bi_data`, each is in a batch twice."""
        return self.options.bsz_per_host // (2 if self.options.bi_data else 1)

    @property
    def row_length(self) -> int:
        return self.stream.length // self.num_rows

    @property
    def num_batch(self) -> int:
        return max(0, (self.row_length - self.options.seq_len) // self.options.reuse_len + 1)

    def blocks(self) -> range:
        """Returns the number of each block's first batch."""
        batch_tokens = self.options.bsz_per_host * self.options.seq_len
        return range(0, self.num_batch, max(1, _BLOCK_TOKENS // batch_tokens))

    def encode_block(self, first_batch: int) -> list[bytes]:
        """Returns each batch of a block, as it stands in the file."""
        features = self.features(first_batch)
        records = [
            tfrecord.encode(dict(zip(features, values, strict=True)))
            for values in zip(*features.values(), strict=True)
        ]
        width = self.options.bsz_per_host
        return [b"".join(records[i : i + width]) for i in range(0, len(records), width)]

    def features(self, first_batch: int) -> dict[str, np.ndarray]:
        """Returns the features of a block's R records, each [R, T] or [R, 1]."""
        options = self.options
        shard = [SPLITS.index(options.split), options.task, options.pass_id]
        random = np.random.default_rng([options.seed, *shard, first_batch])
        batches = np.arange(first_batch, min(first_batch + self.blocks().step, self.num_batch))
        numbers, backward = (np.tile(column, len(batches)) for column in self._layout())
        rows = Rows(self.stream, self.row_length, numbers, backward)
        start = np.repeat(batches * options.reuse_len, options.bsz_per_host)

        pairs = draw_pairs(random, rows, start + options.reuse_len, options.parts[1])
        text = self._lay_out(rows, start, pairs)
        perm_size = options.block_size(options)
        return {
            **text,
            "is_masked": self._draw_targets(random, text["input"], backward).astype(np.int8),
            "label": pairs.b_follows[:, None].astype(np.int8),
            "ranks": np.stack([draw_ranks(random, options.parts, perm_size) for _ in start]),
            "backward": backward[:, None].astype(np.int8),
        }

    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns, for each record of a batch, its row of the stream and if that runs backwards."""
        numbers, options = np.arange(self.num_rows), self.options
        if not options.bi_data:
            return numbers, np.zeros(self.num_rows, bool)
        twice = np.tile(numbers.reshape(options.cores, -1), 2).ravel()
        return twice, backward_rows(options.bsz_per_host, options.cores)

    def _lay_out(self, rows: Rows, start: np.ndarray, pairs: Pairs) -> dict[str, np.ndarray]:
        """Returns `input`, `target` and `seg_id` for `[reused] A <sep> B <sep> <cls>`."""
        place = np.arange(self.options.seq_len - 2)  # All but the closing <sep> <cls>.
        first_sep = self.options.reuse_len + pairs.a_length[:, None]
        in_b = place > first_sep
        # The first <sep> stands just before B, so that its `target` is B's first token.
        b_source = pairs.b_start[:, None] + place - first_sep - 1
        source = np.where(place < first_sep, start[:, None] + place, b_source)
        ids = np.where(place == first_sep, SEP_ID, rows.tokens(np.maximum(source, 0)))

        def closed(body: np.ndarray, *ending: int) -> np.ndarray:
            return np.hstack([body, np.broadcast_to(ending, (len(body), len(ending)))])

        return {
            "input": closed(ids, SEP_ID, CLS_ID),
            "target": closed(rows.tokens(source + 1), CLS_ID, CLS_ID),
            "seg_id": closed(in_b, 1, 2),
        }

    def _draw_targets(
        self, random: np.random.Generator, ids: np.ndarray, backward: np.ndarray
    ) -> np.ndarray:
        def turned(values: np.ndarray) -> np.ndarray:
            """Puts backward rows into reading order, or back again."""
            return np.where(backward[:, None], values[:, ::-1], values)

        options = self.options
        parts = np.hsplit(self.starts_word[ids], [options.reuse_len])
        marks = [
            draw_targets(random, turned(part), count, options.mask_alpha, options.mask_beta)
            for part, count in zip(parts, options.part_targets, strict=True)
        ]
        return np.hstack([turned(part) for part in marks])
