import sys

from run_scripts import demo
from tests import support


def test_the_demo_goes_from_text_to_an_export(tmp_path, capsys):
    support.run(demo.main, output_dir=tmp_path)
    shown = capsys.readouterr()
    assert "NOT the released XLNet" in shown.out
    assert shown.err.count("Scores on dev") == 1
    assert support.read_json(tmp_path / "classifier/eval_results.json")["eval_accuracy"] > 0.7
    assert (tmp_path / "export/1/saved_model.pb").exists()
    assert "not empty" in support.refusal(demo.main, capsys, output_dir=tmp_path)


def test_it_ends_well_in_an_install_that_cannot_export(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    monkeypatch.setitem(demo._SHAPE, "n_layer", 1)
    support.run(demo.main, output_dir=tmp_path, train_steps=2)
    shown = capsys.readouterr().out
    assert "The export is left out" in shown
    assert "Predictions for new sentences" in shown
    assert not (tmp_path / "export").exists()
