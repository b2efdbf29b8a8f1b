"""A user's file of texts, to be gone through more than once and never held."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from xlnet_tf import files
from xlnet_tf.data.cells import Missing
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.tables import count_rows, read_table
from xlnet_tf.errors import XLNetError, flag

Result = TypeVar("Result")


class Line(NamedTuple):
    """A text, and the line on which it starts."""

    number: int
    text: str


class TextFile:
    """Plain text with a text a line, or one column of a table. Opening it checks all of it.

    With `every_row`, a blank line is an empty text.
    """

    def __init__(
        self, path: files.Path, column: str, options: TableOptions, every_row: bool = False
    ) -> None:
        self._path, self._column, self._options = files.rereadable(path), column, options
        hints = {column: f"Name it with {flag('text_column')}."}
        self._columns = Columns([column], hints=hints, every_row=every_row)
        self._count = count_rows(self._path, self._read)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Line]:
        return self._read(ReadWarnings(self._path))

    def map(self, function: Callable[[str], Result]) -> Iterator[Result]:
        """Yields `function` of each text. If it refuses one, the error names the line."""
        for number, text in self:
            try:
                yield function(text)
            except XLNetError as error:
                raise error_at(self._path, number, error) from None

    def _read(self, warnings: ReadWarnings) -> Iterator[Line]:
        for number, cells in read_table(self._path, self._columns, self._options, warnings):
            if not isinstance(text := cells[self._column], str):
                raise error_at(self._path, number, f"expected a text, not {text!r:.60}.")
            if isinstance(text, Missing):
                raise error_at(
                    self._path, number, "the text is missing. Delete the row, or fill it."
                )
            if not text.strip():
                warnings.add("Empty texts", number)
            yield Line(number, text)
