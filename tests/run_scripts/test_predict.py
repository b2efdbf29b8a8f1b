import csv
import json
import os
import shutil

import pytest

import xlnet_tf
from run_scripts import predict
from tests import support
from tests.parity.cases import assert_close
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.jobs import prediction

TEXTS = ["a long list of the names of every class", "key", "=1+1", "a value, a type"]


@pytest.fixture(scope="module")
def model(trained_classifier):
    return xlnet_tf.load(trained_classifier, batch_size=2)


def test_answers_come_in_order_with_their_probabilities(model):
    answers = model.predict(TEXTS)
    for text, answer in zip(TEXTS, answers, strict=True):
        assert_close(answer["logits"], model.predict([{"text": text}])[0]["logits"], 1e-6)
        assert answer["probabilities"][int(answer["label"])] >= 0.5
        assert sum(answer["probabilities"]) == pytest.approx(1)
    assert model.predict([]) == []


def test_truncation_is_marked_and_length_1024_runs(model, trained_classifier):
    texts = ["", "key " * 300]
    assert [answer["truncated"] for answer in model.predict(texts)] == [False, True]
    longer = xlnet_tf.load(trained_classifier, max_seq_length=1024)
    answers = longer.predict([*texts, "key " * 2000])
    assert [answer["truncated"] for answer in answers] == [False, False, True]


@pytest.mark.parametrize("inputs", [[("a", "b")], [None], [3], [{"txt": "a"}]], ids=str)
def test_wrong_inputs_are_refused(model, inputs):
    with pytest.raises(xlnet_tf.XLNetError):
        model.predict(inputs)


def test_wrong_models_and_options_are_refused(tiny_release, trained_classifier):
    with pytest.raises(xlnet_tf.XLNetError, match="no head"):
        xlnet_tf.load(tiny_release)
    with pytest.raises(xlnet_tf.XLNetError, match="Did you mean 'max_seq_length'"):
        xlnet_tf.load(trained_classifier, max_length=9)
    with pytest.raises(xlnet_tf.XLNetError, match="mem_len must be of type int, not True"):
        xlnet_tf.load(trained_classifier, mem_len=True)
    for model_type in (xlnet_tf.XLNetVectorizer, xlnet_tf.XLNetGenerator):
        with pytest.raises(xlnet_tf.XLNetError, match="call `from_checkpoint`"):
            model_type(tiny_release)


def test_the_command_equals_the_python_call(model, trained_classifier, tmp_path):
    source, lines, table = (tmp_path / name for name in ("in.txt", "out.jsonl", "out.csv"))
    source.write_text("\n".join(TEXTS))
    for output in (lines, table):
        support.run(
            predict.main, model_dir=trained_classifier, input_file=source, output_file=output
        )
    expected = model.predict(TEXTS)
    written = [json.loads(line) for line in lines.read_text().splitlines()]
    assert [row["text"] for row in written] == TEXTS
    assert_close([row["logits"] for row in written], [row["logits"] for row in expected], 1e-6)
    cells = list(csv.DictReader(table.read_text().splitlines()))
    assert [row["label"] for row in cells] == [row["label"] for row in expected]


