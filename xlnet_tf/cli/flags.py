"""Flags as a view of option dataclasses."""

import dataclasses
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from absl import flags as absl_flags

from xlnet_tf.config.options import Options, value_type
from xlnet_tf.errors import XLNetError, unknown

DEFINE: Mapping[type, Any] = {
    bool: absl_flags.DEFINE_boolean,
    int: absl_flags.DEFINE_integer,
    float: absl_flags.DEFINE_float,
    str: absl_flags.DEFINE_string,
    tuple: absl_flags.DEFINE_list,
}
_BYTE_ORDER_MARK = "\ufeff"
_MARK_WITHOUT_FLAG = re.compile(_BYTE_ORDER_MARK + r"\s*((#|//).*)?")


def define(groups: Sequence[type[Options]], defaults: Mapping[str, Any]) -> absl_flags.FlagValues:
    """Returns a private set of flags, one for each option of `groups`."""
    values = absl_flags.FlagValues()
    for group in groups:
        rules = group.rules()
        for field in dataclasses.fields(group):
            if field.name in rules and field.name not in values:
                rule = rules[field.name]
                choices = f" One of: {', '.join(rule.choices)}." if rule.choices else ""
                define_flag = DEFINE[value_type(field)]
                default = defaults.get(field.name, field.default)
                define_flag(field.name, default, rule.help + choices, flag_values=values)
    return values


def parse(
    values: absl_flags.FlagValues, arguments: Sequence[str], operands: str = ""
) -> dict[str, Any]:
    """Returns the flags that `arguments`, or a `--flagfile` among them, set.

    `operands` names the flag, a list, to which arguments without a name are added.
    """
    try:
        _, *positional = values(["xlnet-tf", *_with_flagfiles(values, arguments)])
    except absl_flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{name}" for name in values)) from None
    except absl_flags.Error as error:
        raise XLNetError(str(error).removeprefix("ERROR:: ")) from None
    except UnicodeDecodeError:
        raise XLNetError("A --flagfile must be text in UTF-8, with a flag a line.") from None
    typed: dict[str, Any] = {name: values[name].value for name in values if values[name].present}
    if positional and not operands:
        raise XLNetError(f"Unexpected argument {positional[0]!r}. Write flags as --name=value.")
    return typed | ({operands: [*typed.get(operands, ()), *positional]} if positional else {})


def with_recipes(arguments: Sequence[str], folder: Path) -> list[str]:
    """Takes a `--flagfile` that is no file for the name of a recipe in `folder`."""
    recipes, resolved = {path.stem: path for path in sorted(folder.glob("*.flags"))}, []
    for before, argument in itertools.pairwise(["", *arguments]):
        start = "" if before == "--flagfile" else "--flagfile="
        path = argument.removeprefix(start)
        if argument.startswith(start) and path == Path(path).name and not os.path.isfile(path):
            if (name := path.removesuffix(".flags").lower()) not in recipes:
                raise XLNetError(f"There is no file {path}. {unknown('recipe', name, recipes)}")
            path = str(recipes[name])
        resolved.append(start + path if argument.startswith(start) else argument)
    return resolved


def _with_flagfiles(values: absl_flags.FlagValues, arguments: Sequence[str]) -> list[str]:
    """Reads each `--flagfile`. absl would take a byte-order mark for a part of its first line."""
    lines = values.read_flags_from_files(list(arguments))
    return [
        line.removeprefix(_BYTE_ORDER_MARK)
        for line in lines
        if not _MARK_WITHOUT_FLAG.fullmatch(line)
    ]
