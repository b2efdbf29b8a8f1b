"""A trained model over a file of any length."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import Oddities, error_at, suffix_of
from xlnet_tf.data.options import PredictionColumns, TableOptions
from xlnet_tf.data.predictions import PredictionRows, with_kept
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import count_rows, first_row, read_table
from xlnet_tf.data.writing import check_name_to_write, write_records
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.explanation import PAGE_SUFFIXES, write_page
from xlnet_tf.inference.options import ExplanationOptions
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.loading import open_predictor, setting_flags
from xlnet_tf.options import InMemory, Values, flags_of, option, resolve
from xlnet_tf.task import Prediction, Task

_log = logging.getLogger(__name__)

_HINT = "Name the task's columns with --input_columns."
_TOKENS_THAT_REPAY_COMPILING = 4096


@dataclass(frozen=True)
class PredictOptions(ExplanationOptions, PredictionColumns, TableOptions):
    section = TableOptions.section

    model_dir: str = option("", "The trained model: its folder, or one of its checkpoints.")
    input_file: str = option("", "The examples; - for standard input.")
    text: str | None = option(None, "One text to predict, in place of --input_file.")
    text_pair: str | None = option(None, "Its second text, for a model that reads two.")
    output_file: str = option(
        "", "Where to write: .csv, .tsv, .json, or else JSON Lines; - for standard output."
    )
    input_columns: tuple[str, ...] = option(
        (),
        "The input's names for the task's fields, in their order. By default, those of the "
        "training file, or else the fields' own.",
    )
    batch_size: int = option(32, "Rows in a step.", minimum=1)
    explain: bool = option(
        False,
        "Add each word's weight for the prediction. An --output_file that ends in .html shows "
        "them as coloured text.",
        section=ExplanationOptions.section,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require("model_dir")
        if self.text is None:
            self.require("input_file", "output_file", reason=f"without {flag('text')}")
            self.refuse(
                ["text_pair"], f"goes with {flag('text')}. For a file, see {flag('input_columns')}"
            )
        elif clash := {"input_file", "input_columns", "keep_columns"} & self.given:
            raise XLNetError(f"Give {flag('text')} or {flag(min(clash))}, not both.")
        if not self.explain:
            self.refuse(ExplanationOptions.rules(), f"goes with {flag('explain')}")


_OF_THE_MODEL = flags_of(DeviceOptions) | setting_flags()
FLAGS = flags_of(PredictOptions) | _OF_THE_MODEL


def predict_file(given: Values) -> None:
    """Writes a row of `output_file` for each of `input_file`, or one for `text`."""
    options = resolve(PredictOptions, given)
    if options.output_file not in ("", files.STANDARD_STREAM):
        outputs.check_file(options.output_file, given)
        check_name_to_write(options.output_file)
    changed = {name: value for name, value in given.items() if name in _OF_THE_MODEL}
    model = open_predictor(options.model_dir, options.batch_size, changed)
    has_file = options.output_file not in ("", files.STANDARD_STREAM)
    path = options.output_file if has_file else "/dev/stdout"
    layout = PredictionRows(path, model.task.options, options)
    source, columns = _source(options, model.task)
    inputs = PredictionInput(source, columns, options, model.task, options)
    if inputs.count * model.task.max_length <= _TOKENS_THAT_REPAY_COMPILING:
        model.runner.expect_few()
    to_predict, to_copy = itertools.tee(inputs)
    examples = (row.example for row in to_predict)
    explain, is_page = options.explain, suffix_of(path) in PAGE_SUFFIXES
    if is_page and not explain:
        _log.warning("%s will hold JSON Lines. For a page of coloured text, add --explain.", path)
    answers: Iterator[Any] = (
        model.explanations(examples, options)
        if explain
        else map(model.for_users, model.answers(examples))
    )
    answered = zip(answers, to_copy, strict=True)
    if not model.runner.is_chief:
        for _ in answered:  # This worker still has to compute its share.
            pass
        return
    if explain and is_page:
        write_page(path, ((answer, _beside(answer, row, layout)) for answer, row in answered))
    else:
        write_records(path, (layout.row(row.fields, answer, row.cells) for answer, row in answered))
    if has_file:
        _log.info("Wrote %s.", path)


def _beside(answer: Prediction, row: "Input", layout: PredictionRows) -> dict[str, Any]:
    """Returns the columns that `--keep_columns` and `--top_k` add to the texts and the answer."""
    columns = layout.row(row.fields, answer, row.cells)
    return {k: v for k, v in columns.items() if k not in answer and k not in row.fields}


def _source(options: PredictOptions, task: Task) -> tuple[Source, Sequence[str]]:
    """Returns the inputs, and their columns if those are known."""
    if options.text is None:
        return files.rereadable(options.input_file), options.input_columns
    texts = [text for text in (options.text, options.text_pair) if text is not None]
    names = next((names for names in task.input_columns if len(names) == len(texts)), None)
    if names is None:
        how = {1: "--text alone", 2: "--text and --text_pair"}.get(len(task.input_fields))
        raise XLNetError(
            f"This model reads {' and '.join(task.input_fields)}. Give {how or '--input_file'}."
        )
    return InMemory("--text", [dict(zip(names, texts, strict=True))]), names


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
        may_be_pairs = task.settings.get("pair", False) is None  # A model from elsewhere.
        if len(columns) not in (0, len(fields), 2 * may_be_pairs):
            raise XLNetError(f"--input_columns needs a name for each of: {', '.join(fields)}.")
        self._columns = columns or self._usual_columns()
        self.count = count_rows(source, self._read)

    def __iter__(self) -> Iterator[Input]:
        return self._read(Oddities(self._source))

    def _usual_columns(self) -> Sequence[str]:
        """Returns the training file's columns if this file has them, or else the task's fields."""
        fields = self._task.input_fields
        trained_on = self._task.input_columns[0]
        fits = len(trained_on) == len(fields)
        return (
            trained_on
            if fits and first_row(self._source, Columns(trained_on), self._options)
            else fields
        )

    def _read(self, oddities: Oddities) -> Iterator[Input]:
        wanted = Columns(self._columns, hints=dict.fromkeys(self._columns, _HINT))
        wanted = with_kept(wanted, self._extra)
        for number, cells in read_table(self._source, wanted, self._options, oddities):
            try:
                example = self._task.example([cells[name] for name in self._columns])
            except XLNetError as error:
                raise error_at(self._source, number, error) from None
            yield Input({name: cells[name] for name in self._columns}, example, cells)
