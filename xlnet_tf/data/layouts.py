"""How labelling tools and published data sets lay out their records.

A layout is a function from one of a tool's rows to plain ones, and a row of `LAYOUTS` that says
how to recognise it. A function keeps the tool's own fields, so a column may still name them.
"""

import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from xlnet_tf import files
from xlnet_tf.data.cells import Cell, parsed
from xlnet_tf.data.columns import Columns, loosely
from xlnet_tf.data.json_lines import line_values
from xlnet_tf.data.lines import ReadWarnings, error_at, is_text, suffix_of
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError

Fact = TypeVar("Fact")
Row = dict[str, Cell]
Rows = Iterable[tuple[int, Row]]
"""Each row, after the number of its line."""

LINE, BLOCK = "$line", "$block"
"""The one field of a row of plain text: a line, or the lines up to an empty one."""
LEFT_OUT = "$left_out"
"""In a plain row that is not to be learned from or scored on, this says why."""
QUERY_ID, CANDIDATE_ID = "$query_id", "$candidate_id"

_FASTTEXT_LABEL = re.compile(r"(?<![^\s,])__label__(\S+?)(?=,?(?:\s|$)|,__label__)")
_PRODIGY_ANSWERS = ("accept", "reject", "ignore")
_ENTITY_TAG = re.compile(r"O|[BIESLU]-.+")
_LABEL_STUDIO_FIELDS = {
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
}
_SCORE = Columns(["score"])
_NOT_ANNOTATED = {LEFT_OUT: "Tasks without an annotation"}


@dataclass
class Table:
    """What a layout may need to know beside one row."""

    source: Source
    columns: Columns
    read: Callable[[], Rows]
    """Gives the source's rows again, from the start."""
    _known: dict[object, Cell] = field(default_factory=dict)

    def once(self, function: Callable[..., Fact], *arguments: str) -> Fact:
        """Returns `function(table, *arguments)`, which is called only the first time."""
        if (function, arguments) not in self._known:
            self._known[function, arguments] = function(self, *arguments)
        return self._known[function, arguments]


def _label_studio(task: Row, table: Table) -> Iterator[Row]:
    """Gives a row for each annotation, or for the one that is marked as the ground truth."""
    texts = [value for value in task["data"].values() if isinstance(value, str)]
    data = ({"text": texts[0]} if len(texts) == 1 else {}) | task | task["data"]
    if asked := table.once(_questions_asked):
        data.pop("label", None)  # One that was imported with the text is not the annotators'.
    done = [one for one in _annotations(task) if not one.get("was_cancelled")]
    if not done:
        yield data | _NOT_ANNOTATED
    for annotation in [one for one in done if one.get("ground_truth")] or done:
        whole, spans = dict.fromkeys(asked) | dict(_choices(annotation)), dict[str, list[Row]]()
        for result in annotation["result"]:
            if _is_span(result.get("value")):
                spans.setdefault(result["from_name"], []).append(result["value"])
        label = {"label": whole[asked[0]]} if len(asked) == 1 else {}
        yield _with_spans(data | spans | whole | label, [*itertools.chain(*spans.values())])


def _annotations(task: Row) -> list[Row]:
    """Before version 1.0, they were called completions."""
    return parsed(task.get("annotations") or task.get("completions") or [])


def _is_span(value: Cell) -> bool:
    """Those in HTML count too, so that a tagger refuses them and does not learn their absence."""
    return isinstance(value, dict) and any(value[key] for key in value if key.endswith("labels"))


def _with_spans(row: Row, spans: list[Row]) -> Row:
    """Spans are entities, or the answers to a question. Their offsets are in the whole text."""
    answers = [{"text": span.get("text"), "answer_start": span.get("start")} for span in spans]
    passage = {"context": row.get("text")} if "question" in row else {}
    kept = {k: v for k, v in row.items() if k not in ("words", "tokens") or "text" not in row}
    return passage | kept | {"tags": spans} | ({"answers": answers} if passage else {})


