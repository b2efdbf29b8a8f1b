"""A command's help: its flags in sections, with the common ones first."""

import collections
import inspect
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from absl import flags as absl_flags

from xlnet_tf.config.options import Options

_COMMON = """
    model_dir init_checkpoint task_name tasks tasks_file data_dir record_info_dir train_file
    dev_file test_file predict_file text_column label_column input_glob sp_path save_dir input_file
    text output_file export_dir mode level do_train do_eval do_predict max_seq_length seq_len
    global_batch_size batch_size learning_rate num_epochs train_steps warmup_steps eval_steps seed
    use_bfloat16
""".split()  # noqa: SIM905
_MOST_SHOWN_IN_FULL = 15
_WIDTH = 100


def help_text(
    description: str, values: absl_flags.FlagValues, groups: Sequence[type[Options]], full: bool
) -> str:
    """Unless it is `full`, the help of a command with many flags only names the uncommon ones."""
    is_short = len(values) <= _MOST_SHOWN_IN_FULL
    common = list(values) if is_short else [name for name in _COMMON if name in values]
    lines = [description.strip(), "", "Flags:" if is_short else "Common flags:"]
    lines += _described(values, common)
    sections = collections.defaultdict(list)
    for name in values:
        if name not in common:
            sections[_section(name, groups)].append(name)
    for title, names in sections.items():
        lines += ["", f"{title}:"]
        listed = " ".join(f"--{name}" for name in names)
        lines += _described(values, names) if full else _wrapped(listed, 2)
    more = "--helpfull describes every flag. " * bool(sections and not full)
    return "\n".join([*lines, "", f"{more}--flagfile=FILE reads flags from a file or a recipe."])


def _section(name: str, groups: Sequence[type[Options]]) -> str:
    """Returns the section of the group that declares an option."""
    bases = (base for group in groups for base in group.__mro__ if issubclass(base, Options))
    owners = (base for base in bases if name in inspect.get_annotations(base))
    return next((owner.section for owner in owners), "Flags of the 2019 code that have no effect")


def _described(values: absl_flags.FlagValues, names: Iterable[str]) -> Iterator[str]:
    for flag in (values[name] for name in names):
        yield f"  --{flag.name}={'' if flag.default in (None, '', []) else flag.default}"
        yield from _wrapped(flag.help, 6)


def _wrapped(text: str, indent: int) -> list[str]:
    lines = textwrap.wrap(text, _WIDTH - indent, break_on_hyphens=False)
    return [" " * indent + line for line in lines]
