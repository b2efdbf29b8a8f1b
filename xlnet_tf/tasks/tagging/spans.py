"""Entities that are marked by their offsets in a text, as tags of the text's words."""

import bisect
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from xlnet_tf.data.cells import Cell
from xlnet_tf.data.lines import ReadWarnings
from xlnet_tf.errors import XLNetError
from xlnet_tf.text.words import word_spans

_OFFSET = re.compile(r"\d{1,9}(\.0*)?")  # pandas writes 12 as 12.0.
_UNITS = (("utf-16-le", 2), ("utf-8", 1))
"""What else offsets may count: an encoding, and its bytes a unit. Browsers count UTF-16."""


class Span(NamedTuple):
    start: int
    end: int
    label: str
    text: str | None
    """What the file says stands there."""


def tagged_words(
    text: str, marked: Sequence[Cell], line: int, warnings: ReadWarnings
) -> tuple[list[tuple[str, str]], int]:
    """Splits a text as `predict` does. A span takes all the words that it touches.

    Returns each word with its tag, and how many spans cut a word with no text to vouch for them.
    """
    places = word_spans(text)
    starts, ends = ([place[side] for place in places] for side in (0, 1))
    spans = _in_code_points(text, list(map(_span, marked)), {*starts, *ends})
    tags, unchecked = ["O"] * len(places), 0
    for start, end, label, own in sorted(spans, key=lambda span: span.start - span.end):
        first, stop = bisect.bisect_right(ends, start), bisect.bisect_left(starts, end)
        if set(tags[first:stop]) != {"O"}:
            kind = "Spans skipped that overlap a longer one, or hold no word"
            warnings.add(kind, line, text[start:end])
            continue
        if starts[first] < start or end < ends[stop - 1]:
            warnings.add("Spans that cut a word, widened to it", line, text[start:end])
            unchecked += not own
        tags[first:stop] = [f"B-{label}"] + [f"I-{label}"] * (stop - first - 1)
    return [(text[a:b], tag) for (a, b), tag in zip(places, tags, strict=True)], unchecked


def _span(marked: Cell) -> Span:
    match marked:
        case (
            [start, end, label]
            | {"start": start, "end": end, "label": label}
            | {"start": start, "end": end, "labels": [label]}
            | {"start_offset": start, "end_offset": end, "label": label}
        ) if all(_OFFSET.fullmatch(str(offset)) for offset in (start, end)):
            own = marked.get("text") if isinstance(marked, dict) else None
            start, end = int(float(start)), int(float(end))
            if start < end and label is not None and str(label).strip():
                return Span(start, end, str(label), own and str(own))
    raise XLNetError(f"{marked!r:.80} is not a span, such as [0, 3, 'PER'].")


def _in_code_points(text: str, spans: list[Span], word_edges: set[int]) -> list[Span]:
    """Takes the first unit in which each span has its own text, or without one has whole words."""

    def fits(span: Span) -> bool:
        if not span.text:
            return span.start in word_edges and span.end in word_edges
        return _squeezed(text[span.start : span.end]) == _squeezed(span.text)

    if all(span.end <= len(text) and fits(span) for span in spans):
        return spans
    # Without the span's text, bytes would too often meet the edges of words by chance.
    for encoding, size in _UNITS if all(span.text for span in spans) else _UNITS[:1]:
        units = (len(letter.encode(encoding, "surrogatepass")) // size for letter in text)
        place = {offset: n for n, offset in enumerate(itertools.accumulate(units, initial=0))}
        if all(span.start in place and span.end in place for span in spans):
            moved = [span._replace(start=place[span.start], end=place[span.end]) for span in spans]
            if all(map(fits, moved)):
                return moved
    for span in spans:
        if span.end > len(text):
            raise XLNetError(f"a span ends at {span.end}, in a text of {len(text)} characters.")
        if span.text and not fits(span):
            raise XLNetError(
                f"a span says {span.text!r:.60}, and from {span.start} to {span.end} the text has "
                f"{text[span.start : span.end]!r:.60}. Was the text changed after it was labelled?"
            )
    return spans


def _squeezed(text: str) -> str:
    """Label Studio writes a line break in a span's text as `\\n`."""
    return "".join(text.replace("\\n", "").split())
