"""Writes reference/options.md from the code. In a clone: python -m docs.make_options"""

import re
from collections.abc import Iterable
from pathlib import Path

from run_scripts.__main__ import COMMANDS, command
from xlnet_tf.options import Rule

PAGE = Path(__file__).parent / "reference/options.md"

_INTRODUCTION = """\
# Options

This page lists every option. A command takes it as a flag, as in `--learning_rate=2e-5`, and
[the matching Python call](api.md#jobs) takes it as a keyword, as in `learning_rate=2e-5`. A list is
written with commas in a flag. A value that a model or a run has stored comes before the default.
*Chosen* marks [a default that follows the data](../guide/fine-tuning.md#what-the-defaults-are).
Where the default is empty, the option is off or its meaning says what happens without it.

`python -m docs.make_options` writes this page from the code."""

_SHARED = {
    "Devices": "cpu_devices",
    "Reading tables": "delimiter",
    "Training": "learning_rate",
    "Fine-tuning": "lora_rank",
}
"""The tables that several commands share. Each is for the commands that have this flag."""


def page() -> str:
    rows = {name: _rows(name) for name in COMMANDS}
    shares: dict[str, list[str]] = {name: [] for name in COMMANDS}
    parts = [_INTRODUCTION, "## Options that commands share"]
    for title, marker in _SHARED.items():
        names = [name for name in COMMANDS if marker in command(name).rules]
        common = [row for row in rows[names[0]] if all(row in rows[name] for name in names)]
        for name in names:
            rows[name] = [row for row in rows[name] if row not in common]
            shares[name].append(_link(title))
        parts += [f"### {title}", f"These are for {_listed(map(_link, names))}.", _table(common)]

    parts.append("## Each command's own options")
    for name in COMMANDS:
        summary = command(name).description.strip().splitlines()[0]
        also = f" It also takes the options under {_listed(shares[name])}." if shares[name] else ""
        parts += [f"### {name}", _as_markdown(summary) + also, _table(rows[name])]
    return "\n\n".join(parts) + "\n"


def _rows(name: str) -> list[str]:
    main = command(name)
    return [
        f"| `--{flag}` | {_default(rule, main.defaults.get(flag))} | {_meaning(rule)} |"
        for flag, rule in sorted(main.rules.items())
    ]


def _default(rule: Rule, of_command: object) -> str:
    if rule.follows_data and of_command is None:
        return "*Chosen*"
    default = rule.default if of_command is None else of_command
    if isinstance(default, tuple):
        default = ",".join(map(str, default))
    return "" if default in (None, "") else f"`{default}`"


def _meaning(rule: Rule) -> str:
    choices = _listed((f"`{choice}`" for choice in rule.choices), "or")
    return _as_markdown(rule.help) + (f" One of {choices}." if choices else "")


def _as_markdown(text: str) -> str:
    """Puts flags, symbols such as <mask>, and patterns into code spans, where they stay text."""
    literal = r"(`[^`]*`)|(--\w+(?:=\w+)?|<\w+>|\S*\*\S*\w)"
    return re.sub(literal, lambda match: match[1] or f"`{match[2]}`", text).replace("|", r"\|")


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows])


def _link(title: str) -> str:
    return f"[{title}](#{title.lower().replace(' ', '-')})"


def _listed(items: Iterable[str], word: str = "and") -> str:
    listed = list(items)
    return f" {word} ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]]))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
