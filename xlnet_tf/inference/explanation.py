"""An explanation as its user holds it: plain values, which a notebook shows as coloured text."""

import html
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xlnet_tf import files

PAGE_SUFFIXES = (".html", ".htm")

_RAISES, _LOWERS = "230, 130, 0", "30, 130, 255"
"""Orange and blue, which stay apart under every common kind of colour blindness."""
_MOST_OPACITY = 0.6
"""The page shows through, so that its own colour of text can be read in light and dark themes."""
_NO_MATH = "tex2jax_ignore mathjax_ignore"
"""Or a notebook would typeset whatever stands between two dollar signs."""

_PAGE_START = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Explanations</title>
<body style="font-family: system-ui, sans-serif; max-width: 50em; margin: 2em auto; padding: 0 1em">
"""
_PAGE_END = "</body>\n</html>\n"


class Explanation(dict[str, Any]):
    """A prediction with its words' weights. `Predictor.explain` lists the keys.

    Attributes:
        texts: The text, or the two, that `starts` and `ends` count in.
    """

    def __init__(self, values: Mapping[str, object], texts: Sequence[str]) -> None:
        super().__init__(values)
        self.texts = tuple(texts)

    def _repr_html_(self) -> str:
        return Explanations([self])._repr_html_()


class Explanations(list[Explanation]):
    """A list that a notebook shows as coloured text, also when sliced."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Explanations(found) if isinstance(index, slice) else found

    def _repr_html_(self) -> str:
        return "".join([_legend(), *(_block(explanation, {}) for explanation in self)])


def write_page(path: files.Path, shown: Iterable[tuple[Explanation, Mapping[str, object]]]) -> None:
    """Writes an HTML page of explanations, each with any other columns to show above it."""
    files.remove_drafts(path)
    with files.writing_text(path) as page:
        page.write(_PAGE_START + _legend())
        for explanation, columns in shown:
            page.write(_block(explanation, columns))
        page.write(_PAGE_END)


def is_page(path: files.Path) -> bool:
    """Whether `write_page` wrote this file."""
    with files.reading(path) as stream:
        return b"<title>Explanations</title>" in stream.read(len(_PAGE_START))


def _legend() -> str:
    raises, lowers = _coloured("raises", 1, ""), _coloured("lowers", -1, "")
    return f"<p>A word {raises} or {lowers} the logit. Point at it for its weight.</p>\n"


def _block(explanation: Explanation, columns: Mapping[str, object]) -> str:
    facts = " ".join(
        f'<span style="display: inline-block; margin-right: 1em">{html.escape(name)} '
        f"<b><bdi>{html.escape(_in_words(value))}</bdi></b></span>"
        for name, value in [*_headline(explanation).items(), *columns.items()]
    )
    texts = "".join(
        '<div dir="auto" style="white-space: pre-wrap; overflow-wrap: anywhere; line-height: 1.8">'
        f"{''.join(_runs(explanation, segment))}</div>"
        for segment in range(len(explanation.texts))
    )
    return (
        f'<div class="{_NO_MATH}" style="padding: 0.6em 0; border-top: 1px solid #8886">'
        f'<div style="font-size: 0.85em; opacity: 0.8">{facts}</div>{texts}</div>\n'
    )


def _headline(explanation: Explanation) -> dict[str, object]:
    facts = {name: explanation[name] for name in ("label", "score") if name in explanation}
    facts |= {name: True for name in ("uncertain", "truncated") if explanation.get(name)}
    target = explanation.get("target_label")
    logit = "logit" if target in (None, explanation.get("label")) else f"logit of {target}"
    facts[logit] = " → ".join(_in_words(explanation[k]) for k in ("baseline_logit", "logit"))
    return facts | {"unexplained": explanation["unexplained"]}


def _runs(explanation: Explanation, segment: int) -> Iterator[str]:
    """Yields all of one text: its words, what is between them, and what the model did not read."""
    text, done = explanation.texts[segment], 0
    largest = max(map(abs, explanation["weights"]), default=0) or 1
    words = zip(*(explanation[k] for k in ("segments", "starts", "ends", "weights")), strict=True)
    for own_segment, start, end, weight in words:
        if own_segment == segment:
            yield html.escape(text[done:start])
            yield _coloured(text[start:end], weight / largest, f"{weight:+z.3f}")
            done = end
    if text[done:].strip():
        yield f'<span title="Not read" style="opacity: 0.5">{html.escape(text[done:])}</span>'


def _coloured(word: str, strength: float, title: str) -> str:
    """`strength` is from -1 to 1. A line under the word shows its sign without colour."""
    colour, opacity = _RAISES if strength > 0 else _LOWERS, _MOST_OPACITY * abs(strength)
    style = f"background-color: rgba({colour}, {opacity:.2f}); border-radius: 3px"
    if strength < 0:
        style += f"; border-bottom: 2px dotted rgba({colour}, {-strength:.2f})"
    return f'<span title="{title}" style="{style}">{html.escape(word)}</span>'


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_in_words, value)) or "none"
    return f"{value:z.3f}" if isinstance(value, float) else str(value)
