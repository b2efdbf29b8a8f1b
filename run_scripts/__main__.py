"""`xlnet-tf NAME`: runs the command of that name."""

import importlib
import sys
from collections.abc import Sequence

from xlnet_tf.cli.command import Command
from xlnet_tf.errors import unknown
from xlnet_tf.version import __version__

COMMANDS = {
    "demo": "run_scripts",
    "run_classifier": "run_scripts",
    "run_squad": "run_scripts",
    "run_race": "run_scripts",
    "run_ner": "run_scripts",
    "run_ranking": "run_scripts",
    "run_multitask": "run_scripts",
    "run_pretraining": "run_scripts",
    "inspect_data": "run_scripts",
    "predict": "run_scripts",
    "pack_glue": "run_scripts",
    "extract_features": "run_scripts",
    "generate": "run_scripts",
    "describe": "run_scripts",
    "export_model": "run_scripts",
    "convert_checkpoint": "run_scripts",
    "benchmark": "run_scripts",
    "check_setup": "run_scripts",
    "train_vocabulary": "tfrecord_tools",
    "create_pretraining_data": "tfrecord_tools",
    "inspect_records": "tfrecord_tools",
}


def command(name: str) -> Command:
    return importlib.import_module(f"{COMMANDS[name]}.{name}").main


def main(arguments: Sequence[str] | None = None) -> int:
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name in ("-h", "--help", "help"):
        print("Usage: xlnet-tf COMMAND [--flag=value ...]. Each command has its own --help.\n")
        for name in COMMANDS:
            print(f"  {name:<25}{command(name).description.strip().splitlines()[0]}")
        return 0
    if name in ("--version", "version"):
        print(f"xlnet-tf {__version__}")
        return 0
    if name not in COMMANDS:
        print(f"Error: {unknown('command', name, COMMANDS)}", file=sys.stderr)
        return 1
    return command(name)(flags)


if __name__ == "__main__":
    sys.exit(main())
