"""The manual's pages, and the commands and snippets on them."""

import os
import re
import shlex
import textwrap
from typing import NamedTuple

from tests.support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]

_FENCE = re.compile(r"^ *```(.*)\n((?s:.*?))^ *```$", re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int
    """The number of lines above the code, on its page."""


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    text = read(page)
    return [
        Block(match[1], textwrap.dedent(match[2]), text.count("\n", 0, match.start(2)))
        for match in _FENCE.finditer(text)
    ]


def prose(page):
    return _FENCE.sub("", read(page))


def command_lines(code):
    """Returns the words of each command in a block of shell code."""
    lines = re.split(r"\n|&&", os.path.expandvars(code).replace("\\\n", " "))
    return [words for line in lines if (words := shlex.split(line, comments=True))]
