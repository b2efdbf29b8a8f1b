"""Runs each page's commands and snippets in order, in a folder of tiny stand-ins."""

import os
import re
import shutil

import pytest

from run_scripts.__main__ import command
from tests import support
from tests.docs.pages import PAGES, blocks, command_lines, read
from tests.docs.stand_ins import RELEASE, write_stand_ins
from xlnet_tf.cli import flags
from xlnet_tf.options import checked_given

pytestmark = pytest.mark.slow

NOT_RUN = {
    r"\bpip install|^git clone|^python3? -m (venv|pytest)": "installs or tests the package",
    r"^docker |^curl ": "needs TF Serving's image",
    r"^export TF_CONFIG": "needs other machines",
    r"--use_tpu(?!=False)|--tpu=": "needs a TPU",
    r"gs://": "needs a bucket",
    r"hf://|xlnet/xlnet-": "needs the Hugging Face hub",
    r"^xlnet-tf benchmark|^python -m benchmarks": "takes minutes",
    r"^xlnet-tf check_setup": "is run by test_check_setup.py",
    r"^xlnet-tf demo": "is run by test_demo.py",
}
"""All else is run. The flags of these commands are still checked."""

AT_MOST = {"train_steps": 3, "vocab_size": 200, "n_layer": 1, "d_model": 32, "n_head": 1}
TRAINED = "runs/sst-2"
"""The model that recipes.md trains, and that other pages go on with."""
_OUTPUTS = ("output_dir", "output_file", "export_dir", "save_dir", "picture")


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, tiny_vocabulary):
    folder = write_stand_ins(tmp_path_factory.mktemp("stand_ins"), tiny_vocabulary)
    paths = {"init_checkpoint": RELEASE, "data_dir": "glue/SST-2", "model_dir": TRAINED}
    paths = {name: folder / path for name, path in paths.items()}
    training = {"task_name": "sst-2", "do_train": True, "train_steps": 3, "save_steps": 1}
    support.run(command("run_classifier"), **paths, **training)
    return folder


@pytest.fixture(autouse=True)
def _working_folder(stand_ins, page, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setenv("SMALL", RELEASE)
    monkeypatch.setattr("xlnet_tf.jobs.defaults._MOST_EPOCHS", 2)
    monkeypatch.setattr("xlnet_tf.checkpoints.locate.release_folder", lambda name: RELEASE)
    if re.search(rf"--model_dir={TRAINED}\s[^`]*--do_train", read(page)):
        shutil.rmtree(TRAINED)


def is_run(code):
    return not any(re.search(pattern, code) for pattern in NOT_RUN)


def run_line(words):
    line = " ".join(words)
    if words[0] != "xlnet-tf":
        assert not is_run(line), f"Only xlnet-tf is run. Give a reason in NOT_RUN for: {line}"
        return
    main, arguments = command(words[1]), words[2:]
    values = main.flag_values()
    listed = flags.with_recipes(arguments, main.recipes) if main.recipes else arguments
    typed = flags.parse(values, listed, main.operands)
    checked_given({k: v for k, v in typed.items() if k not in main.ignored}, main.rules)
    if not is_run(line):
        return

    sizes = {name: values[name].value or 0 for name in AT_MOST if name in values}
    smaller = {name: AT_MOST[name] for name, size in sizes.items() if size > AT_MOST[name]}
    print(f"$ {line}")
    assert main([*arguments, *support.arguments(**smaller), "--verbose"]) == 0
    for path in (typed[name] for name in _OUTPUTS if name in typed):
        assert os.path.exists(path), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_works_as_written(page):
    names = {}
    for language, code, line in blocks(page):
        if language in ("bash", "sh"):
            for words in command_lines(code):
                run_line(words)
        elif language == "python":
            program = compile("\n" * line + code, page, "exec")  # Tracebacks show the page.
            if is_run(code):
                exec(program, names)
        else:
            assert language in ("json", "text"), f"The block at line {line} would not be run."
