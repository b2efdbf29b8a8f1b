"""The corpus as one stream of ids, kept on the local disk so that memory stays flat."""

import contextlib
import functools
import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xlnet_tf.data.lines import error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.data.unknown_tokens import UnknownTokens
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.pretraining.options import ShardOptions
from xlnet_tf.pretraining.writing import corpus
from xlnet_tf.pretraining.writing.workers import ordered_map
from xlnet_tf.progress import progress_bar
from xlnet_tf.text.symbols import EOD_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

_log = logging.getLogger(__name__)

CHUNK_CHARACTERS = 1 << 16


@dataclass(frozen=True)
class TokenStream:
    """Two arrays in a folder. Each use maps them anew, so that read pages do not pile up."""

    folder: str
    length: int
    sha256: str = ""
    """Of the ids."""

    def ids(self) -> np.ndarray:
        return np.asarray(np.memmap(os.path.join(self.folder, "ids"), np.int32, "r"))

    def boundaries(self) -> np.ndarray:
        """Returns where sentences meet, in order, the two ends of the stream included."""
        return np.asarray(np.memmap(os.path.join(self.folder, "boundaries"), np.int64, "r"))


class _Chunk(NamedTuple):
    path: Source
    first_line: int
    sentences: list[str]


def write_token_stream(
    paths: Sequence[Source],
    tokenizer: XLNetTokenizer,
    options: ShardOptions,
    folder: str,
    processes: int,
) -> TokenStream:
    """Encodes the files, one after the other, into the local `folder`."""
    encode = functools.partial(_encode, tokenizer, options)
    length, unknown, digest = 0, UnknownTokens(), hashlib.sha256()
    with (
        _advising_on_space(),
        open(os.path.join(folder, "ids"), "wb") as ids_file,
        open(os.path.join(folder, "boundaries"), "wb") as boundaries_file,
        progress_bar("Encoding", unit=" tokens", unit_scale=True) as bar,
    ):
        boundaries_file.write(np.int64(0).tobytes())
        for ids, starts in ordered_map(encode, _chunks(paths, options), processes):
            starts = starts + length
            ids_file.write(ids.tobytes())
            boundaries_file.write(starts[starts > 0].tobytes())
            length += len(ids)
            unknown.add_ids(ids)
            digest.update(ids.tobytes())
            bar.update(len(ids))
        boundaries_file.write(np.int64(length).tobytes())
    unknown.check_learnable(tokenizer.pieces)
    for description, count in unknown.notes().items():
        _log.warning("%s: %d.", description, count)
    return TokenStream(folder, length, digest.hexdigest())


@contextlib.contextmanager
def _advising_on_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise XLNetError(
            f"Cannot keep the corpus's ids in {tempfile.gettempdir()}: "
            f"{error.strerror or error}. Set TMPDIR to use another folder."
        ) from None


def _chunks(paths: Sequence[Source], options: ShardOptions) -> Iterator[_Chunk]:
    for path in paths:
        chunk, size = _Chunk(path, 1, []), 0
        for sentence in corpus.read_sentences(path, options):
            chunk.sentences.append(sentence)
            size += len(sentence) + 1
            if size >= CHUNK_CHARACTERS:
                yield chunk
                chunk, size = _Chunk(path, chunk.first_line + len(chunk.sentences), []), 0
        yield chunk


def _encode(
    tokenizer: XLNetTokenizer, options: ShardOptions, chunk: _Chunk
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a chunk's ids, and where its sentences start. An <eod> ends the sentence before."""
    parse = functools.partial(_parse_ids, tokenizer.vocabulary_size)
    to_ids = tokenizer.encode if options.from_raw_text else parse
    ids: list[int] = []
    starts = []
    for line, sentence in enumerate(chunk.sentences, chunk.first_line):
        if not sentence:
            ids += [EOD_ID] * options.use_eod
            continue
        try:
            pieces = to_ids(sentence)
        except XLNetError as error:
            raise error_at(chunk.path, line, error) from None
        if pieces:
            starts.append(len(ids))
            ids += pieces
    return np.array(ids, np.int32), np.array(starts, np.int64)


def _parse_ids(vocabulary_size: int, line: str) -> list[int]:
    words = line.split()
    for word in words:
        if not (word.isdecimal() and len(word) < 10 and int(word) < vocabulary_size):
            raise XLNetError(
                f"{word[:40]!r} is not an id below {vocabulary_size}, and "
                f"{flag('from_raw_text', False)} says that lines are ids."
            )
    return list(map(int, words))
