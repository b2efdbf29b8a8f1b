"""Reads RACE, and other multiple-choice sets in its layout or in a table."""

import string
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from xlnet_tf import files
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.folders import only
from xlnet_tf.data.json_fields import checked, field
from xlnet_tf.data.lines import Oddities, error_at
from xlnet_tf.data.literals import parsed
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.objects import as_cell
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_table
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.race.options import RaceOptions

LEVELS = ("middle", "high")

_SUFFIXES = (".txt", ".json")


class MultipleChoice(NamedTuple):
    context: str
    question: str
    options: tuple[str, ...]
    answer: int | None = None
    """The index of the right option; None if the question is not labelled."""
    level: str = ""
    id: str = ""
    """`split/level/file:index of the question in that file`."""


def read_split(
    data_dir: files.Path, split: str, levels: Sequence[str] = LEVELS
) -> list[MultipleChoice]:
    """Returns the questions of `<data_dir>/<split>/<level>/*.txt`, by level and file name."""
    present = only(files.join(data_dir, split), LEVELS, whole=True)
    questions = [
        question
        for level in levels
        for folder in (f"{split}/{name}" for name in present if name.lower() == level)
        for name in only(files.join(data_dir, folder), _SUFFIXES)
        for question in _read_article(data_dir, f"{folder}/{name}", level)
    ]
    if not questions:
        folders = " or ".join(files.join(data_dir, split, level) for level in levels)
        raise XLNetError(f"There are no questions in {folders}. Check --data_dir.")
    return questions


def read_records(
    source: Source, columns: RaceOptions, options: TableOptions, labelled: bool
) -> list[MultipleChoice]:
    """Returns the questions of a table. A label is an option's index, from 0, or its letter."""
    named = {columns.text_column: "text_column", columns.text_pair_column: "text_pair_column"}
    option_columns = columns.option_columns or ("options",)
    named |= dict.fromkeys(option_columns, "option_columns")
    named |= {columns.label_column: "label_column"} if labelled else {}
    hints = {name: f"Set --{flag}." for name, flag in named.items() if name}
    oddities, questions = Oddities(source), list[MultipleChoice]()
    for line, cells in read_table(source, Columns(list(hints), hints=hints), options, oddities):
        try:
            texts = (columns.text_column, columns.text_pair_column)
            context, question = (checked(cells.get(name, ""), str, name) for name in texts)
            listed = _options([cells[name] for name in option_columns])
            answer = _label_index(cells[columns.label_column], len(listed)) if labelled else None
        except XLNetError as error:
            raise error_at(source, line, error) from None
        questions.append(MultipleChoice(context, question, listed, answer, id=str(len(questions))))
    oddities.report()
    if not questions:
        raise XLNetError(f"{source} has no questions.")
    return questions


def _options(cells: list[Any]) -> tuple[str, ...]:
    """One cell lists the options. Of several, the last are empty where a question has fewer."""
    if len(cells) == 1:
        return checked_options(as_cell(parsed(cells[0])), "options")
    while cells and cells[-1] == "":
        cells.pop()
    return checked_options(cells, "options")


def require_labels(questions: Sequence[MultipleChoice], data_dir: files.Path, purpose: str) -> None:
    for question in questions:
        if question.answer is None:
            path = files.join(data_dir, question.id.rpartition(":")[0])
            raise XLNetError(f'{path} has no "answers", which {purpose} needs.')


def checked_options(options: Any, place: str) -> tuple[str, ...]:
    """Returns a question's options, which must be a list of at least one string."""
    if not checked(options, list, place):
        raise XLNetError(f"{place} is empty: a question needs options.")
    return tuple(checked(option, str, f"{place}[{i}]") for i, option in enumerate(options))


def _read_article(data_dir: files.Path, inside: str, level: str) -> Iterator[MultipleChoice]:
    path = files.join(data_dir, inside)
    record = files.read_json(path)
    article = field(record, "article", str, path)
    questions = field(record, "questions", list, path)
    lists = {"options": field(record, "options", list, path)}
    if record.get("answers"):
        lists["answers"] = field(record, "answers", list, path)
    for key, values in lists.items():
        if len(values) != len(questions):
            raise XLNetError(f'{path} has {len(questions)} "questions" but {len(values)} "{key}".')
    for i, question in enumerate(questions):
        options = checked_options(lists["options"][i], f"{path}: options[{i}]")
        answer = None
        if "answers" in lists:
            answer = _option_index(lists["answers"][i], len(options), f"{path}: answers[{i}]")
        text = checked(question, str, f"{path}: questions[{i}]")
        yield MultipleChoice(article, text, options, answer, level, f"{inside}:{i}")


def _label_index(label: Any, num_options: int) -> int:
    if str(label).strip().isalpha():
        return _option_index(label, num_options, "label")
    if (index := parse_number(str(label).strip(), ".")) not in range(num_options):
        raise XLNetError(f"label must be an index from 0 to {num_options - 1}, not {label!r:.60}.")
    return int(index or 0)


def _option_index(answer: Any, num_options: int, place: str) -> int:
    letters = list(string.ascii_uppercase[:num_options])
    letter = str(answer).strip().upper()
    if letter not in letters:
        raise XLNetError(f"{place} must be a letter from A to {letters[-1]}, not {answer!r:.60}.")
    return letters.index(letter)
