"""A sheet of an Excel workbook."""

import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import python_calamine

from xlnet_tf import files
from xlnet_tf.data import grid
from xlnet_tf.data.cells import Cell, as_cell
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.data.options import TableOptions
from xlnet_tf.errors import XLNetError, flag, unknown

MAX_UNPACKED_BYTES = 1 << 29
MAX_CELLS = 20_000_000

_FILLED_CELL = re.compile(rb"""\br=["']([A-Z]+)(\d+)["'][^<>]*(?<!/)>""")
_DAMAGE = (
    python_calamine.CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,  # An encrypted member, or an unknown compression.
    UnicodeError,
)


def read_sheet(
    path: files.Path, columns: Columns, options: TableOptions, warnings: ReadWarnings
) -> Iterator[Record]:
    name, values = _sheet(path, options.sheet)
    warnings.layout = f"the sheet {name!r} of a workbook"
    rows = ((line, list(map(_text, row))) for line, row in enumerate(values, 1))
    header = grid.Header(0, "\t", grid.numbered(len(values[0]) if values else 0))
    if options.header:
        start = itertools.islice(enumerate(values, 1), grid.MOST_TITLE_LINES + 1)
        candidates = (grid.Header(n, "\t", list(map(_text, row))) for n, row in start if any(row))
        header = grid.find_header(path, list(candidates), columns, warnings)
    below = itertools.islice(rows, header.line, None)
    return grid.read_grid(path, header, columns, below, warnings)


def _sheet(path: files.Path, name: str) -> tuple[str, list[list[Cell]]]:
    with files.reading(path) as stream:
        try:
            _check_size(path, stream)
            stream.seek(0)
            book = python_calamine.CalamineWorkbook.from_filelike(stream)
            name = name or _only_sheet(path, book)
            if name not in book.sheet_names:
                raise XLNetError(f"{path}: {unknown('sheet', name, book.sheet_names)}")
            return name, book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        except _DAMAGE as error:
            raise XLNetError(
                f"{path} is cut off, damaged, locked by a password or not an .xlsx workbook. "
                f"({error!s:.200})"
            ) from None


def _only_sheet(path: files.Path, book: python_calamine.CalamineWorkbook) -> str:
    visible = python_calamine.SheetVisibleEnum.Visible
    shown = (sheet.name for sheet in book.sheets_metadata if sheet.visible == visible)
    filled = [name for name in shown if book.get_sheet_by_name(name).height]
    if not filled:
        raise XLNetError(f"{path} is empty.")
    if len(filled) > 1:
        raise XLNetError(
            f"{path} has the sheets {', '.join(filled)}. Name one: {flag('sheet', filled[0])}."
        )
    return filled[0]


def _check_size(path: files.Path, stream: BinaryIO) -> None:
    """The library holds every cell up to the last filled one, and aborts if it cannot."""
    with zipfile.ZipFile(stream) as packed:
        if sum(member.file_size for member in packed.infolist()) > MAX_UNPACKED_BYTES:
            raise XLNetError(
                f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB. "
                "Save the sheet as CSV."
            )
        for member in (name for name in packed.namelist() if name.endswith(".xml")):
            height, letters = 0, {b"A"}
            for cell in _FILLED_CELL.finditer(packed.read(member)):
                height = max(height, int(cell[2][:20]))
                letters.add(cell[1][:20])
            if height * (width := max(map(_column_number, letters))) > MAX_CELLS:
                raise XLNetError(
                    f"{path} has a sheet of {height:,} rows and {width:,} columns, and the limit "
                    f"is {MAX_CELLS:,} cells. Delete any stray cell, or save the sheet as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[::-1]))


def _text(value: Cell) -> str:
    """A workbook stores the id 7 as 7.0."""
    return as_cell(int(value) if isinstance(value, float) and value.is_integer() else value)
