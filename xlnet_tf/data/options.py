"""How users' text files and tables are read, where the files themselves do not say."""

import io
from dataclasses import dataclass

from xlnet_tf.data.cells import as_cell
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Options, option, run_option, setting

NO_DELIMITER = "none"


@dataclass(frozen=True)
class EncodingOptions(Options):
    """For any text file."""

    section = "Reading files"

    encoding: str = option(
        "utf-8", "Encoding of input files that have no byte-order mark, such as cp1252."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except LookupError:
            raise XLNetError(
                f"{flag('encoding', self.encoding)} is not a text encoding. Try utf-8 or cp1252."
            ) from None


@dataclass(frozen=True)
class TableOptions(EncodingOptions):
    """For CSV, TSV and workbooks."""

    delimiter: str | None = option(
        None,
        "The character between a table's cells, or `tab`; by default, as in its header. "
        "With `none`, each line is one text.",
    )
    quoting: bool | None = option(
        None,
        "Whether a cell may be wrapped in double quotes. By default it may, "
        "except in a tab-separated file whose quotes turn out to be ordinary text.",
    )
    header: bool = option(True, "Whether a table has one. If not, columns go by number, from 1.")
    sheet: str = option("", "The sheet to read, of a workbook that has several.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delimiter in ("tab", r"\t"):
            self._set("delimiter", "\t")
        mark = self.delimiter
        if mark is not None and mark != NO_DELIMITER and (len(mark) != 1 or mark in '"\r\n'):
            raise XLNetError(
                f"{flag('delimiter')} must be `tab`, `none`, or one character other than a quote "
                f"or a line end, not {mark!r}."
            )


@dataclass(frozen=True)
class ExampleOptions(TableOptions):
    """For the examples of any task."""

    weight_column: str = run_option(
        "", "The column that says how much each example counts in training, from 0 up."
    )
    decimal_mark: str | None = option(
        None,
        "The decimal mark of numeric labels and of weights. By default, the one that fits all.",
        choices=(".", ","),
    )


@dataclass(frozen=True)
class LabelOptions(Options):
    """For data whose labels have names."""

    section = "Reading files"

    labels: tuple[str, ...] = setting(
        (),
        "The classes, or kinds of entity, in their order. By default, the training data's.",
        inherited="with its labels",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        names = tuple(str(as_cell(label)).strip() for label in self.labels)
        if "labels" in self.given and ("" in names or len(set(names)) < len(names)):
            raise XLNetError(f"{flag('labels')} must name each class once, not {[*names]!r:.200}.")
        if "labels" in self.given:
            self._set("labels", names)


@dataclass(frozen=True)
class LabelledTableOptions(LabelOptions, ExampleOptions):
    """For tables with a column of labels."""

    label_separator: str | None = option(
        None,
        "What stands between several labels in a cell. By default, whichever of , ; | # is there.",
    )
    skip_labels: tuple[str, ...] = option(
        (), "Labels that stand for none, such as -1. Training and scoring leave their rows out."
    )


@dataclass(frozen=True)
class TaggedOptions(LabelOptions, ExampleOptions):
    """For CoNLL files, and tables of tagged text."""

    word_column: str | int | None = option(
        None, "The words' column: its name, or its number from 1. By default, the usual one."
    )
    tag_column: str | int | None = option(
        None, "The column of the tags, or of the spans, likewise. In CoNLL, the one with entities."
    )
    sentence_column: str | int | None = option(
        None, "In a table with a word a row, the column that says which sentence it is in."
    )
    tag_scheme: str = option(
        "iob",
        "iob is any scheme with prefixes, such as B-PER. In io, a run of one label is an entity. "
        "With words, each word has a tag of its own, such as its part of speech.",
        choices=("iob", "io", "words"),
    )
    widen_spans: bool = option(
        False, "Widen spans to whole words even if most cut one, as wrong offsets would."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("word_column", "tag_column", "sentence_column"):
            column = "" if getattr(self, name) is None else str(getattr(self, name)).strip()
            self._set(name, column or None)


@dataclass(frozen=True)
class TextColumns(Options):
    """Where a table, or each JSON object, has an example's parts."""

    section = "Reading files"

    text_column: str = setting("text", "The column of the text.", decides_weights=False)
    text_pair_column: str = setting(
        "",
        "The column of the second text, for pairs. By default `text_pair`, if that has any.",
        decides_weights=False,
    )
    label_column: str = setting(
        "label",
        "The column of the labels. It may list several, with commas: one for each number with "
        "--is_regression, or one of 0 and 1 for each class with --multi_label.",
        decides_weights=False,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({self.text_column, self.text_pair_column, self.label_column}) < 3:
            raise XLNetError(
                f"{flag('text_column')}, {flag('text_pair_column')} and {flag('label_column')} "
                "must differ."
            )

    @property
    def text_columns(self) -> tuple[str, ...]:
        return (self.text_column, *filter(None, [self.text_pair_column]))


@dataclass(frozen=True)
class RankingTableOptions(ExampleOptions):
    """For tables of queries and candidates."""

    query_id_column: str = option(
        "", "The column of the queries' ids. By default, rows with the same text are one query."
    )
    candidate_id_column: str = option(
        "", "The column of the candidates' ids. By default, they are numbered within each query."
    )
    negative_column: str = option(
        "",
        "For triples without labels, the column of a candidate that is not relevant. "
        "That of --text_pair_column is.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.negative_column and self.candidate_id_column:
            raise XLNetError(
                f"A triple has two candidates, so it takes no {flag('candidate_id_column')}."
            )


@dataclass(frozen=True)
class PredictionColumns(Options):
    """What a file of predictions holds, beside the inputs and the answers."""

    section = "Scoring and predicting"

    keep_columns: tuple[str, ...] = option(
        (), "Columns of the input to copy, such as an id. That of the labels also adds `error`."
    )
    top_k: int | None = option(
        None, "Name this many likeliest classes, in place of a column for each class.", minimum=1
    )


@dataclass(frozen=True)
class OutputOptions(Options):
    """For a command that writes a file."""

    overwrite: bool = option(
        False, "Replace what is at the output's path, even if this command did not write it."
    )