def _choices(annotation: Row) -> Iterator[tuple[str, Cell]]:
    """Yields the name of each question about a whole text, and its answer."""
    for result in annotation["result"]:
        if (answer := _answer(result.get("value"))) is not None:
            yield result["from_name"], answer


def _answer(value: Cell) -> Cell:
    match value:
        case {"start": start} if start is not None:  # It is about a span.
            return None
        case {"taxonomy": list(paths)}:
            return [" / ".join(path) for path in paths]
        case dict():
            answers = map(value.get, ("choices", "rating", "number"))
            return next((answer for answer in answers if answer is not None), None)
    return None


def _questions_asked(table: Table) -> list[str]:
    annotations = (one for _, task in table.read() for one in _annotations(task))
    return list({name: None for one in annotations for name, _ in _choices(one)})


def _label_studio_short(row: Row, table: Table) -> Iterator[Row]:
    """JSON-MIN and CSV, in which a task's data and its answers stand side by side."""
    with_spans, usual_names = table.once(_own_fields)
    plain = dict(row)
    for name, cell in row.items():
        if isinstance(cell := parsed(cell), list) and cell and _answer(cell[0]) is not None:
            plain[name] = _answer(cell[0])
    plain |= {usual: plain.get(name) for usual, name in usual_names.items()}
    if with_spans:
        plain = _with_spans(plain, [s for name in with_spans for s in parsed(row.get(name) or [])])
    yield plain | ({} if row.get("annotation_id") not in (None, "") else _NOT_ANNOTATED)


def _own_fields(table: Table) -> tuple[list[str], dict[str, str]]:
    """Returns the fields that hold spans, and which field is the text or the label.

    The second is known where one of those is missing, and one field is left that nobody wants.
    """
    has_spans: dict[str, bool] = {}
    for _, row in table.read():
        for name in (n for n in row if n not in _LABEL_STUDIO_FIELDS and not has_spans.get(n)):
            cell = parsed(row[name])
            has_spans[name] = isinstance(cell, list) and any(map(_is_span, cell))
    with_spans = [name for name in has_spans if has_spans[name]]
    names = [name for name in has_spans if not has_spans[name]] + ["tags"] * bool(with_spans)
    taken = table.columns.find(names).values()
    left = [name for place, name in enumerate(names) if place not in taken and name != "tags"]
    match table.columns.missing(names), left:
        case [["text" | "words"], [name]]:
            return with_spans, {"text": name}
        case [["label" | "tags" as usual], [name]]:
            return with_spans, {usual: name}
    return with_spans, {}


def _prodigy(row: Row, table: Table) -> Iterator[Row]:
    """A table whose `answer` is itself the label loses no row."""
    answer, is_label = loosely(row.get("answer") or "ignore"), "answer" in table.columns.required
    if not is_label and answer not in _PRODIGY_ANSWERS:
        raise XLNetError(f"Prodigy's answer is accept, reject or ignore, not {answer!r:.40}.")
    is_wanted = is_label or answer == "accept"
    chosen = {"label": row["accept"]} if row.get("accept") is not None else {}
    if isinstance(spans := parsed(row.get("spans")), list):  # Each may have been judged by itself.
        chosen["spans"] = [s for s in spans if "answer" not in s or s["answer"] == "accept"]
    if "label" in row and "tags" not in row:  # That is the card's heading, and holds no spans.
        chosen["tags"] = chosen.get("spans", [])
    yield row | chosen | ({} if is_wanted else {LEFT_OUT: "Rows that were not accepted"})


def _spacy_pair(row: Row, table: Table) -> Iterator[Row]:
    yield {"text": row["1"], **row["2"]}


def _spacy_pairs(row: Row, table: Table) -> Iterator[Row]:
    """As the NER Annotator for spaCy saves them. A text that was skipped is null."""
    yield from ({"text": text, **own} for text, own in filter(None, row["annotations"]))


def _spacy_corpus(row: Row, table: Table) -> Iterator[Row]:
    """The JSON on which version 2 trained."""
    for sentence in (one for paragraph in row["paragraphs"] for one in paragraph["sentences"]):
        names = {"words": "orth", "tags": "ner", "pos": "tag"}
        yield {new: [token.get(old) for token in sentence["tokens"]] for new, old in names.items()}


