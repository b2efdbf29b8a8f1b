"""Tagged text in a table: lists of words and tags, a text with spans, or a word a row."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data import layouts
from xlnet_tf.data.cells import as_cell, parsed
from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.formats import is_json, text_format
from xlnet_tf.data.lines import ReadWarnings, error_at, is_text, suffix_of
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import first_row, read_table, read_whole_table
from xlnet_tf.data.weights import Weights, shared_weight, weights_in, with_weights
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.tasks.tagging.conll import read_conll
from xlnet_tf.tasks.tagging.spans import tagged_words
from xlnet_tf.tasks.tagging.tags import (
    TAG_HEADINGS,
    UNTAGGED,
    WORD_TAG_HEADINGS,
    WORDS,
    Sentence,
    Word,
    as_tag,
    not_a_tag,
    sentences_of,
)
from xlnet_tf.text.words import word_spans

_UPOS, _WEIGHT = "upos", "$weight"
_MOST_ROWS_WITHOUT_SPANS = 1000
_USUAL_NAMES = {
    "word_column": ("words", "tokens", "word", "token", "text"),
    "tag_column": (*TAG_HEADINGS, "spans", "entities", _UPOS),
    "sentence_column": ("sentence_id", "sentence #", "sentence", "sent_id", "sentence_idx"),
}


class Tagged(NamedTuple):
    sentences: list[Sentence]
    labels: tuple[str, ...]
    """The kinds of entity, or the words' tags."""
    scheme: str
    """That of the options, or `words` if the tags are universal parts of speech."""
    weights: Weights = None


def read_tagged(
    source: Source, options: TaggedOptions, labels: Sequence[str] | None = None, tagged: bool = True
) -> Tagged:
    """Like `read_conll`, for a source in any layout."""
    table = _Table(source, options, tagged)
    if is_text(source) and not is_json(source, options.encoding) and not table.is_evident(source):
        if options.weight_column:
            raise XLNetError(
                f"{source} is CoNLL, which has no weights. Drop {flag('weight_column')}."
            )
        return Tagged(*read_conll(source, options, labels, tagged), options.tag_scheme)
    rows, labels = list(table.rows()), labels or options.labels
    found = Tagged(*sentences_of(source, rows, labels, table.scheme, table.warnings), table.scheme)
    if not options.weight_column:
        return found
    groups = ([(w.line, w.weight) for w in own if w] for _, own in itertools.groupby(rows, bool))
    return found._replace(weights=[shared_weight(source, own, "sentence") for own in groups if own])


def read_untagged(source: Source, options: TaggedOptions) -> list[Sentence]:
    """Reads a `.txt` file as raw text, a sentence a line, and any other as a test file."""
    if not is_text(source) or suffix_of(source) != ".txt":
        return [s._replace(tags=None) for s in read_tagged(source, options, tagged=False)[0]]
    rows = read_whole_table(source, Columns(["text"]), options, ReadWarnings(source))
    sentences = (Sentence(row["text"], word_spans(row["text"])) for _, row in rows)
    return [sentence for sentence in sentences if sentence.spans]


