"""Rows of cells under a header, as CSV, TSV and workbooks have them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data.columns import Columns, MissingColumn, Record
from xlnet_tf.data.lines import Oddities, error_at, place_in
from xlnet_tf.errors import XLNetError

MOST_TITLE_LINES = 50

Rows = Iterable[tuple[int, list[str]]]
"""Each row's cells, after the number of its first line."""

_NO_HEADER = " If the file has no header, pass --header=False and give columns by number, from 1."


class Header(NamedTuple):
    line: int
    """0 in a file that has none."""
    delimiter: str
    names: Sequence[str]


def numbered(width: int) -> list[str]:
    return [str(number) for number in range(1, width + 1)]


def find_header(
    path: files.Path, candidates: Iterable[Header], columns: Columns, oddities: Oddities
) -> Header:
    """Returns the first with the required columns, or else the one most like a header."""
    above: list[Header] = []
    for header in candidates:
        if not columns.missing(header.names):
            for line, delimiter, cells in above:
                if delimiter == header.delimiter and not is_blank(cells):
                    title = delimiter.join(filter(None, cells)).strip()
                    oddities.add("Lines above the header skipped", line, title)
            return header
        above.append(header)
    if not above:
        raise XLNetError(f"{path} is empty.")
    return min(above, key=lambda h: (len(columns.missing(h.names)), h.line, -len(h.names)))


def places_of(path: files.Path, header: Header, columns: Columns) -> dict[str, int]:
    try:
        columns.require(header.names)
        return columns.find(header.names)
    except MissingColumn as error:
        advice = _NO_HEADER if header.line else ""
        raise MissingColumn(f"{place_in(path, header.line or 1)}: {error}{advice}") from None
    except XLNetError as error:
        raise error_at(path, header.line, error) from None


def read_grid(
    path: files.Path, header: Header, places: dict[str, int], rows: Rows, oddities: Oddities
) -> Iterator[Record]:
    """Yields the cells at `places` of the rows below the header."""
    width = len(header.names)
    for line, cells in rows:
        if is_blank(cells):
            oddities.add("Empty rows skipped", line)
        elif not is_blank(cells[width:]):
            raise error_at(
                path,
                line,
                f"{len(cells)} cells for {width} columns. Put double quotes around a cell that "
                f"holds {header.delimiter!r}, or see --delimiter and --quoting.",
            )
        elif cells == header.names and width > 1:
            oddities.add("Repeated headers skipped", line)
        else:
            if len(cells) < width:
                oddities.add("Rows cut short", line, header.delimiter.join(cells))
                cells += [""] * (width - len(cells))
            yield Record(line, {name: cells[place] for name, place in places.items()})


def is_blank(cells: Iterable[str]) -> bool:
    return not any(map(str.strip, cells))
