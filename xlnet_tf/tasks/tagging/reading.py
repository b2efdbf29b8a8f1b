"""Tagged text in a table: lists of words and tags, a text with spans, or a word a row."""

import bisect
import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from xlnet_tf.data.columns import Columns, Record
from xlnet_tf.data.examples import Sentence
from xlnet_tf.data.lines import Oddities, error_at, is_text
from xlnet_tf.data.literals import parsed
from xlnet_tf.data.objects import as_cell
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import first_row, is_json, read_table
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.tagging.conll import read_conll
from xlnet_tf.tasks.tagging.tags import TAG_HEADINGS, Word, as_tag, not_a_tag, sentences_of
from xlnet_tf.text.words import word_spans

_USUAL_NAMES = {
    "word_column": ("words", "tokens", "word", "token", "text"),
    "tag_column": (*TAG_HEADINGS, "spans", "entities"),
    "sentence_column": ("sentence_id", "sentence #", "sentence", "sent_id", "sentence_idx"),
}


def read_tagged(
    source: Source, options: TaggedOptions, labels: Sequence[str] | None = None, tagged: bool = True
) -> tuple[list[Sentence], tuple[str, ...]]:
    """Like `read_conll`, for a source in any layout."""
    table = _Table(source, options, tagged)
    if is_text(source) and not is_json(source, options.encoding) and not table.is_evident():
        return read_conll(source, options, labels, tagged)
    return sentences_of(source, table.rows(), labels, table.oddities)


class _Table:
    def __init__(self, source: Source, options: TaggedOptions, tagged: bool) -> None:
        self._source, self._options, self.oddities = source, options, Oddities(source)
        given = {flag: getattr(options, flag) for flag in _USUAL_NAMES}
        names = {flag: str(given[flag] or usual[0]) for flag, usual in _USUAL_NAMES.items()}
        self._words, self._tags, self._sentence = names.values()
        is_needed = {"word_column": True, "tag_column": tagged}
        self._columns = Columns(
            [name for flag, name in names.items() if is_needed.get(flag, given[flag])],
            [self._tags, self._sentence],
            hints={name: f"Set --{flag}." for flag, name in names.items()},
            aliases={names[flag]: _USUAL_NAMES[flag] for flag in names if not given[flag]},
        )

    def is_evident(self) -> bool:
        """Whether a text file is such a table. CoNLL may have a header, too."""
        by_word = dataclasses.replace(self._columns, required=[self._words, self._sentence])
        if self._options.sentence_column or first_row(self._source, by_word, self._options):
            return True
        with contextlib.suppress(XLNetError):  # CoNLL's lone quotes may be too much for a table.
            by_sentence = dataclasses.replace(self._columns, required=[self._words])
            row = first_row(self._source, by_sentence, self._options) or {}
            return any(isinstance(parsed(cell), list) for cell in row.values())
        return False

    def rows(self) -> Iterator[Word | None]:
        """Yields each word, and None between sentences."""
        records = list(read_table(self._source, self._columns, self._options, self.oddities))
        words, tags = (
            next((parsed(row[name]) for _, row in records if row.get(name, "") != ""), None)
            for name in (self._words, self._tags)
        )
        has_ids = any(row.get(self._sentence) for _, row in records)
        if not isinstance(words, list) and not isinstance(tags, list) and has_ids:
            return self._by_word(records)
        if isinstance(words, str) and isinstance(tags, str):
            raise XLNetError(
                f"{self._source} has a word a row. Name its sentences' ids with --sentence_column."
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
                yield Word(
                    line, word, self._tag(line, row[self._tags]) if self._tags in row else None
                )
            else:
                self.oddities.add("Rows without a word skipped", line)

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
                self.oddities.add("Rows without a word skipped", line)
            for index, word in enumerate(words):
                yield Word(line, word, self._tag(line, tags[index]) if tags else None)
            yield None

    def _of_spans(self, records: Iterable[Record]) -> Iterator[Word | None]:
        """Splits each text as `predict` does. A span takes all the words that it touches."""
        for line, row in records:
            text, spans = row[self._words], parsed(row.get(self._tags) or [])
            if not isinstance(text, str) or not isinstance(spans, list):
                raise error_at(self._source, line, "expected a text, and a list of its spans.")
            places = word_spans(text)
            starts, ends = ([place[side] for place in places] for side in (0, 1))
            tags = ["O" if self._tags in row else None] * len(places)
            for start, end, label in (self._span(line, span, len(text)) for span in spans):
                first, stop = bisect.bisect_right(ends, start), bisect.bisect_left(starts, end)
                if set(tags[first:stop]) != {"O"}:
                    kind = "Spans skipped that overlap another, or hold no word"
                    self.oddities.add(kind, line, text[start:end])
                    continue
                if starts[first] < start or end < ends[stop - 1]:
                    self.oddities.add("Spans that cut a word, widened to it", line, text[start:end])
                tags[first:stop] = [f"B-{label}"] + [f"I-{label}"] * (stop - first - 1)
            if not places:
                self.oddities.add("Rows without a word skipped", line)
            yield from (
                Word(line, text[a:b], tag) for (a, b), tag in zip(places, tags, strict=True)
            )
            yield None

    def _span(self, line: int, span: Any, length: int) -> tuple[int, int, str]:
        match span:
            case (
                [start, end, label]
                | {"start": start, "end": end, "label": label}
                | {"start_offset": start, "end_offset": end, "label": label}
            ) if all(str(n).isdecimal() and len(str(n)) < 10 for n in (start, end)):
                if int(start) < int(end) <= length and str(label or "").strip():
                    return int(start), int(end), str(label)
        problem = f"{span!r:.60} is not [start, end, label] in a text of {length} characters."
        raise error_at(self._source, line, problem)

    def _tag(self, line: int, cell: Any) -> str | None:
        if cell == "" and self._tags not in self._columns.required:
            return None
        if not (tag := as_tag(str(cell).strip(), self._options.tag_scheme)):
            raise not_a_tag(self._source, line, cell)
        return tag