def _spacy_doc(row: Row, table: Table) -> Iterator[Row]:
    """Its tokens are dropped, since a text is split into words as `predict` will split it."""
    groups = [*spans.values()] if isinstance(spans := row.get("spans"), dict) else []
    entities = groups[0] if len(groups) == 1 and not row.get("ents") else row.get("ents")
    own = {} if entities is None else {"tags": entities}
    yield own | {name: value for name, value in row.items() if name != "tokens"}


def _cats(row: Row, table: Table) -> Iterator[Row]:
    """A text may have entities too, which a tagger takes in place of its classes."""
    entities = {"tags": row["entities"]} if "entities" in row else {}
    yield {"label": row.get("cats")} | entities | row


def _doccano(row: Row, table: Table) -> Iterator[Row]:
    """Some of its versions call the text `data`. Its other exports are plain rows."""
    yield {"text": row.get("data")} | row


def _early_doccano(row: Row, table: Table) -> Iterator[Row]:
    """A label is its number in the project."""
    own = row["annotations"]
    yield {"label": [one["label"] for one in own], "tags": own} | row


def _fasttext(row: Row, table: Table) -> Iterator[Row]:
    """A label ends at a space, as fastText has it. In a CSV, it also ends at a comma."""
    is_csv = is_text(table.source) and suffix_of(table.source) == ".csv"
    line = re.sub(r"(__label__[^\s,]+),", r"\1 ", row[LINE]) if is_csv else row[LINE]
    text = _FASTTEXT_LABEL.sub("", line).strip().lstrip(", \t")
    yield {"text": text, "label": _FASTTEXT_LABEL.findall(line)}


def _conllu(row: Row, table: Table) -> Iterator[Row]:
    """Gives a list for each field, under its name and its number. Ranges are no words."""
    import conllu  # Only here, so that nothing else waits for it.

    try:
        words = [word for one in conllu.parse(row[BLOCK]) for word in one]
    except conllu.exceptions.ParseException as error:
        raise XLNetError(f"this sentence is not CoNLL-U. {error}") from None
    if words := [word for word in words if isinstance(word["id"], int)]:
        fields = {name: [word[name] for word in words] for name in words[0]}
        numbered = {str(number): own for number, own in enumerate(fields.values(), 1)}
        yield fields | numbered | {"words": fields["form"], "text": " ".join(fields["form"])}


def _is_conllu(lines: str) -> bool:
    """A file of ten columns of which one has entities is ordinary CoNLL."""
    rows = [line.split("\t") for line in lines.splitlines() if line and not line.startswith("#")]
    words = [cells for cells in rows if cells[0].isdecimal()]
    if not words or words[0][0] != "1" or len(words[0]) != 10:
        return False
    columns = list(zip(*words, strict=False))[3:]
    return not any(all(map(_ENTITY_TAG.fullmatch, column)) for column in columns)


def _mrqa(row: Row, table: Table) -> Iterator[Row]:
    for question in () if "header" in row else row["qas"]:
        answers = [
            _mrqa_answer(row["context"], one.get("text") or "", span)
            for one in question["detected_answers"]
            for span in one["char_spans"]
        ]
        asked = {"id": question["qid"], "question": question["question"], "answers": answers}
        yield asked | {"context": row["context"]}


def _mrqa_answer(context: str, own: str, span: Sequence[Cell]) -> Row:
    """Its text is what the passage has there, to the last character that the span names.

    If that is not its `own` text, it keeps its own, and is looked up like a misplaced one in SQuAD.
    MRQA found the spans by their letters, so case, marks and articles may differ.
    """
    first, last = (int(float(place)) for place in span)
    text = context[first : last + 1]
    is_shifted = loosely(own) not in loosely(text) and own in context
    shorter, longer = sorted((re.sub(r"\W", "", loosely(x)) for x in (own, text)), key=len)
    is_other = is_shifted or not text or shorter not in longer
    return {"text": own if is_other else text, "answer_start": first}


