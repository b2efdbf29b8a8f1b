"""The input file of `predict`, as a task's examples."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xlnet_tf.config.tables import TableOptions
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.task import Task

_HINT = "Name the task's columns with --input_columns."


class PredictionInput:
    """Yields each row's cells with its example. Opening it checks all of it, and holds none."""

    def __init__(
        self, path: str, columns: Sequence[str], options: TableOptions, task: Task
    ) -> None:
        self._path, self._options, self._task = path, options, task
        fields = task.input_fields
        may_be_pairs = getattr(task.settings, "pair", False) is None  # A model from elsewhere.
        if len(columns) not in (0, len(fields), 2 * may_be_pairs):
            raise XLNetError(f"--input_columns needs a name for each of: {', '.join(fields)}.")
        self._columns = columns or self._usual_columns()
        oddities = Oddities(path)
        count = sum(1 for _ in self._read(self._columns, oddities))
        oddities.report()
        if not count:
            raise XLNetError(f"{path} has no examples.")

    def __iter__(self) -> Iterator[tuple[Mapping[str, Any], Any]]:
        return self._read(self._columns, Oddities(self._path))

    def _usual_columns(self) -> Sequence[str]:
        """Returns the task's fields, unless the file has only the columns of the training file."""
        fields = self._task.input_fields
        for columns in (fields, getattr(self._task.settings, "text_columns", fields)):
            with contextlib.suppress(XLNetError):
                next(self._read(columns, Oddities(self._path)), None)
                return columns
        return fields

    def _read(
        self, columns: Sequence[str], oddities: Oddities
    ) -> Iterator[tuple[Mapping[str, Any], Any]]:
        wanted = Columns(columns, hints=dict.fromkeys(columns, _HINT))
        for number, cells in read_table(self._path, wanted, self._options, oddities):
            try:
                example = self._task.example([cells[name] for name in columns])
            except XLNetError as error:
                raise error_at(self._path, number, error) from None
            yield cells, example
