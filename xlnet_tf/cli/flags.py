"""Options as flags: defining them, parsing them, and the help that lists them."""

import collections
import itertools
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from absl import flags as absl_flags

from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.options import Rule

_DEFINE: Mapping[type, Callable] = {
    bool: absl_flags.DEFINE_boolean,
    int: absl_flags.DEFINE_integer,
    float: absl_flags.DEFINE_float,
    tuple: absl_flags.DEFINE_list,
}
_BYTE_ORDER_MARK = "\ufeff"
_MARK_WITHOUT_FLAG = re.compile(_BYTE_ORDER_MARK + r"\s*((#|//).*)?")
_COMMON = """
    model_dir init_checkpoint task_name tasks tasks_file data_dir record_info_dir train_file
    dev_file test_file predict_file text_column label_column input_glob sp_path save_dir input_file
    text output_file export_dir mode level do_train do_eval do_predict max_seq_length seq_len
    global_batch_size batch_size learning_rate num_epochs train_steps warmup_steps eval_steps seed
    use_bfloat16
""".split()  # noqa: SIM905
_MOST_SHOWN_IN_FULL = 15
_WIDTH = 100


def define(rules: Mapping[str, Rule]) -> absl_flags.FlagValues:
    """Returns a private set of flags, one for each rule."""
    values = absl_flags.FlagValues()
    for name, rule in rules.items():
        choices = f" One of: {', '.join(rule.choices)}." if rule.choices else ""
        define_flag = _DEFINE.get(rule.types[0], absl_flags.DEFINE_string)
        define_flag(name, rule.default, rule.help + choices, flag_values=values)
    return values


def parse(
    values: absl_flags.FlagValues, arguments: Sequence[str], operands: str = ""
) -> dict[str, object]:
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
    typed: dict = {name: values[name].value for name in values if values[name].present}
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


def help_text(description: str, rules: Mapping[str, Rule], full: bool) -> str:
    """Unless it is `full`, the help of a command with many flags only names the uncommon ones."""
    values = define(rules)
    is_short = len(values) <= _MOST_SHOWN_IN_FULL
    common = list(values) if is_short else [name for name in _COMMON if name in values]
    lines = [description.strip(), "", "Flags:" if is_short else "Common flags:"]
    lines += _described(values, common)
    sections = collections.defaultdict(list)
    for name in values:
        if name not in common:
            sections[rules[name].section].append(name)
    for title, names in sections.items():
        lines += ["", f"{title}:"]
        listed = " ".join(f"--{name}" for name in names)
        lines += _described(values, names) if full else _wrapped(listed, 2)
    more = "--helpfull describes every flag. " * bool(sections and not full)
    return "\n".join([*lines, "", f"{more}--flagfile=FILE reads flags from a file or a recipe."])


def _described(values: absl_flags.FlagValues, names: Iterable[str]) -> Iterator[str]:
    for flag in (values[name] for name in names):
        yield f"  --{flag.name}={'' if flag.default in (None, '', []) else flag.default}"
        yield from _wrapped(flag.help, 6)


def _wrapped(text: str, indent: int) -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - indent, break_on_hyphens=False)
    return [" " * indent + line for line in lines]
