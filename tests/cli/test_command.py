import dataclasses
import os
import runpy
import subprocess
import sys

import pytest

import xlnet_tf
from run_scripts import __main__ as entry
from run_scripts import run_classifier
from tests import support
from xlnet_tf.cli.command import Command
from xlnet_tf.devices import environment
from xlnet_tf.model.options import WeightOptions

RELEASED_FLAGS = support.ROOT / "tests/samples/released_flags.json"


def test_help_and_wrong_flags_need_no_tensorflow():
    program = (
        "import sys; from run_scripts.__main__ import COMMANDS, main\n"
        "assert main([]) == 0\n"
        "for name in COMMANDS: assert (main([name, '--help']), main([name, '--nope'])) == (0, 1)\n"
        "assert not {'tensorflow', 'keras', 'scipy'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", program], check=True, cwd=support.ROOT, capture_output=True
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
@pytest.mark.parametrize(("name", "folder"), entry.COMMANDS.items())
def test_a_command_runs_as_a_module_and_as_a_file(name, folder, monkeypatch, capsys):
    as_file = [sys.executable, f"{folder}/{name}.py", "--help"]
    assert b"--flagfile" in subprocess.check_output(as_file, cwd=support.ROOT)
    monkeypatch.setattr(sys, "argv", [name, "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(f"{folder}.{name}", run_name="__main__")
    assert "--flagfile" in capsys.readouterr().out


def test_unknown_names_get_the_nearest_match(capsys):
    assert entry.main(["run_clasifier"]) == 1
    assert "Did you mean 'run_classifier'?" in capsys.readouterr().err
    assert "Did you mean '--do_train'?" in support.refusal(run_classifier.main, capsys, do_trian=1)


@pytest.mark.parametrize(("flags", "threads"), [({}, None), ({"seed": 0}, "1")])
def test_a_typed_seed_runs_ops_one_at_a_time(monkeypatch, capsys, flags, threads):
    def import_tensorflow():
        raise xlnet_tf.XLNetError(f"Threads: {os.environ.get('TF_NUM_INTEROP_THREADS')}")

    monkeypatch.delenv("TF_NUM_INTEROP_THREADS")
    monkeypatch.delitem(sys.modules, "tensorflow")  # As when a command starts.
    monkeypatch.setattr(environment, "import_tensorflow", import_tensorflow)
    flags |= {"model_dir": "run", "dev_file": __file__, "do_eval": True}
    assert f"Threads: {threads}" in support.refusal(run_classifier.main, capsys, **flags)


@pytest.mark.parametrize("first_line", ["", "# A comment.\r\n", "\r\n"])
def test_a_flagfile_is_read_as_windows_saves_it(tmp_path, capsys, first_line):
    seen, path = [], tmp_path / "run.flags"
    command = Command("", lambda flags: seen.append(flags["dropout"]), WeightOptions.rules())
    path.write_bytes(f"{first_line}--dropout=0.5\r\n".encode("utf-8-sig"))
    support.run(command, flagfile=path)
    assert seen == [0.5]
    path.write_text("--dropout=0.5", "utf-16")
    assert "must be text in UTF-8" in support.refusal(command, capsys, flagfile=path)


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "ran out of memory"),
        (ModuleNotFoundError(name="keras_nlp"), "needs the module keras_nlp"),
        (PermissionError(13, "Permission denied", "run"), "Permission denied: 'run'"),
    ],
)
def test_what_the_machine_lacks_is_one_line_unless_verbose(capsys, error, message):
    def fail(flags):
        raise error

    assert message in support.refusal(Command("", fail, {}), capsys)
    with pytest.raises(type(error)):
        Command("", fail, {})(["--verbose=true"])


def test_every_released_flag_is_still_there():
    for name, released in support.read_json(RELEASED_FLAGS).items():
        main = entry.command(name)
        assert set(released) <= {*main.flag_values(), *main.absent}, name


def test_a_flag_that_is_far_off_gets_no_suggestion(capsys):
    assert "mean" not in support.refusal(run_classifier.main, capsys, early_stopping_patience=2)


def test_help_puts_common_flags_first_and_helpfull_describes_all(capsys):
    run_classifier.main(["--help"])
    short = capsys.readouterr().out
    run_classifier.main(["--helpfull"])
    full = capsys.readouterr().out
    assert short.index("  --model_dir=") < short.index("The optimizer:") < short.index("--clip")
    assert "--clip=" not in short
    for name in run_classifier.main.flag_values():
        assert f"--{name}" in short
        assert f"\n  --{name}=" in full


@pytest.mark.parametrize("arguments", [["--version"], ["predict", "--version"]])
def test_the_version_is_printed(capsys, arguments):
    assert entry.main(arguments) == 0
    assert capsys.readouterr().out == f"xlnet-tf {xlnet_tf.__version__}\n"


def test_a_recipe_is_found_by_name_unless_a_file_has_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cola").write_text("--train_steps=7")
    (tmp_path / "rte").mkdir()
    steps = []
    command = dataclasses.replace(
        run_classifier.main, run=lambda given: steps.append(given["train_steps"])
    )
    for arguments in (["--flagfile=rte"], ["--flagfile", "rte.flags"], ["--flagfile=cola"]):
        assert command(arguments) == 0
    assert steps == [800, 800, 7]
    assert "Did you mean 'sst-2'?" in support.refusal(command, capsys, flagfile="sst2")
