import subprocess
import sys

import pytest

from run_scripts import __main__ as entry
from run_scripts import run_classifier
from tests import support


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


@pytest.mark.parametrize(("name", "folder"), entry.COMMANDS.items())
def test_a_command_runs_as_a_module_and_as_a_file(name, folder):
    for form in (["-m", f"{folder}.{name}"], [f"{folder}/{name}.py"]):
        shown = subprocess.check_output([sys.executable, *form, "--help"], cwd=support.ROOT)
        assert b"--flagfile" in shown


def test_unknown_names_get_the_nearest_match(capsys):
    assert entry.main(["run_clasifier"]) == 1
    assert "Did you mean 'run_classifier'?" in capsys.readouterr().err
    assert "Did you mean '--do_train'?" in support.refusal(run_classifier.main, capsys, do_trian=1)
