import json
import shlex
import sys
import uuid

import numpy as np
import pytest

import xlnet_tf
from run_scripts.export_model import main
from tests import support
from tests.exports.exports import assert_exports, text_request
from tests.exports.models import Model, dev_samples, write_model
from xlnet_tf import files
from xlnet_tf.exports.client import docker_line, load_export
from xlnet_tf.tasks.classification.endpoint import ClassificationEndpoint
from xlnet_tf.tasks.squad.reading import read_questions


@pytest.fixture(scope="module")
def classifier(tmp_path_factory, tiny_vocabulary):
    model = Model("classification", {"labels": ["a", "b"], "pair": False}, "")
    return write_model(tmp_path_factory.mktemp("model"), tiny_vocabulary, model)


@pytest.fixture
def original(shared):
    """Returns the flags of a folder that the 2019 code trained."""
    release = shared / "golden/release"
    return lambda name: {
        "model_dir": shared / "golden/runs" / name,
        "model_config_path": release / "xlnet_config.json",
        "spiece_model_file": release / "spiece.model",
    }


def test_the_next_version_equals_predict_and_comes_with_its_commands(classifier, tmp_path, capsys):
    export_dir = tmp_path / "my model"
    (export_dir / "7").mkdir(parents=True)
    texts = ["the name of a class", "", "an object " * 40]
    assert_exports(classifier, export_dir, texts, max_seq_length=32, predict_threshold=99.0)
    assert sorted(path.name for path in export_dir.iterdir()) == ["7", "8"]
    docker, curl = map(shlex.split, capsys.readouterr().out.splitlines()[-2:])
    assert {"MODEL_NAME=my_model", f"{export_dir}:/models/my_model:ro"} < set(docker)
    assert not [word for word in docker if "batching" in word]
    batching = (export_dir / "8/batching_params.pbtxt").read_text()
    assert "pad_variable_length_inputs: false" in batching
    stored = support.read_json(export_dir / "8/assets.extra/export.json")
    assert (stored["settings"]["max_seq_length"], stored["labels"]) == (32, ["a", "b"])
    assert not (export_dir / "8/assets.extra/spiece.model").exists()
    assert curl[1] == "http://localhost:8501/v1/models/my_model:predict"
    assert list(json.loads(curl[-1])["instances"][0]) == ["text"]


def test_ids_alone_go_to_a_bucket_without_tensorflow_text(classifier, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_text", None)
    monkeypatch.setitem(sys.modules, "xlnet_tf.text.graph", None)
    bucket = f"ram://{uuid.uuid4().hex}/export"
    support.run(main, model_dir=classifier, export_dir=bucket, ids_only=True, backbone_only=True)
    assert files.list_folder(bucket) == ["1"]
    assert docker_line(bucket).endswith(f"--model_base_path={bucket}")
    with load_export(f"{bucket}/1") as loaded:
        assert "pooled" in loaded.meta_graph.signature_def["serving_default"].outputs
    vocabulary = files.read_bytes(f"{bucket}/1/assets.extra/spiece.model")
    assert vocabulary == (classifier / "spiece.model").read_bytes()
    assert list(xlnet_tf.describe(bucket)["export"]["signatures"]) == [
        "ids",
        "serving_default",
        "pooled",
    ]


def test_an_export_that_differs_from_predict_is_not_published(
    classifier, tmp_path, capsys, monkeypatch
):
    expected = ClassificationEndpoint.expected

    def shifted(self, samples):
        return [row | {"logits": np.add(row["logits"], 1e-3)} for row in expected(self, samples)]

    monkeypatch.setattr(ClassificationEndpoint, "expected", shifted)
    error = support.refusal(main, capsys, model_dir=classifier, export_dir=tmp_path)
    assert "not published: logits of serving_default, row 0" in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"export_dir": ""}, "Missing --export_dir"),
        ({"doc_stride": 8}, "--doc_stride does not apply to a classification model"),
        ({"doc_stride": 8, "backbone_only": True}, "does not apply to a backbone"),
        ({"uncased": True}, "--uncased contradicts"),
        ({"pair": True}, "--pair contradicts"),
        ({"is_regression": True}, "--is_regression contradicts"),
        ({"max_windows": 0}, "at least 1"),
        ({"normalize": True}, "--normalize does not apply to a classification model"),
        ({"preamble": "A", "backbone_only": True}, "does not apply to an export without fill_mask"),
    ],
)
def test_wrong_flags_are_refused(classifier, tmp_path, capsys, flags, message):
    flags = {"model_dir": classifier, "export_dir": tmp_path / "export"} | flags
    assert message in support.refusal(main, capsys, **flags)
    assert not (tmp_path / "export").exists()


def test_lists_of_text_are_never_padded(tiny_vocabulary, tmp_path, capsys):
    race = write_model(tmp_path, tiny_vocabulary, Model("race", {}, ""))
    flags = {"model_dir": race, "export_dir": tmp_path / "export", "pad_requests": True}
    assert "add --ids_only" in support.refusal(main, capsys, **flags)


def test_a_preamble_must_leave_room(tiny_release, tmp_path, capsys):
    flags = {"model_dir": tiny_release, "export_dir": tmp_path, "max_seq_length": 8}
    assert "raise --max_seq_length" in support.refusal(main, capsys, **flags, preamble="a b " * 9)


def test_a_task_needs_its_head(tiny_release, tmp_path, capsys):
    flags = {"model_dir": tiny_release, "export_dir": tmp_path}
    assert "has no head" in support.refusal(main, capsys, **flags, task_name="sst-2")
    assert "Did you mean 'squad'" in support.refusal(main, capsys, **flags, task_name="sqad")
    assert "Did you mean 'sst-2'" in support.refusal(main, capsys, **flags, task_name="sst2")


def test_the_originals_regression_gives_its_numbers(original, shared, tmp_path, capsys):
    flags = original("sts-b") | {"export_dir": tmp_path, "max_seq_length": 64}
    assert "Give the --task_name" in support.refusal(main, capsys, **flags)
    support.run(main, **flags, task_name="sts-b", is_regression=True)
    with load_export(tmp_path / "1") as ask:
        outputs = ask(text_request(dev_samples(shared / "data", "sts-b", 1500)))
    assert outputs.keys() == {"logits", "truncated"}
    expected = support.read_json(flags["model_dir"] / "sts-b.logits.json")
    np.testing.assert_allclose(outputs["logits"], expected, atol=1e-4)


def test_the_originals_squad_gives_its_answers(original, shared, tmp_path):
    flags = original("squad") | {"max_seq_length": 160, "doc_stride": 64, "max_query_length": 32}
    support.run(main, **flags, export_dir=tmp_path, no_answer_threshold=1e3)
    questions = read_questions(shared / "data/squad/dev-v2.0.small.json")[::4]
    with load_export(tmp_path / "1") as ask:
        outputs = ask(text_request([{"context": q[0], "question": q[1]} for q in questions]))
    answers, odds = (
        support.read_json(flags["model_dir"] / f"{name}.json")
        for name in ("predictions", "null_odds")
    )
    assert [text.decode() for text in outputs["answer"]] == [answers[q.id] for q in questions]
    np.testing.assert_allclose(outputs["null_odds"], [odds[q.id] for q in questions], atol=1e-5)
