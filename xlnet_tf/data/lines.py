"""The lines of a user's text file, and reports that point at one of them."""

import codecs
import collections
import contextlib
import gzip
import io
import itertools
import json
import logging
import os
import re
import zlib
from collections.abc import Iterator
from typing import TypeGuard, cast

from xlnet_tf import files
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import InMemory

_log = logging.getLogger(__name__)

MAX_LINE_LENGTH = 1 << 24
MAX_UNPACKED_BYTES = 1 << 32
"""Of a compressed file that is held in memory."""
TOO_LONG = f"longer than the limit of {MAX_LINE_LENGTH:,} characters."

PARQUET = (".parquet", ".pq", ".parq")
ARROW = (".arrow", ".feather", ".ipc")
WORKBOOK = (".xlsx", ".xlsm")
DELIMITER_OF_SUFFIX = {".csv": ",", ".tsv": "\t"}

_COMPRESSION = re.compile(r"(\.gz|(?<=\.parquet)\.(gzip|snappy|zstd))$")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")


def error_at(source: Source, line: int, problem: object) -> XLNetError:
    return XLNetError(f"{place_in(source, line)}: {problem}")


def place_in(source: Source, line: int) -> str:
    return f"{source}, {_unit(source)} {line}"


def _unit(source: Source) -> str:
    """Lines count from 1, and so do a sheet's rows. Other rows count from 0, as Python's do."""
    return "line" if is_text(source) else "row"


def is_text(source: Source) -> TypeGuard[files.Path]:
    if isinstance(source, InMemory):
        return False
    return suffix_of(source) not in (*PARQUET, *ARROW, *WORKBOOK) and not files.is_folder(source)


def is_gzipped(path: files.Path) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def suffix_of(path: files.Path) -> str:
    """Returns the end of the name that tells a file's format: `.csv` for `a.CSV.gz`."""
    return os.path.splitext(_COMPRESSION.sub("", os.fspath(path).lower()))[1]


def read_lines(path: files.Path, encoding: str = "utf-8", cut_long: bool = False) -> Iterator[str]:
    """Yields each line with its end: LF, CRLF or CR. A file named `.gz` is unpacked.

    A byte-order mark overrides `encoding`. A line beyond the limit is refused, or with `cut_long`
    comes in pieces.
    """
    number, longest = 1, MAX_LINE_LENGTH if cut_long else MAX_LINE_LENGTH + 1
    is_proven = False  # Whether a line above was more than ASCII, and yet fitted the encoding.
    with files.reading(path) as stream:
        content = gzip.GzipFile(fileobj=stream) if is_gzipped(path) else stream
        try:
            marked = json.detect_encoding(cast(io.BufferedReader, content).peek(4))
            encoding = encoding if marked == "utf-8" else marked
            # Bad bytes are let through as surrogates, so that the error can name their line.
            text = io.TextIOWrapper(content, encoding, "surrogateescape", newline="")
            while line := text.readline(longest):
                if problem := _fault(line, encoding, is_proven):
                    raise error_at(path, number, problem)
                is_proven = is_proven or not line.isascii()
                number += line[-1] in "\r\n"
                yield line.lstrip("\ufeff")  # Files that were joined have marks further down.
        except (EOFError, gzip.BadGzipFile, zlib.error, UnicodeError) as error:
            raise XLNetError(f"{path} is cut off or damaged. Copy it again. ({error})") from None


def first_lines(path: files.Path, encoding: str, count: int) -> list[str]:
    """Returns the first lines that are not blank, stripped."""
    filled = filter(None, map(str.strip, read_lines(path, encoding, cut_long=True)))
    if lines := list(itertools.islice(filled, count)):
        return lines
    raise XLNetError(f"{path} is empty.")


def check_unpacked_size(path: files.Path) -> None:
    """Refuses gzipped text that is too large to hold, and holds none of it to find that out."""
    if is_gzipped(path):
        with files.reading(path) as stream, contextlib.suppress(EOFError, OSError, zlib.error):
            if gzip.GzipFile(fileobj=stream).seek(MAX_UNPACKED_BYTES + 1) > MAX_UNPACKED_BYTES:
                raise too_large(path)


def too_large(source: Source) -> XLNetError:
    return XLNetError(
        f"{source} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB, the limit for compressed "
        "data that is held in memory. Take a part of it, or unpack it into JSON Lines or CSV."
    )


def _fault(line: str, encoding: str, is_proven: bool) -> str | None:
    if "\0" in line:
        return (
            "a NUL byte, so this is not plain text. Unpack an archive, and end the name of a table "
            "in .parquet, .arrow or .xlsx, or of gzipped text in .gz, if it is one. Save any other "
            "workbook as CSV."
        )
    if len(line) > MAX_LINE_LENGTH:
        return TOO_LONG
    if not line.isascii() and (byte := _UNDECODED_BYTE.search(line)):
        problem = f"the byte 0x{ord(byte[0]) & 0xFF:02X} is not {encoding} text."
        is_utf8 = codecs.lookup(encoding).name.startswith("utf-8")
        if is_proven and is_utf8:
            return f"{problem} The lines above are, so this one is damaged. Mend or delete it."
        other = flag("encoding", "cp1252" if is_utf8 else "utf-8")
        return f"{problem} The line may be damaged, or the file may need {other}."
    return None


class ReadWarnings:
    """Counts the lines of a file that were skipped or mended, and keeps the first of each kind."""

    def __init__(self, path: Source) -> None:
        self.layout = ""
        """How the reader understood the file, in words."""
        self.tool = ""
        """Whose layout its rows have, if they are not plain ones."""
        self._path = path
        self._counts: collections.Counter[str] = collections.Counter()
        self._first: dict[str, str] = {}

    def add(self, kind: str, line: int, content: str = "") -> None:
        """Counts a line. `kind` reads as the heading of a count: "Empty rows skipped"."""
        self._counts[kind] += 1
        if kind not in self._first:
            shown = f": {content[:80]!r}" if content else "."
            self._first[kind] = f"{_unit(self._path)} {line}{shown}"

    def report(self) -> None:
        if self.layout:
            tool = self.tool and f" Its rows are as {self.tool} writes them."
            _log.info("Read %s as %s.%s", self._path, self.layout, tool)
        for kind, count in self._counts.items():
            _log.warning(
                "%s in %s: %d. The first is %s", kind, self._path, count, self._first[kind]
            )