@pytest.mark.parametrize("last_line", ['{"text": ', '{"text": ["a"]}'])
def test_a_bad_line_is_found_before_any_is_predicted(
    trained_classifier, tmp_path, capsys, monkeypatch, last_line
):
    monkeypatch.delattr(Predictor, "answers")
    source = tmp_path / "in.jsonl"
    source.write_text(f'{{"text": "a"}}\n{last_line}\n')
    flags = {"model_dir": trained_classifier, "input_file": source}
    assert "line 2" in support.refusal(predict.main, capsys, **flags, output_file=tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_kept_columns_come_last_and_are_no_formulas(trained_classifier, tmp_path):
    (source := tmp_path / "in.csv").write_text("id,text,label\n=7,a key,1\n")
    paths = {"input_file": source, "output_file": tmp_path / "out.csv"}
    support.run(predict.main, model_dir=trained_classifier, keep_columns="id,label", **paths)
    [row] = csv.DictReader(paths["output_file"].read_text().splitlines())
    assert list(row)[:5] == ["text", "label", "probabilities", "logits", "truncated"]
    assert list(row)[5:] == ["score", "probability_0", "probability_1", "error", "id", "gold_label"]
    assert (row["id"], row["gold_label"]) == ("'=7", "1")
    assert float(row["error"]) == pytest.approx(float(row["probability_0"]), abs=1e-6)


def test_a_text_and_a_pipe_are_answered_on_standard_output(trained_classifier, capfd):
    support.run(predict.main, model_dir=trained_classifier, text="房间干净")
    out, err = capfd.readouterr()
    assert json.loads(out)["text"] == "房间干净"
    assert "read as <unk> (50% of 2): 1." in err
    source, sink = os.pipe()
    os.write(sink, b"id\tbody\n1\ta key\n")
    os.close(sink)
    paths = {"input_file": f"/dev/fd/{source}", "output_file": "-"}
    support.run(predict.main, model_dir=trained_classifier, input_columns="body", **paths)
    os.close(source)
    assert json.loads(capfd.readouterr().out)["body"] == "a key"


@pytest.fixture
def flags(trained_classifier, tmp_path, model, monkeypatch):
    """Those of a command that takes the model which is already loaded."""
    monkeypatch.setattr(prediction, "open_predictor", lambda *arguments, **keywords: model)
    (tmp_path / "in.txt").write_text("a key\n")
    paths = {"input_file": tmp_path / "in.txt", "output_file": tmp_path / "out.jsonl"}
    return {"model_dir": trained_classifier, **paths}


def predicted(flags, content, name="in.txt", **more):
    (source := flags["input_file"].with_name(name)).write_text(content)
    support.run(predict.main, **flags | {"input_file": source} | more)
    return [json.loads(line) for line in flags["output_file"].read_text().splitlines()]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "a\n\nb\n\n"), ("a.csv", "text\na\n\nb\n"), ("a.csv", "id,text\n1,a\n,\n3,b\n")],
)
def test_a_blank_line_has_its_row(flags, name, content):
    assert [row["text"] for row in predicted(flags, content, name)] == ["a", "", "b"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", '{"text": null}\n{"text": "a"}'), ("a.csv", "text\n#N/A\na")]
)
def test_a_missing_text_has_a_row_and_no_answer(flags, name, content):
    missing, other = predicted(flags, content, name)
    assert missing == dict.fromkeys(other)
    assert other["label"] is not None


def test_a_table_named_txt_is_not_read_as_lines(flags, capsys):
    flags["input_file"].write_text(table := "id\tbody\n1\ta key\n")
    message = support.refusal(predict.main, capsys, **flags)
    assert "--input_columns" in message
    assert "--delimiter=none" in message
    assert [row["text"] for row in predicted(flags, table, delimiter="none")] == table.splitlines()


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
def test_only_our_own_predictions_are_replaced(flags, capsys, suffix):
    flags["output_file"] = output = flags["output_file"].with_suffix(suffix)
    support.run(predict.main, **flags, top_k=1)
    support.run(predict.main, **flags)
    ours = output.read_text()
    added = (
        ours.replace("\n", ",checked\n") if suffix == ".csv" else ours.replace("}", ', "ok": 1}')
    )
    for content in (added, "text,label\na,b\n", '{"text": "a", "label": "b"}\n'):
        output.write_text(content)
        assert "pass --overwrite" in support.refusal(predict.main, capsys, **flags)
        assert output.read_text() == content
    support.run(predict.main, **flags, overwrite=True)
    assert output.read_text() == ours


@pytest.mark.parametrize(
    "path", ["partial_v1/base.json", "portable_v1/onnx/1/assets.extra/export.json"]
)
def test_a_models_own_file_is_never_replaced(flags, capsys, tmp_path, path):
    folder = path.partition("/")[0]
    shutil.copytree(support.ROOT / "tests/samples" / folder, tmp_path / folder)
    flags |= {"output_file": tmp_path / path, "overwrite": True}
    assert "would damage the model" in support.refusal(predict.main, capsys, **flags)
