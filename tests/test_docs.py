"""The manual's command lines pass their commands' checks, and its links lead somewhere."""

import re
import shlex

import pytest

from run_scripts.__main__ import command
from tests.support import ROOT
from xlnet_tf.cli import flags

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    text = text.replace("$split", "train")  # The variable of a shell loop.
    for line in re.findall(r"^ *xlnet-tf (\w+ .*)", text.replace("\\\n", " "), re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        main = command(name)
        typed = flags.parse(main.flag_values(), arguments)
        for group in main.groups:
            group.check_values(typed)
        if name != "benchmark":  # Its check opens the data.
            main.check(flags.Flags(typed, main.defaults))
