"""Reads RACE, and other multiple-choice sets in its layout or in a table."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data.cells import FAILED, NULL, Cell, Missing, as_cell, parsed
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.folders import only
from xlnet_tf.data.json_fields import checked, field
from xlnet_tf.data.lines import ReadWarnings, error_at
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_whole_table
from xlnet_tf.data.weights import weights_in, with_weights
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.task import Split
from xlnet_tf.tasks.race.answer_keys import AnswerKey, letter_index, option_indices
from xlnet_tf.tasks.race.options import RaceOptions

LEVELS = ("middle", "high")
BLANK = "_"
"""Where an option goes into a question."""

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
        raise XLNetError(f"There are no questions in {folders}. Check {flag('data_dir')}.")
    return questions


def read_records(source: Source, options: RaceOptions, labelled: bool) -> Split:
    """Returns the questions of a table. A label is an option's number, its letter or its key."""
    named = {options.text_column: "text_column", options.text_pair_column: "text_pair_column"}
    option_columns = [str(name) for name in options.option_columns] or ["options"]
    named |= dict.fromkeys(option_columns, "option_columns")
    named |= {options.label_column: "label_column"} if labelled else {}
    hints = {name: f"Set {flag(option)}." for name, option in named.items() if name}
    if options.text_column:
        hints[options.text_column] += f" Without passages, pass {flag('text_column', '')}."
    warnings, questions, keys = ReadWarnings(source), list[MultipleChoice](), list[AnswerKey]()
    columns = with_weights(Columns(list(hints), hints=hints), options)
    rows = read_whole_table(source, columns, options, warnings)
    has_questions = any(cells.get(options.text_pair_column) for _, cells in rows)
    for line, cells in rows:
        try:
            texts = (options.text_column, options.text_pair_column)
            context, question = (checked(cells.get(name, ""), str, name) for name in texts)
            if isinstance(question, Missing) and has_questions:
                raise XLNetError("the question is missing.")
            listed, own_keys = _options([cells[name] for name in option_columns])
        except XLNetError as error:
            raise error_at(source, line, error) from None
        questions.append(MultipleChoice(context, question, listed, id=str(len(questions))))
        keys.append(AnswerKey(line, cells.get(options.label_column), len(listed), own_keys))
    warnings.report()
    if not questions:
        raise XLNetError(f"{source} has no questions.")
    if not labelled:
        return Split(questions)
    answers = zip(questions, option_indices(source, keys, options.first_option), strict=True)
    examples = [question._replace(answer=answer) for question, answer in answers]
    return Split(examples, weights=weights_in(source, rows, options))


def _options(cells: list[Cell]) -> tuple[tuple[str, ...], list[str]]:
    """Returns the options, and their keys if they have any.

    One cell lists the options. Of several, the last are empty where a question has fewer.
    """
    if len(cells) > 1:
        while cells and cells[-1] == "" and cells[-1] is not FAILED:
            cells.pop()
        return checked_options([cell or NULL for cell in cells], "options"), []
    match listed := parsed(cells[0]):
        case {"text": list(texts), "label": list(keys)} if len(texts) == len(keys):
            pass
        case [dict(), *_] if all(isinstance(option, dict) for option in listed):
            texts, keys = ([option.get(name) for option in listed] for name in ("text", "label"))
        case dict():
            texts, keys = list(listed.values()), list(listed)
        case _:
            texts, keys = listed, []
    return checked_options(as_cell(texts), "options"), as_cell(keys)


def require_labels(questions: Sequence[MultipleChoice], data_dir: files.Path, purpose: str) -> None:
    for question in questions:
        if question.answer is None:
            path = files.join(data_dir, question.id.rpartition(":")[0])
            raise XLNetError(f'{path} has no "answers", which {purpose} needs.')


def checked_options(options: Cell, place: str) -> tuple[str, ...]:
    """Returns a question's options, which must be a list of at least one string."""
    if not checked(options, list, place):
        raise XLNetError(f"{place} is empty: a question needs options.")
    if missing := [i for i, option in enumerate(options) if isinstance(option, Missing)]:
        raise XLNetError(f"{place}[{missing[0]}] is missing. Each option must be a text.")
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
            answer = letter_index(lists["answers"][i], len(options), f"{path}: answers[{i}]")
        text = checked(question, str, f"{path}: questions[{i}]")
        yield MultipleChoice(article, text, options, answer, level, f"{inside}:{i}")
