"""A trained model over a file of any length."""

import contextlib
import functools
import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import ChangedSettings, PredictOptions
from xlnet_tf.config.tables import TableOptions
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.tables import count_rows, is_plain_text, read_table, write_records
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.loading import open_predictor
from xlnet_tf.tasks.task import Task

_log = logging.getLogger(__name__)

_HINT = "Name the task's columns with --input_columns."


def predict_file(given: Given) -> None:
    """Writes a row of `output_file` for each of `input_file`."""
    options = given.get(PredictOptions)
    changed = Given(given.among(ChangedSettings, DeviceOptions))
    model = open_predictor(options.model_dir, options.batch_size, changed)
    inputs = PredictionInput(
        options.input_file, options.input_columns, given.get(TableOptions), model.task
    )
    to_predict, to_copy = itertools.tee(inputs)
    answers = model.answers(example for _, example in to_predict)
    rows = ({**cells, **answer} for answer, (cells, _) in zip(answers, to_copy, strict=True))
    if model.replicas.is_chief:
        write_records(options.output_file, rows)
        _log.info("Wrote %s.", options.output_file)
    else:
        for _ in rows:  # This worker still has to compute its share.
            pass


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
        count_rows(path, functools.partial(self._read, self._columns))

    def __iter__(self) -> Iterator[tuple[Mapping[str, Any], Any]]:
        return self._read(self._columns, Oddities(self._path))

    def _usual_columns(self) -> Sequence[str]:
        """Returns the training file's columns if this file has them, or else the task's fields."""
        fields = self._task.input_fields
        trained_on = getattr(self._task.settings, "text_columns", fields)
        if not is_plain_text(self._path, Columns(trained_on), self._options):
            with contextlib.suppress(XLNetError):
                next(self._read(trained_on, Oddities(self._path)), None)
                return trained_on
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
