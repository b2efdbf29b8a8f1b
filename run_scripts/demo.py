"""Goes the whole way with a tiny model: vocabulary, records, pretraining, fine-tuning and export.

It downloads nothing. It learns to tell the topic of a sentence from the docstrings of Python's
standard library, by running the same commands as a real job, each of which it prints.
"""

import contextlib
import importlib.util
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from run_scripts.__main__ import command
from xlnet_tf.cli.command import Command
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs
from xlnet_tf.options import Options, Values, flags_of, option, resolve

_NOTICE = "This is a tiny model trained just now. It is NOT the released XLNet."
_SHAPE = {"n_layer": 2, "d_model": 64, "n_head": 4, "d_head": 16, "d_inner": 128}
_RECORDS = {"seq_len": 48, "reuse_len": 24, "num_predict": 8, "bsz_per_host": 8}
_FOR_EXPORTS = ("tensorflow_text", "tensorflow_serving")
_TO_PREDICT = (
    "Return the square root of a positive number.",
    "Remove the directory and every file in it.",
    "Send the request to the server and read its response.",
)


@dataclass(frozen=True)
class DemoOptions(Options):
    output_dir: str = option("", "A new folder in which to keep the results; by default, none.")
    train_steps: int = option(400, "Steps of pretraining, and again of fine-tuning.", minimum=1)


def _check(folder: str) -> None:
    if "://" in folder:
        raise XLNetError("The demo needs an --output_dir on this machine.")
    outputs.check_model_folder(folder)
    if any(Path(folder).glob("*")):
        raise XLNetError(f"{folder} is not empty. Give the demo a new --output_dir.")


def run(given: Values) -> None:
    from run_scripts.demo_data import write_demo_data
    from xlnet_tf import load

    options = resolve(DemoOptions, given)
    if options.output_dir:
        _check(options.output_dir)
    print(_NOTICE)
    kept = contextlib.nullcontext(options.output_dir)
    with kept if options.output_dir else tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_demo_data(folder)
        _pretrain(folder, options.train_steps)
        _fine_tune(folder, options.train_steps)
        _export(folder)
        print("\nPredictions for new sentences:")
        answers = load(folder / "classifier").predict(_TO_PREDICT)
        for text, answer in zip(_TO_PREDICT, answers, strict=True):
            print(f"  {answer['label']:<8} {answer['score']:.2f}  {text}")
    print(f"\n{_NOTICE}" + ("" if options.output_dir else " --output_dir would have kept it."))


def _pretrain(folder: Path, steps: int) -> None:
    text = {
        "input_glob": folder / "corpus.txt",
        "sp_path": folder / "spiece.model",
        "uncased": True,
    }
    _call("train_vocabulary", **text, vocab_size=1000)
    records = folder / "records"
    _call(
        "create_pretraining_data",
        **text,
        **_RECORDS,
        save_dir=records,
        num_core_per_host=1,
        num_workers=1,
    )
    _call(
        "run_pretraining",
        record_info_dir=records,
        model_dir=folder / "pretrained",
        **_SHAPE,
        mem_len=24,
        train_batch_size=8,
        **_schedule(steps, 3e-3),
    )


def _fine_tune(folder: Path, steps: int) -> None:
    _call(
        "run_classifier",
        train_file=folder / "train.csv",
        dev_file=folder / "dev.csv",
        init_checkpoint=folder / "pretrained",
        model_dir=folder / "classifier",
        global_batch_size=16,
        **_schedule(steps, 1e-3),
        do_train=True,
        do_eval=True,
    )


def _export(folder: Path) -> None:
    if missing := [name for name in _FOR_EXPORTS if importlib.util.find_spec(name) is None]:
        print(f"\nThe export is left out: this install has no {missing[0]}, as on a TPU.")
        return
    _call("export_model", model_dir=folder / "classifier", export_dir=folder / "export")


def _schedule(steps: int, rate: float) -> dict[str, object]:
    tenth, quarter = steps // 10, max(1, steps // 4)
    return {
        "train_steps": steps,
        "learning_rate": rate,
        "warmup_steps": tenth,
        "iterations": quarter,
    }


def _call(name: str, **flags: object) -> None:
    arguments = [f"--{flag}={value}" for flag, value in flags.items()]
    print(f"\n$ {shlex.join(['xlnet-tf', name, *arguments])}", flush=True)
    if status := command(name)(arguments):
        raise SystemExit(status)


main = Command(__doc__, run, flags_of(DemoOptions))

if __name__ == "__main__":
    sys.exit(main())
