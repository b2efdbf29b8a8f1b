"""The lines of a user's text file, and reports that point at one of them."""

import codecs
import collections
import gzip
import io
import logging
import os
import re
import zlib
from collections.abc import Iterator
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.options import InMemory
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

MAX_LINE_LENGTH = 1 << 24
TOO_LONG = f"longer than the limit of {MAX_LINE_LENGTH:,} characters."

_BYTE_ORDER_MARKS = {  # UTF-32's come first, since one of them starts like UTF-16's.
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_GZIP_MARK = b"\x1f\x8b"
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def error_at(source: Source, line: int, problem: object) -> XLNetError:
    return XLNetError(f"{source}, {_place(source, line)}: {problem}")


def _place(source: Source, line: int) -> str:
    """A file's lines count from 1, and rows in memory from 0, as Python's do."""
    return f"{'row' if isinstance(source, InMemory) else 'line'} {line}"


def suffix_of(path: files.Path) -> str:
    """Returns the end of the name that tells a file's format: `.csv` for `a.CSV.gz`."""
    return os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]


def read_lines(path: files.Path, encoding: str = "utf-8", cut_long: bool = False) -> Iterator[str]:
    """Yields each line with its end: LF, CRLF or CR. The file may be gzipped.

    A byte-order mark overrides `encoding`. A line beyond the limit is refused, or with `cut_long`
    comes in pieces.
    """
    with files.reading(path) as stream:
        try:
            is_packed = _start(stream).startswith(_GZIP_MARK)
            content = gzip.GzipFile(fileobj=stream) if is_packed else stream
            yield from _decoded(path, content, encoding, cut_long)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            raise XLNetError(f"{path} is cut off or damaged. Copy it again.") from None


def _start(stream: Any) -> bytes:
    start = stream.read(4)
    stream.seek(0)
    return start


def _decoded(path: files.Path, stream: Any, encoding: str, cut_long: bool) -> Iterator[str]:
    start = _start(stream)
    marked = (name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark))
    encoding = next(marked, encoding)
    # Bad bytes are let through as surrogates, so that the error can name their line.
    text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")
    number, longest = 1, MAX_LINE_LENGTH if cut_long else MAX_LINE_LENGTH + 1
    try:
        while line := text.readline(longest):
            if problem := _fault(line, encoding):
                raise error_at(path, number, problem)
            number += line[-1] in "\r\n"
            yield line.lstrip("\ufeff")  # Files that were joined have marks further down.
    except UnicodeError:
        raise XLNetError(
            f"{path} is cut off, or is not {encoding} text. Name its encoding with --encoding."
        ) from None


def _fault(line: str, encoding: str) -> str | None:
    if "\0" in line:
        return (
            "a NUL byte, so this is not plain text. Save a workbook as CSV, and unpack an archive; "
            "for UTF-16 without a byte-order mark, pass --encoding=utf-16-le."
        )
    if len(line) > MAX_LINE_LENGTH:
        return TOO_LONG
    if not line.isascii() and (byte := _UNDECODED_BYTE.search(line)):
        return (
            f"the byte 0x{ord(byte[0]) & 0xFF:02X} is not {encoding} text. "
            "Name the file's encoding, as in --encoding=cp1252."
        )
    return None


class Oddities:
    """Counts the lines of a file that were skipped or mended, and keeps the first of each kind."""

    def __init__(self, path: Source) -> None:
        self._path = path
        self._counts: collections.Counter[str] = collections.Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, line: int, content: str = "") -> None:
        """Counts a line. `kind` reads as the heading of a count: "Empty rows skipped"."""
        self._counts[kind] += 1
        if kind not in self._first:
            self._first[kind] = _place(self._path, line) + (
                f": {content[:80]!r}" if content else "."
            )

    def report(self) -> None:
        for kind, count in self._counts.items():
            _log.warning(
                "%s in %s: %d. The first is %s", kind, self._path, count, self._first[kind]
            )
