"""Says what a model or an export is, where it came from and how it scored; or compares several.

    xlnet-tf describe runs/sst-2
    xlnet-tf describe exports/sst-2
    xlnet-tf describe runs/rte-*/best

For several, it prints one table of the options that differ. Runs that differ only in their seed
share a row, which has the medians of their scores. Data is shown by the start of its hash.
"""

import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xlnet_tf.checkpoints.about import shown
from xlnet_tf.cli.command import Command
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.description import compare, describe
from xlnet_tf.metrics import scores as scoring
from xlnet_tf.options import Options, Values, flags_of, option, resolve

_INDENT = 10
_WRAPPER = textwrap.TextWrapper(
    100, subsequent_indent=" " * _INDENT, break_long_words=False, break_on_hyphens=False
)


@dataclass(frozen=True)
class DescribeOptions(Options):
    model_dir: tuple[str, ...] = option((), "The models. They may also stand by themselves.")


def run(given: Values) -> None:
    if not (paths := resolve(DescribeOptions, given).model_dir):
        raise XLNetError("Name a model, as in `xlnet-tf describe runs/sst-2`.")
    descriptions = [describe(path) for path in paths]
    if len(descriptions) > 1:
        print(_table(compare(descriptions)))
        return
    for title, text in _entries(descriptions[0]):
        print(_WRAPPER.fill(f"{title:<{_INDENT}}{text}"))


def _entries(model: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    config, step = model["config"], model["global_step"]
    yield "task", model["task"] or "none"
    if model["labels"]:
        yield "labels", ", ".join(map(str, model["labels"]))
    yield "model", f"{config['n_layer']} layers of width {config['d_model']}, at step {step}"
    yield "version", f"xlnet-tf {model['version']}" if model["version"] else "not recorded"
    for name, data in model["data"].items():
        yield "input", f"{name}: {shown(data)}"
    for split, scores in model["scores"].items():
        yield "scores", f"{split}: {scoring.describe(scores)}"
    if model["best"]:
        yield "best", model["best"]
    if model["options"]:
        yield "options", _assignments(model["options"])
    if export := model["export"]:
        article = "an" if export["format"] == "onnx" else "a"
        yield (
            "export",
            f"{export['folder']}: {article} {export['format']}, by xlnet-tf {export['version']}",
        )
        yield "source", shown(export["source"])
        yield "answers", ", ".join(export["signatures"])
        yield "settings", _assignments(export["settings"])
        if export["limits"]:
            yield "limits", _assignments(export["limits"])
        if export["check"] or export["settings"].get("quantize"):
            yield "check", _assignments(export["check"]) or "what int8 loses is unmeasured"


def _assignments(values: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items() if name != "labels")


def _table(rows: Sequence[Values]) -> str:
    """Returns Markdown, in columns of equal width."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_cell(row.get(name)) for name in names] for row in rows]
    widths = [max(map(len, column)) for column in zip(names, *cells, strict=True)]
    lines = [names, ["-" * width for width in widths], *cells]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return "" if value is None else str(value)


main = Command(__doc__, run, flags_of(DescribeOptions), operands="model_dir")

if __name__ == "__main__":
    sys.exit(main())
