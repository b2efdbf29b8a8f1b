"""A user's file of texts, to be gone through more than once and never held."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from xlnet_tf import files
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.tables import count_rows, read_table
from xlnet_tf.errors import XLNetError

Result = TypeVar("Result")


class Line(NamedTuple):
    """A text, and the line on which it starts."""

    number: int
    text: str


class TextFile:
    """Plain text with a text a line, or one column of a table. Opening it checks all of it."""

    def __init__(self, path: files.Path, column: str, options: TableOptions) -> None:
        self._path, self._column, self._options = files.rereadable(path), column, options
        self._count = count_rows(self._path, self._read)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Line]:
        return self._read(Oddities(self._path))

    def map(self, function: Callable[[str], Result]) -> Iterator[Result]:
        """Yields `function` of each text. If it refuses one, the error names the line."""
        for number, text in self:
            try:
                yield function(text)
            except XLNetError as error:
                raise error_at(self._path, number, error) from None

    def _read(self, oddities: Oddities) -> Iterator[Line]:
        columns = Columns([self._column], hints={self._column: "Name it with --text_column."})
        for number, cells in read_table(self._path, columns, self._options, oddities):
            if not isinstance(text := cells[self._column], str):
                raise error_at(self._path, number, f"expected a text, not {text!r:.60}.")
            if not text.strip():
                oddities.add("Empty texts", number)
            yield Line(number, text)
