"""Writing one shard: a task's share of the corpus, as a file of records."""

import contextlib
import logging
import tempfile
from collections.abc import Sequence

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE
from xlnet_tf.data.replacing import refuse_a_part_of_a_model
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.pretraining.options import RecordSettings, ShardOptions
from xlnet_tf.pretraining.records.names import CORPUS_INFO, RECORDS_FOLDER, ShardName
from xlnet_tf.pretraining.records.record_file import BATCHES_PER_OFFSET
from xlnet_tf.pretraining.records.shard import Provenance, read_shard, sha256, write_info
from xlnet_tf.pretraining.writing.record_maker import RecordMaker
from xlnet_tf.pretraining.writing.targets import word_start_table
from xlnet_tf.pretraining.writing.token_stream import (
    CHUNK_CHARACTERS,
    TokenStream,
    write_token_stream,
)
from xlnet_tf.pretraining.writing.workers import ordered_map
from xlnet_tf.progress import progress_bar
from xlnet_tf.startup import import_tensorflow
from xlnet_tf.text.options import TextSettings
from xlnet_tf.text.symbols import EOD_ID, SPECIAL_SYMBOLS
from xlnet_tf.text.tokenizer import XLNetTokenizer

_log = logging.getLogger(__name__)

_CORPUS_INFO_KEYS = ("bsz_per_host", "use_eod", "sp_path", "input_glob")


def load_tokenizer(options: ShardOptions) -> XLNetTokenizer:
    """Reads the vocabulary, and refuses one that is not that of the records already there."""
    casing = {name: getattr(options, name) for name in options.given & TextSettings.rules().keys()}
    tokenizer = XLNetTokenizer.from_file(options.sp_path, **casing).with_tokens(options.add_tokens)
    if options.use_eod and tokenizer.processor.piece_to_id(SPECIAL_SYMBOLS[EOD_ID]) != EOD_ID:
        raise XLNetError(
            f"{options.sp_path} has no <eod> at id {EOD_ID}. Add {flag('use_eod', False)}."
        )
    copy = files.join(options.save_dir, VOCABULARY_FILE)
    if files.exists(copy) and files.read_bytes(copy) != tokenizer.vocabulary:
        refuse_a_part_of_a_model(copy)
        if not options.overwrite:
            raise XLNetError(
                f"{copy} is another vocabulary than {options.sp_path}. Give another "
                f"{flag('save_dir')}, or pass {flag('overwrite', True)}."
            )
    return tokenizer


def share_of_files(paths: Sequence[str], options: ShardOptions) -> list[str]:
    """Returns the files of `options.task`, in the order of its pass."""
    if options.num_task > len(paths):
        raise XLNetError(
            f"{flag('num_task', options.num_task)} is more than the number of files, "
            f"{len(paths)}. A shard takes whole files."
        )
    share = paths[options.task :: options.num_task]
    order = np.random.RandomState(100 * options.task + options.pass_id).permutation(len(share))
    return [share[index] for index in order]


def write_shard(
    paths: Sequence[str], tokenizer: XLNetTokenizer, options: ShardOptions, processes: int = 1
) -> None:
    """Writes the records of these files. They do not depend on `processes`."""
    with tempfile.TemporaryDirectory(prefix="xlnet-tf-") as scratch:
        encoders = min(processes, sum(map(files.size, paths)) // CHUNK_CHARACTERS)
        stream = write_token_stream(paths, tokenizer, options, scratch, encoders)
        path, num_batch = write_records(stream, tokenizer, options, processes)
    counts = (num_batch, options.bsz_per_host, stream.length)
    _log.info("Wrote {:,} batches of {} records, from {:,} tokens, to %s".format(*counts), path)


def write_records(
    stream: TokenStream, tokenizer: XLNetTokenizer, options: ShardOptions, processes: int = 1
) -> tuple[str, int]:
    """Writes a stream of ids as one file of records. Returns its path and its batches' number."""
    maker = RecordMaker(stream, options, word_start_table(tokenizer))
    if not maker.num_batch:
        raise XLNetError(
            f"The text of task {options.task} is too small for one batch: it has "
            f"{stream.length:,} tokens, and needs {maker.num_rows * options.seq_len:,}. "
            f"Lower {flag('bsz_per_host')} or {flag('seq_len')}."
        )
    files.make_folder(folder := files.join(options.save_dir, RECORDS_FOLDER))
    settings = RecordSettings.from_dict(options.to_dict()).to_dict()
    name = ShardName(options.split, options.task, options.pass_id, options.bsz_per_host, settings)
    provenance = Provenance(
        keep_accents=options.keep_accents,
        vocab_size=tokenizer.vocabulary_size,
        vocabulary_sha256=sha256(tokenizer),
        num_core_per_host=options.cores,
        perm_size=options.block_size(options),
        num_task=options.num_task,
        text_sha256=stream.sha256,
    )
    path, info_path = files.join(folder, name.records), files.join(folder, name.info)
    if not options.overwrite:
        _check_replaceable(folder, name, maker)
    import_tensorflow()  # Once, or each forked worker would hold a copy of its own.
    blocks = ordered_map(maker.encode_block, maker.blocks(), min(processes, len(maker.blocks())))
    batches = (batch for block in blocks for batch in block)
    offsets, size = [], 0
    # All is written before an earlier run's files are touched, and the info takes its name last.
    with files.staged(info_path) as info_draft, files.writing(path) as output:
        bar = progress_bar("Writing", batches, total=maker.num_batch, unit=" batches")
        for index, batch in enumerate(bar):
            if index % BATCHES_PER_OFFSET == 0:
                offsets.append(size)
            size += output.write(batch)
        output.flush()
        write_info(info_draft, name, provenance, maker.num_batch, size, offsets)
        _describe_corpus(options, tokenizer, settings)
        files.remove(info_path)  # An earlier run's must not vouch for these.
    return path, maker.num_batch


def _check_replaceable(folder: str, name: ShardName, maker: RecordMaker) -> None:
    """Refuses to replace records that are not ours, or that hold another text."""
    if not files.exists(files.join(folder, name.info)):  # A run that was killed left none.
        return
    with contextlib.suppress(XLNetError):
        if read_shard(folder, name).provenance.text_sha256 == maker.stream.sha256:
            return
    raise XLNetError(
        f"{files.join(folder, name.records)} is not known to hold this text. Give another "
        f"{flag('save_dir')}, or pass {flag('overwrite', True)} to replace it."
    )


def _describe_corpus(options: ShardOptions, tokenizer: XLNetTokenizer, settings: dict) -> None:
    """Puts the vocabulary, and the original's `corpus_info.json`, beside the records."""
    vocabulary = files.join(options.save_dir, VOCABULARY_FILE)
    if not files.exists(vocabulary) or files.read_bytes(vocabulary) != tokenizer.vocabulary:
        files.write_bytes(vocabulary, tokenizer.vocabulary)
    path = files.join(options.save_dir, CORPUS_INFO)
    if options.task == options.pass_id == 0 and (
        options.split == "train" or not files.exists(path)
    ):
        given = {key: getattr(options, key) for key in _CORPUS_INFO_KEYS}
        known = {"vocab_size": tokenizer.vocabulary_size, "num_core_per_host": options.cores}
        files.write_json(path, known | settings | given)