class _Table:
    def __init__(self, source: Source, options: TaggedOptions, tagged: bool) -> None:
        self._source, self._options, self.warnings = source, options, ReadWarnings(source)
        self.scheme = options.tag_scheme
        usual = _USUAL_NAMES | ({"tag_column": WORD_TAG_HEADINGS} if self.scheme == WORDS else {})
        given = {option: getattr(options, option) for option in _USUAL_NAMES}
        names = {option: str(given[option] or usual[option][0]) for option in usual}
        self._words, self._tags, self._sentence = names.values()
        is_needed = {"word_column": True, "tag_column": tagged}
        self._columns = Columns(
            [name for option, name in names.items() if is_needed.get(option, given[option])],
            [self._tags, self._sentence, _UPOS],
            hints={name: f"Set {flag(option)}." for option, name in names.items()},
            aliases={names[option]: usual[option] for option in names if not given[option]},
            every_row=not tagged,
        )

    def is_evident(self, path: files.Path) -> bool:
        """Whether a text file is such a table. CoNLL may have a header, too."""
        by_word = dataclasses.replace(self._columns, required=[self._words, self._sentence])
        if self._options.sentence_column or first_row(path, by_word, self._options):
            return True
        if text_format(path, by_word, self._options) == layouts.BLOCK:
            return True
        with contextlib.suppress(XLNetError):  # CoNLL's lone quotes may be too much for a table.
            by_sentence = dataclasses.replace(self._columns, required=[self._words])
            rows = read_table(path, by_sentence, self._options, warnings := ReadWarnings(path))
            for index, (_, row) in enumerate(itertools.islice(rows, _MOST_ROWS_WITHOUT_SPANS)):
                cells = [row.get(self._tags)] if index else row.values()  # A word may be `[1]`.
                if warnings.tool or any(isinstance(parsed(cell), list) for cell in cells):
                    return True
        return False

    def rows(self) -> Iterator[Word | None]:
        """Yields each word, and None between sentences."""
        source, options = self._source, self._options
        records = read_whole_table(
            source, with_weights(self._columns, options), options, self.warnings
        )
        for index, weight in enumerate(weights_in(source, records, options) or ()):
            records[index].cells[_WEIGHT] = weight
        words, tags = (
            next((parsed(row[name]) for _, row in records if row.get(name, "") != ""), None)
            for name in (self._words, self._tags)
        )
        if records and all(
            _UPOS in row and row[_UPOS] == row.get(self._tags) for _, row in records
        ):
            self.scheme = WORDS
        has_ids = any(row.get(self._sentence) for _, row in records)
        if not isinstance(words, list) and not isinstance(tags, list) and has_ids:
            return self._by_word(records)
        if isinstance(words, str) and isinstance(tags, str):
            raise XLNetError(
                f"{self._source} has a word a row. Name its sentences' ids with "
                f"{flag('sentence_column')}."
            )
        has_tags = isinstance(tags, list) and tags and isinstance(tags[0], str)
        return (self._of_lists if isinstance(words, list) or has_tags else self._of_spans)(records)

    def _by_word(self, records: Iterable[Record]) -> Iterator[Word | None]:
        current = None
        for line, row in records:
            if (sentence := str(row.get(self._sentence, "")).strip()) not in ("", current):
                current = sentence
                yield None
            if word := str(row[self._words]).strip():
                tag = self._tag(line, row[self._tags]) if self._tags in row else None
                yield Word(line, word, tag, row.get(_WEIGHT, 1))
            else:
                self.warnings.add("Rows without a word skipped", line)

    def _of_lists(self, records: Iterable[Record]) -> Iterator[Word | None]:
        for line, row in records:
            words, tags = (as_cell(parsed(row.get(n) or [])) for n in (self._words, self._tags))
            if not isinstance(words, list) or not all(isinstance(w, str) and w for w in words):
                problem = f"{self._words} must be a list of words, not {words!r:.60}."
                raise error_at(self._source, line, problem)
            has_tags = tags or self._tags in self._columns.required
            if not isinstance(tags, list) or (has_tags and len(tags) != len(words)):
                problem = f"{self._tags} must be a list of {len(words)}, one a word."
                raise error_at(self._source, line, problem)
            if not words:
                self.warnings.add("Rows without a word skipped", line)
            for index, word in enumerate(words):
                tag = self._tag(line, tags[index]) if tags else None
                yield Word(line, word, tag, row.get(_WEIGHT, 1))
            yield None

    def _of_spans(self, records: Iterable[Record]) -> Iterator[Word | None]:
        total, cutting = 0, list[int]()
        for line, row in records:
            text, spans = row[self._words], parsed(row.get(self._tags) or [])
            if not isinstance(text, str) or not isinstance(spans, list):
                raise error_at(self._source, line, "expected a text, and a list of its spans.")
            try:
                words, cuts = tagged_words(text, spans, line, self.warnings)
            except XLNetError as error:
                raise error_at(self._source, line, error) from None
            total += len(spans)
            cutting += [line] * cuts
            if not words:
                self.warnings.add("Rows without a word skipped", line)
            for word, tag in words:
                yield Word(line, word, tag if self._tags in row else None, row.get(_WEIGHT, 1))
            yield None
        if len(cutting) > max(2, total / 2) and not self._options.widen_spans:
            raise error_at(
                self._source,
                cutting[0],
                f"a span cuts a word, as {len(cutting)} of the {total} do, so the offsets may be "
                "for another version of the texts. If they are right, pass "
                f"{flag('widen_spans', True)}.",
            )

    def _tag(self, line: int, cell: object) -> str | None:
        if cell in ("", UNTAGGED) and self._tags not in self._columns.required:
            return None
        if not (tag := as_tag(str(cell).strip(), self.scheme)):
            raise not_a_tag(self._source, line, cell)
        return tag
