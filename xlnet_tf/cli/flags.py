"""Flags as a view of option dataclasses."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from absl import flags as absl_flags

from xlnet_tf.config.given import PATH_ENDINGS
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


def parse(values: absl_flags.FlagValues, arguments: Sequence[str]) -> dict[str, Any]:
    """Returns the flags that `arguments`, or a `--flagfile` among them, set."""
    try:
        _, *positional = values(["xlnet-tf", *_with_flagfiles(values, arguments)])
    except absl_flags.UnrecognizedFlagError as error:
        raise unknown("flag", f"--{error.flagname}", (f"--{name}" for name in values)) from None
    except absl_flags.Error as error:
        raise XLNetError(str(error).removeprefix("ERROR:: ")) from None
    except UnicodeDecodeError:
        raise XLNetError("A --flagfile must be text in UTF-8, with a flag a line.") from None
    if positional:
        raise XLNetError(f"Unexpected argument {positional[0]!r}. Write flags as --name=value.")
    typed = {name: values[name].value for name in values if values[name].present}
    return typed | {name: _at_home(typed[name]) for name in typed if name.endswith(PATH_ENDINGS)}


def _with_flagfiles(values: absl_flags.FlagValues, arguments: Sequence[str]) -> list[str]:
    """Reads each `--flagfile`. absl would take a byte-order mark for a part of its first line."""
    lines = values.read_flags_from_files(list(arguments))
    return [
        line.removeprefix(_BYTE_ORDER_MARK)
        for line in lines
        if not _MARK_WITHOUT_FLAG.fullmatch(line)
    ]


def _at_home(paths: Any) -> Any:
    """Expands `~`, which a shell leaves as it is in `--name=~/path`."""
    if isinstance(paths, list):
        return [_at_home(path) for path in paths]
    return os.path.expanduser(paths) if isinstance(paths, str) else paths