def _mrqa_question(row: Row, table: Table) -> Iterator[Row]:
    """Hugging Face's copy has a question a row, and a list for each field of the answers."""
    found = row["detected_answers"]
    detected = [
        {"text": text, "char_spans": zip(spans["start"], spans["end"], strict=True)}
        for text, spans in zip(found["text"], found["char_spans"], strict=True)
    ]
    yield from _mrqa(row | {"qas": [row | {"detected_answers": detected}]}, table)


def _beir(row: Row, table: Table) -> Iterator[Row]:
    """Looks the ids of a row of qrels up in the queries and the corpus."""
    if not table.columns.missing(list(row)):
        yield row
        return
    query_id, corpus_id = (str(row[name]).strip() for name in ("query-id", "corpus-id"))
    query = table.once(_by_id, "queries.jsonl", "query-id").get(query_id, {})
    passage = table.once(_by_id, "corpus.jsonl", "corpus-id").get(corpus_id, {})
    text = " ".join(filter(None, map(passage.get, ("title", "text"))))
    score = _SCORE.pick(row).get("score")
    own = {"query": query.get("text"), "candidate": text, "label": score}
    yield row | own | {QUERY_ID: query_id, CANDIDATE_ID: corpus_id}


def _by_id(table: Table, name: str, column: str) -> dict[str, Row]:
    """Returns those records of the file `name`, one folder up, whose `_id` is in `column`."""
    found = []
    if is_text(path := table.source):
        folder = os.path.dirname(path if files.is_remote(path) else os.path.abspath(path))
        places = (files.join(os.path.dirname(folder), name + end) for end in ("", ".gz"))
        found = list(filter(files.exists, places))
    if not found:
        raise XLNetError(f"this is BEIR's table of ids, which needs {name} one folder up.")
    pick = Columns([column]).pick
    ids = {str(pick(row)[column]).strip() for _, row in table.read()}
    records = (row for _, row in line_values(found[0], "utf-8", ReadWarnings(found[0])))
    return {row["_id"]: row for row in records if row["_id"] in ids}


def _arc(row: Row, table: Table) -> Iterator[Row]:
    """Also CommonsenseQA's and OpenBookQA's. Their first form nests the choices in the question."""
    if isinstance(question := parsed(row.get("question", row.get("question_stem"))), dict):
        row = row | {"question": question["stem"], "choices": question["choices"]}
    own = {"context": "", "question": question, "label": row.get("answerKey")}
    yield own | {"options": row.get("choices")} | row


def _exam(row: Row, table: Table) -> Iterator[Row]:
    """Hugging Face's copies of RACE, which has an article, and of MMLU."""
    own = {"context": row.get("article", ""), "options": row.get("choices")}
    yield own | {"label": row.get("answer")} | row


class Layout(NamedTuple):
    name: str
    marks: Mapping[str, type | Callable[[str], object]]
    """Fields that one of the first two rows has, by their paths, each with its type or a test."""
    plain_rows: Callable[[Row, Table], Iterable[Row]]

    def may_fit(self, headings: Collection[str]) -> bool:
        return not Columns(list(self.marks)).missing(list(headings))

    def fits(self, row: Row) -> bool:
        found = Columns(list(self.marks)).pick(row) if self.may_fit(row) else {}
        return all(path in found and _passes(found[path], t) for path, t in self.marks.items())

    def applied(self, rows: Rows, table: Table) -> Rows:
        """In a CSV, the fields that are nested come as text."""
        nested = {
            p.partition(".")[0] for p, t in self.marks.items() if "." in p or t in (list, dict)
        }
        fields = Columns([path.partition(".")[0] for path in self.marks])
        for line, row in rows:
            try:
                row = fields.pick(row) | row  # A spreadsheet may have spelled them another way.
                whole = row | {name: parsed(row[name]) for name in nested if name in row}
                found = list(self.plain_rows(whole, table))
            except XLNetError as error:
                raise error_at(table.source, line, error) from None
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                problem = f"this row is not as {self.name} writes it ({error!r:.80})."
                raise error_at(table.source, line, problem) from None
            yield from ((line, plain) for plain in found)


