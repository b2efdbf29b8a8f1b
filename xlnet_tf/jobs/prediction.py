"""A trained model over a file of any length."""

import itertools
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.explanation import ExplanationChoice, ExplanationOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import ChangedSettings, PredictOptions
from xlnet_tf.config.options import InMemory
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ReadWarnings, error_at, suffix_of
from xlnet_tf.data.options import OutputOptions, PredictionColumns, TableOptions
from xlnet_tf.data.predictions import PredictionRows, lacks_a_text, with_kept
from xlnet_tf.data.replacing import check_replaceable, has_only_columns
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import count_rows, first_row, read_table
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.explanation import PAGE_SUFFIXES, is_page, write_page
from xlnet_tf.inference.loading import open_predictor
from xlnet_tf.task import Prediction, Task

_log = logging.getLogger(__name__)

_OPTIONAL_COLUMNS = (
    r"probability_.*|top_\d+(_probability)?|uncertain"
    r"|words|weights|starts|ends|segments|(baseline_)?logit|unexplained|target_label"
)
"""Those that an earlier run may have written, with other classes or other options."""
_TOKENS_THAT_REPAY_COMPILING = 4096


def predict_file(given: Given) -> None:
    """Writes a row of `output_file` for each of `input_file`, or one for `text`."""
    options, extra = given.get(PredictOptions), given.get(PredictionColumns)
    changed = Given(given.among(ChangedSettings, DeviceOptions))
    model = open_predictor(options.model_dir, options.batch_size, changed)
    has_file = options.output_file not in ("", files.STANDARD_STREAM)
    path = options.output_file if has_file else "/dev/stdout"
    overwrite = given.get(OutputOptions).overwrite
    _check_replaceable(path, overwrite, (), others=".*")  # The answers' keys are not known yet.
    layout = PredictionRows(path, model.task.settings, extra)
    source, columns = _source(options, model.task)
    inputs = PredictionInput(source, columns, given.get(TableOptions), model.task, extra)
    if inputs.count * model.task.max_length <= _TOKENS_THAT_REPAY_COMPILING:
        model.runner.expect_few()
    to_predict, to_copy = itertools.tee(inputs)
    examples = (row.example for row in to_predict)
    explain, has_page_name = given.get(ExplanationChoice).explain, suffix_of(path) in PAGE_SUFFIXES
    if has_page_name and not explain:
        advice = f"For a page of coloured text, pass {flag('explain', True)}."
        _log.warning("%s will hold JSON Lines. %s", path, advice)
    answers: Iterator[Any] = (
        model.explanations(examples, given.get(ExplanationOptions))
        if explain
        else model.answers(examples)
    )
    answered = zip(answers, to_copy, strict=True)
    if not model.runner.is_chief:
        for _ in answered:  # This worker still has to compute its share.
            pass
        return
    answer, row = first = next(answered)
    inputs_names = itertools.chain(*model.task.input_columns)
    _check_replaceable(path, overwrite, {*layout.row(row.fields, answer, row.cells), *inputs_names})
    rows = itertools.chain([first], answered)
    if explain and has_page_name:
        shown = ((answer, row) for answer, row in rows if not lacks_a_text(row.fields))
        write_page(path, ((answer, _beside(answer, row, layout)) for answer, row in shown))
    else:
        write_records(path, (layout.row(row.fields, answer, row.cells) for answer, row in rows))
    if has_file:
        _log.info("Wrote %s.", path)


def _check_replaceable(
    path: str, overwrite: bool, columns: Collection[str], others: str = _OPTIONAL_COLUMNS
) -> None:
    """Every answer says whether it was `truncated`, which marks a file of predictions."""

    def is_ours() -> bool:
        return is_page(path) or has_only_columns(path, "truncated", columns, others)

    check_replaceable(path, overwrite, is_ours)


def _beside(answer: Prediction, row: "Input", layout: PredictionRows) -> dict[str, Any]:
    """Returns the columns that `keep_columns` and `top_k` add to the texts and the answer."""
    columns = layout.row(row.fields, answer, row.cells)
    return {k: v for k, v in columns.items() if k not in answer and k not in row.fields}


def _source(options: PredictOptions, task: Task) -> tuple[Source, Sequence[str]]:
    """Returns the inputs, and their columns if those are known."""
    if options.text is None:
        return files.rereadable(options.input_file), options.input_columns
    texts = [text for text in (options.text, options.text_pair) if text is not None]
    names = next((names for names in task.input_columns if len(names) == len(texts)), None)
    if names is None:
        ways = {1: f"{flag('text')} alone", 2: f"{flag('text')} and {flag('text_pair')}"}
        how = ways.get(len(task.input_fields), flag("input_file"))
        raise XLNetError(f"This model reads {' and '.join(task.input_fields)}. Give {how}.")
    return InMemory(flag("text"), [dict(zip(names, texts, strict=True))]), names


class Input(NamedTuple):
    fields: Mapping[str, Any]
    """The task's, under the source's names."""
    example: Any
    cells: Mapping[str, Any]
    """Those, and the ones to keep."""


class PredictionInput:
    """Yields each row of a source. Opening it checks all of it, and holds none."""

    def __init__(
        self,
        source: Source,
        columns: Sequence[str],
        options: TableOptions,
        task: Task,
        extra: PredictionColumns,
    ) -> None:
        self._source, self._options, self._task, self._extra = source, options, task, extra
        fields = task.input_fields
        may_be_pairs = getattr(task.settings, "pair", False) is None  # A model from elsewhere.
        if len(columns) not in (0, len(fields), 2 * may_be_pairs):
            raise XLNetError(
                f"{flag('input_columns')} needs a name for each of: {', '.join(fields)}."
            )
        self._columns = columns or self._usual_columns()
        self.count = count_rows(source, self._read)

    def __iter__(self) -> Iterator[Input]:
        return self._read(ReadWarnings(self._source))

    def _usual_columns(self) -> Sequence[str]:
        """Returns the training file's columns if this file has them, or else the task's fields."""
        fields = self._task.input_fields
        for names in self._task.input_columns:
            if names != fields and first_row(self._source, Columns(names), self._options):
                return names
        return fields

    def _read(self, warnings: ReadWarnings) -> Iterator[Input]:
        hint = f"Name the task's columns with {flag('input_columns')}."
        wanted = Columns(self._columns, hints=dict.fromkeys(self._columns, hint))
        wanted = with_kept(wanted, self._extra)
        for number, cells in read_table(self._source, wanted, self._options, warnings):
            fields = {name: cells[name] for name in self._columns}
            if lacks_a_text(fields):
                warnings.add("Rows without a text, which get no answer", number)
            try:
                example = self._task.example([cells[name] for name in self._columns])
            except XLNetError as error:
                raise error_at(self._source, number, error) from None
            yield Input(fields, example, cells)
