from run_scripts import demo
from tests import support


def test_the_demo_goes_from_text_to_an_export(tmp_path, capsys):
    support.run(demo.main, output_dir=tmp_path)
    shown = capsys.readouterr()
    assert "NOT the released XLNet" in shown.out
    assert shown.err.count("eval_accuracy") == 1
    assert support.read_json(tmp_path / "classifier/eval_results.json")["eval_accuracy"] > 0.7
    assert (tmp_path / "export/1/saved_model.pb").exists()
    assert "not empty" in support.refusal(demo.main, capsys, output_dir=tmp_path)
