"""A trained model over a file of any length."""

import itertools
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.lines import ReadWarnings, error_at, suffix_of
from xlnet_tf.data.options import OutputOptions, PredictionColumns, TableOptions
from xlnet_tf.data.predictions import PredictionRows, lacks_a_text, with_kept
from xlnet_tf.data.replacing import check_replaceable, has_only_columns
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import count_rows, first_row, read_table
from xlnet_tf.data.writing import check_name_to_write, write_records
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.explanation import PAGE_SUFFIXES, is_page, write_page
from xlnet_tf.inference.options import ExplanationOptions
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.loading import open_predictor, setting_flags
from xlnet_tf.options import InMemory, Values, flags_of, option, resolve
from xlnet_tf.task import Prediction, Task

_log = logging.getLogger(__name__)

_OPTIONAL_COLUMNS = (
    r"probability_.*|top_\d+(_probability)?|uncertain"
    r"|words|weights|starts|ends|segments|(baseline_)?logit|unexplained|target_label"
)
"""Those that an earlier run may have written, with other classes or other options."""
_TOKENS_THAT_REPAY_COMPILING = 4096


@dataclass(frozen=True)
class PredictOptions(ExplanationOptions, PredictionColumns, OutputOptions, TableOptions):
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
        "Add each word's weight for the prediction, found by deleting it. An --output_file "
        "that ends in .html shows them as coloured text.",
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
    overwrite = options.overwrite
    _check_replaceable(path, overwrite, (), others=".*")  # The answers' keys are not known yet.
    layout = PredictionRows(path, model.task.options, options)
    source, columns = _source(options, model.task)
    inputs = PredictionInput(source, columns, options, model.task, options)
    if inputs.count * model.task.max_length <= _TOKENS_THAT_REPAY_COMPILING:
        model.runner.expect_few()
    to_predict, to_copy = itertools.tee(inputs)
    examples = (row.example for row in to_predict)
    explain, has_page_name = options.explain, suffix_of(path) in PAGE_SUFFIXES
    if has_page_name and not explain:
        advice = f"For a page of coloured text, pass {flag('explain', True)}."
        _log.warning("%s will hold JSON Lines. %s", path, advice)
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
        may_be_pairs = task.settings.get("pair", False) is None  # A model from elsewhere.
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
