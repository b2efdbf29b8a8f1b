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


def test_it_is_stored_with_the_outputs_of_one_run_and_no_path():
    _, *cells = (cell for cell in CELLS if cell["cell_type"] == "code")  # The first installs.
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell["outputs"] for cell in cells), "Run: python -m docs.run_tutorial"
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert "error" not in {output["output_type"] for output in outputs}
    assert any("image/png" in output.get("data", ()) for output in outputs)
    texts = [output.get("text") or output["data"]["text/plain"] for output in outputs]
    assert not re.findall(r"(?<![\w.<])/\w+/\S*", str(texts))


def test_its_links_lead_somewhere():
    links = re.findall(r"\]\(([^)#]*)", "\n".join(sources("markdown")))
    assert links
    assert all((DOCS / link).exists() for link in links)


@pytest.mark.slow
def test_it_runs_from_top_to_bottom(tiny_release, tmp_path, monkeypatch):
    for needed in ("pandas", "tf2onnx", "onnxruntime"):
        pytest.importorskip(needed)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("xlnet_tf.jobs.defaults._MOST_EPOCHS", 1)
    install, demo, *python = sources("code")

    [extra] = re.findall(r'^%pip install .*"\.\.\[(\w+)\]"', install)
    assert f'"{extra}": [' in read(ROOT / "setup.py")
    # test_demo.py runs the demo. A tiny release stands in for its model here.
    _, name, *arguments = shlex.split(demo.partition(" 2>")[0])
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
