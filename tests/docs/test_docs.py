"""What the manual's prose names is there: links, flags and public names."""

import inspect
import operator
import re

import pytest

import xlnet_tf
from docs import make_options
from run_scripts.__main__ import COMMANDS, command
from tests.docs.pages import DOCS, PAGES, prose, read
from tests.support import GOLDEN, read_json

# absl's own, and TF Serving's.
OTHER_FLAGS = {"help", "helpfull", "version", "flagfile", "enable_batching"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def first_column(page):
    return set(re.findall(r"^\| `(\w+)` \|", prose(page), re.MULTILINE))


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_flag_that_is_named_exists():
    known = OTHER_FLAGS.union(*(command(name).flag_values() for name in COMMANDS))
    for page in PAGES:
        assert not set(re.findall(r"`--(\w+)", prose(page))) - known, page.name


def test_the_page_of_options_is_current():
    assert read(make_options.PAGE) == make_options.page(), "Run: python -m docs.make_options"


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    linked = {DOCS / path for path in re.findall(r"\]\(([^)#]*)", prose(index))}
    assert {*DOCS.rglob("*.md")} - linked == {index}


def test_the_public_names_are_listed():
    from xlnet_tf import hub

    assert set(re.findall(r"^\| `(\w+)", prose(DOCS / "reference/api.md"), re.MULTILINE)) == {
        *xlnet_tf.__all__
    }
    assert first_column(DOCS / "guide/keras-nlp.md") == set(hub.__all__)


def test_the_reference_has_the_real_arguments_and_each_name_has_help():
    calls = re.findall(r"`(\w[\w.]*)\(([^)]*)\)`", prose(DOCS / "reference/api.md"))
    calls = [(name, listed) for name, listed in calls if name.split(".")[0] in xlnet_tf.__all__]
    assert len(calls) > 20
    for name, listed in calls:
        function = operator.attrgetter(name)(xlnet_tf)
        real = [name for name in inspect.signature(function).parameters if name != "self"]
        shown = re.findall(r"\w+", listed)
        assert shown == (real[: len(shown)] if listed.endswith("...") else real), name
        assert function.__doc__, name
    for name in set(xlnet_tf.__all__) - {"XLNetError", "__version__"}:
        assert ">>>" in getattr(xlnet_tf, name).__doc__, name


def test_every_2019_script_and_every_idle_flag_is_listed():
    text = prose(DOCS / "from-2019.md")
    for script in read_json(GOLDEN / "flags.json"):
        assert f"`python {script}.py`" in text
    for name in COMMANDS:
        rows = re.findall(rf"^\| (?:`{name}`|All that train) \|.*", text, re.MULTILINE)
        assert not command(name).ignored.keys() - set(re.findall(r"--(\w+)", str(rows))), name
