"""Reads SQuAD 1.1 and 2.0, other sets in their format, and tables with a question a row."""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xlnet_tf.data.cells import Cell, Missing, parsed
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.json_fields import checked, field
from xlnet_tf.data.json_lines import whole_document
from xlnet_tf.data.lines import (
    DELIMITER_OF_SUFFIX,
    ReadWarnings,
    error_at,
    is_text,
    place_in,
    suffix_of,
)
from xlnet_tf.data.options import ExampleOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import read_whole_table
from xlnet_tf.data.weights import Weights, weights_in
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import InMemory

_FIELDS = ("question", "answers", "id", "is_impossible", "qas")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}


class Answer(NamedTuple):
    text: str
    start: int
    """Where the file says that the text is. That may be wrong, or -1."""

    def find(self, context: str) -> int | None:
        """Returns the place nearest to `start` at which `context` has this text, if it has it."""
        if self.start >= 0 and context.startswith(self.text, self.start):
            return self.start
        places = (match.start() for match in re.finditer(re.escape(self.text), context))
        return min(places, key=lambda place: abs(place - self.start), default=None)


class Question(NamedTuple):
    context: str
    question: str
    answers: tuple[Answer, ...] | None = None
    """Empty if the passage does not answer the question; None if it is not labelled."""
    id: str = ""


def read_questions(path: Source, options: ExampleOptions | None = None) -> list[Question]:
    """Returns a file's questions in order. Those without an id get their number, from 0."""
    questions, any_labelled = [], False
    for number, (record, context, place) in enumerate(_records(path, options or ExampleOptions())):
        text = field(record, "question", str, place)
        impossible = record.get("is_impossible") or False
        checked(impossible, bool, f'{place}: "is_impossible"')
        answers = () if impossible else _answers(record, place)
        questions.append(Question(context, text, answers, str(record.get("id", number))))
        any_labelled = any_labelled or impossible or bool(answers)
    if not questions:
        raise XLNetError(f"{path} has no questions.")
    if not any_labelled:  # Test sets often have an empty list of answers for every question.
        return [question._replace(answers=None) for question in questions]
    return questions


def read_weights(source: Source, options: ExampleOptions) -> Weights:
    """Returns each question's own weight. An error counts the questions from 0."""
    if not options.weight_column:
        return None
    column = Columns([options.weight_column])
    rows = (column.pick(record) for record, _, _ in _records(source, options))
    return weights_in(InMemory(str(source), ()), map(Record, itertools.count(), rows), options)


def require_labels(questions: Sequence[Question], path: Source, purpose: str) -> None:
    for question in questions:
        if question.answers is None:
            raise XLNetError(
                f"{path}: question {question.id!r} has no gold answer, which {purpose} needs. "
                'Give it "answers", or "is_impossible": true.'
            )


def require_distinct_ids(questions: Sequence[Question], path: Source) -> None:
    [(commonest, count)] = collections.Counter(q.id for q in questions).most_common(1)
    if count > 1:
        raise XLNetError(
            f"{path}: {count} questions have the id {commonest!r}. Answers are written by id, "
            "so give each question its own."
        )


def _records(source: Source, options: ExampleOptions) -> Iterator[tuple[Cell, str, str]]:
    """Yields each question's JSON, its passage, and its place in the source."""
    items: object = source.rows if isinstance(source, InMemory) else None
    if is_text(source) and suffix_of(source) not in DELIMITER_OF_SUFFIX:
        items = whole_document(source, options.encoding)
    name = "data" if isinstance(items, dict) and "data" in items else ""
    if isinstance(items, dict):  # Without "data", it is JSON Lines of one line.
        items = (
            field(items, "data", list, str(source)) if name or "context" not in items else [items]
        )
    if isinstance(items, list) and (name or _has_articles(items)):
        for index, item in enumerate(items):
            yield from _questions_in(item, f"{source}, {name}[{index}]")
        return
    if isinstance(items, list):
        source = InMemory(str(source), items)
    warnings = ReadWarnings(source)
    columns = Columns(["context"], [*_FIELDS, *filter(None, [options.weight_column])])
    for line, cells in read_whole_table(source, columns, options, warnings):
        if not cells["context"]:
            raise error_at(source, line, "the context is missing.")
        yield from _questions_in(_typed(cells), place_in(source, line))
    warnings.report()


def _has_articles(items: list[object]) -> bool:
    return any(isinstance(item, dict) and "paragraphs" in item for item in items[:1])


def _typed(cells: dict[str, Cell]) -> dict[str, Cell]:
    """Returns a table's row as SQuAD's JSON would have it."""
    row = {
        name: cell
        for name, cell in cells.items()
        if cell != "" or (name == "question" and not isinstance(cell, Missing))
    }
    row |= {name: parsed(row[name]) for name in ("answers", "qas") if name in row}
    if "is_impossible" in row:
        row["is_impossible"] = _TRUTH.get(str(row["is_impossible"]).lower(), row["is_impossible"])
    return row


def _questions_in(item: Cell, place: str) -> Iterator[tuple[Cell, str, str]]:
    """`item` is an article, a paragraph, or a question that has its own passage."""
    if "paragraphs" in checked(item, dict, place):
        for index, paragraph in enumerate(field(item, "paragraphs", list, place)):
            yield from _questions_in(paragraph, f"{place}.paragraphs[{index}]")
        return
    context = field(item, "context", str, place)
    if "qas" not in item:
        yield item, context, place
        return
    for index, record in enumerate(field(item, "qas", list, place)):
        yield record, context, f"{place}.qas[{index}]"


def _answers(record: dict[str, Cell], place: str) -> tuple[Answer, ...] | None:
    if record.get("answers") is None:
        return None
    if isinstance(record["answers"], dict):  # Hugging Face's data sets have a list a field.
        texts = field(record["answers"], "text", list, f"{place}.answers")
        starts = itertools.chain(record["answers"].get("answer_start") or (), itertools.repeat(-1))
        listed = [{"text": t, "answer_start": s} for t, s in zip(texts, starts, strict=False)]
    else:
        listed = field(record, "answers", list, place)
    answers = (_answer(answer, f"{place}.answers[{i}]") for i, answer in enumerate(listed))
    return tuple(answer for answer in answers if answer.text)


def _answer(record: Cell, place: str) -> Answer:
    text = field(record, "text", str, place)
    start = record.get("answer_start")
    if isinstance(start, str) and re.fullmatch(r"\s*[0-9]{1,15}(\.0*)?\s*", start):
        start = float(start)
    if not isinstance(start, int | float) or not 0 <= start < float("inf"):
        return Answer(text.strip(), -1)
    return Answer(text.strip(), int(start) + len(text) - len(text.lstrip()))