LAYOUTS = (
    Layout("fastText", {LINE: _FASTTEXT_LABEL.search}, _fasttext),
    Layout("CoNLL-U", {BLOCK: _is_conllu}, _conllu),
    Layout("doccano", {"annotations": list, "annotation_approver": object}, _early_doccano),
    Layout("doccano", {"id": object, "data": str, "label": object}, _doccano),
    Layout("Label Studio", {"data": dict, "annotations": list}, _label_studio),
    Layout("Label Studio", {"data": dict, "completions": list}, _label_studio),
    Layout("Label Studio", {"annotator": object, "annotation_id": object}, _label_studio_short),
    Layout("Prodigy", {"text": str, "answer": lambda a: loosely(a) in _PRODIGY_ANSWERS}, _prodigy),
    Layout("spaCy", {"1": str, "2": dict}, _spacy_pair),
    Layout("spaCy", {"classes": list, "annotations": list}, _spacy_pairs),
    Layout("spaCy", {"paragraphs.0.sentences.0.tokens": list}, _spacy_corpus),
    Layout("spaCy", {"text": str, "tokens.0.start": object}, _spacy_doc),
    Layout("spaCy", {"text": str, "cats": dict}, _cats),
    Layout("doccano", {"text": str, "cats": list}, _cats),
    Layout("MRQA", {"context": str, "qas.0.detected_answers": list}, _mrqa),
    Layout("MRQA", {"context": str, "detected_answers.char_spans": list}, _mrqa_question),
    Layout("BEIR", {"query-id": object, "corpus-id": object}, _beir),
    Layout("ARC", {"choices": object, "answerKey": object}, _arc),
    Layout("ARC", {"question.stem": str, "question.choices": list}, _arc),
    Layout("RACE", {"article": str, "options": list, "answer": object}, _exam),
    Layout("MMLU", {"subject": str, "choices": list, "answer": object}, _exam),
)
"""Every layout that fits is applied, in this order."""


def plain_rows(rows: Rows, table: Table, warnings: ReadWarnings) -> Rows:
    """Returns the rows in plain form. Those that fit no layout are plain already."""
    for layout in LAYOUTS:
        start = list(itertools.islice(rows := iter(rows), 2))
        rows = itertools.chain(start, rows)
        if any(layout.fits(row) for _, row in start):
            rows = layout.applied(rows, table)
            warnings.tool = layout.name
    return rows


def marking_columns(headings: Sequence[str]) -> set[int]:
    """Returns the places of the columns by which a table's layout may be recognised."""
    fitting = (Columns(list(layout.marks)) for layout in LAYOUTS if layout.may_fit(headings))
    return {place for marks in fitting for place in marks.find(headings).values()}


def text_unit(first_lines: Sequence[str]) -> str | None:
    """Returns `LINE` or `BLOCK` if text that starts so has a layout whose rows are those."""
    for unit, start in ((LINE, first_lines[0]), (BLOCK, "\n".join(first_lines))):
        if any(layout.fits({unit: start}) for layout in LAYOUTS):
            return unit
    return None


def text_rows(lines: Iterable[str], unit: str, every_row: bool) -> Rows:
    numbered = enumerate(lines, 1)
    if unit == LINE:
        yield from ((n, {LINE: line}) for n, line in numbered if every_row or line.strip())
        return
    for is_filled, run in itertools.groupby(numbered, lambda pair: bool(pair[1].strip())):
        if is_filled:
            numbers, block = zip(*run, strict=True)
            yield numbers[0], {BLOCK: "".join(line.rstrip("\r\n") + "\n" for line in block)}


def _passes(value: Cell, test: type | Callable[[str], object]) -> bool:
    if isinstance(test, type):
        return isinstance(value, test) or isinstance(parsed(value), test)
    return isinstance(value, str) and bool(test(value))
