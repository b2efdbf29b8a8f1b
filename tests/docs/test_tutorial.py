"""Runs the notebook's cells in order, on the demo's data and a tiny model."""

import json
import re
import shlex
import shutil

import pytest

from run_scripts.__main__ import command
from run_scripts.demo_data import write_demo_data
from tests.docs.pages import DOCS, read
from tests.support import ROOT
from xlnet_tf.cli import flags

CELLS = json.loads(read(DOCS / "tutorial.ipynb"))["cells"]


def sources(kind):
    return ["".join(cell["source"]) for cell in CELLS if cell["cell_type"] == kind]


def test_it_stores_no_outputs_and_its_links_lead_somewhere():
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in CELLS)
    links = re.findall(r"\]\(([^)]*)\)", "\n".join(sources("markdown")))
    assert links
    assert all((DOCS / link).exists() for link in links)


@pytest.mark.slow
def test_it_runs_from_top_to_bottom(tiny_release, tmp_path, monkeypatch):
    for needed in ("pandas", "tf2onnx", "onnxruntime"):
        pytest.importorskip(needed)
    monkeypatch.chdir(tmp_path)
    install, demo, *python = sources("code")

    [extra] = re.findall(r'^%pip install .*"\.\.\[(\w+)\]"', install)
    assert f'"{extra}": [' in read(ROOT / "setup.py")
    _, name, *arguments = shlex.split(demo)  # test_demo.py runs it. A tiny release stands in here.
    folder = tmp_path / flags.parse(command(name).flag_values(), arguments)["output_dir"]
    shutil.copytree(tiny_release, folder / "pretrained")
    write_demo_data(folder)

    names = {}
    for number, code in enumerate(python, 3):
        exec(compile(code, f"tutorial.ipynb, code cell {number}", "exec"), names)

    worst, explanations = names["worst"], names["explanations"]
    assert len(worst) == 5
    assert [answer["label"] for answer in explanations] == list(worst["predicted"])
    assert explanations._repr_html_().count("<div dir=") == 5
    assert names["for_true_class"]["target_label"] == worst["label"].iloc[0]
    assert names["answer"]["label"] in names["model"].labels
    assert [a["words"] for a in names["exported"].explain(worst)] == [
        answer["words"] for answer in explanations
    ]
