import shutil

import numpy as np
import pytest

import xlnet_tf
from run_scripts.convert_checkpoint import main
from tests import support
from tests.checkpoints.support import SQUARE, assert_same_weights, weights_of
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.about import About, write_about
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource

SETTINGS = {
    "labels": ["bad", "so-so", "très bon"],
    "is_regression": False,
    "multi_label": False,
    "pair": True,
    "head_scope": "classification_reviews",
    "summary_type": "mean",
    "use_summ_proj": False,
    "uncased": True,
    "keep_accents": False,
    "max_seq_length": 48,
    "clamp_len": 7,
}
BIAS = "model/classification_reviews/logit/bias"


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_vocabulary):
    """A training folder, in whose checkpoints the head's bias is the step."""
    release = support.write_release(tmp_path_factory.mktemp("square"), tiny_vocabulary, SQUARE)
    run = tmp_path_factory.mktemp("run")
    weights = {n: w for n, w in weights_of(release).items() if "lm_loss" not in n}
    weights["model/classification_reviews/logit/kernel"] = np.eye(32, 3, dtype="f")
    for step in (5, 10, 30, 200):
        state = {"global_step": step, f"{BIAS}/Adam": np.ones(3, "f"), "training/memory": 1.0}
        Checkpoint.write(
            folder.step_prefix(run, step), weights | state | {BIAS: np.full(3, step, "f")}
        )
    task = folder.StoredTask("classification", SETTINGS)
    folder.write_description(run, SQUARE, tiny_vocabulary.read_bytes(), task)
    folder.write_tuned(locate(run), {"predict_threshold": 0.5})
    return run


def assert_same_model(path, expected_path):
    assert_same_weights(path, expected_path)
    found, expected = ModelSource.open(path), ModelSource.open(expected_path)
    assert (found.config, found.task) == (expected.config, expected.task)
    assert found.settings == expected.settings
    assert (path / "spiece.model").read_bytes() == (expected_path / "spiece.model").read_bytes()


def test_it_has_the_original_flags():
    support.assert_original_flags(main, "model_utils")


@pytest.mark.parametrize("case", ["train_adam", "train_adamw"])
def test_the_original_command_line_strips_the_original_slots(case, tmp_path):
    shutil.copytree(
        support.GOLDEN / "layers" / case, tmp_path / "run", ignore=lambda *_: ["xlnet_config.json"]
    )
    source = tmp_path / "run/model.ckpt-4"
    support.run(main, clean_input_ckpt=source, clean_output_model_dir=tmp_path / "clean")
    clean = locate(tmp_path / "clean/model.ckpt-0")
    assert_same_weights(clean.prefix, source)
    assert clean.shapes.keys() == weights_of(tmp_path / "run/xlnet_model.ckpt").keys() | {
        "global_step"
    }
    assert clean.step == 0
    assert '"model.ckpt-0"' in (tmp_path / "clean/checkpoint").read_text()


def test_a_stripped_copy_is_a_whole_model(run, tmp_path):
    support.run(main, model_dir=run, output_dir=tmp_path)
    assert_same_model(tmp_path, run)
    assert locate(tmp_path).shapes.keys() == weights_of(run).keys() | {"global_step"}


@pytest.mark.parametrize("output_format", ["checkpoint", "huggingface"])
@pytest.mark.parametrize(("name", "count", "mean"), [("", 3, 80), ("model.ckpt-10", 2, 7.5)])
def test_averaging_ends_at_the_checkpoint_named(run, tmp_path, output_format, name, count, mean):
    flags = {"output_dir": tmp_path, "output_format": output_format, "average_last": count}
    support.run(main, model_dir=run / name, **flags)
    np.testing.assert_equal(weights_of(tmp_path), weights_of(run) | {BIAS: np.full(3, mean)})
    assert not folder.read_tuned(locate(tmp_path))


def test_a_round_trip_keeps_weights_and_settings(run, tmp_path):
    support.run(main, model_dir=run, output_dir=tmp_path / "hf", output_format="huggingface")
    support.run(main, model_dir=tmp_path / "hf", output_dir=tmp_path / "back")
    assert_same_model(tmp_path / "back", run)


def test_one_head_of_several_is_chosen_by_name(run, tmp_path, capsys):
    many = shutil.copytree(run, tmp_path / "many")
    other_head = {"model/regression_stars/logit/bias": np.ones(1, "f")}
    Checkpoint.write(many / "model.ckpt-300", weights_of(run) | other_head)
    members = {"stars": {"head_scope": "regression_stars"}, "reviews": SETTINGS}
    tasks = {name: {"task": "classification", "settings": own} for name, own in members.items()}
    folder.write_task(many, folder.StoredTask("multitask", {"tasks": tasks}))
    scores = {"reviews/eval_f1": 0.25, "stars/eval_loss": 3, "global_step": 0}
    write_about(many, About(scores={"dev": scores}))
    flags = {"model_dir": many, "output_dir": tmp_path / "hf", "output_format": "huggingface"}
    assert "Choose one with --task_name" in support.refusal(main, capsys, **flags)
    support.run(main, task_name="reviews", **flags)
    assert_same_weights(tmp_path / "hf", run)
    assert ModelSource.open(tmp_path / "hf").settings == SETTINGS
    assert "|---|\n| dev | eval_f1 | 0.25 |\n\n" in (tmp_path / "hf/README.md").read_text()


@pytest.mark.parametrize(
    ("name", "architecture", "labels"),
    [
        ("sts-b", "XLNetForSequenceClassification", ["score"]),
        ("yelp5", "XLNetForSequenceClassification", list("12345")),
        ("race", "XLNetForMultipleChoice", []),
        ("squad", "XLNetForQuestionAnswering", []),
    ],
)
def test_the_original_runs_make_a_round_trip(shared, tmp_path, name, architecture, labels):
    source, release = shared / "golden/runs" / name, shared / "golden/release"
    support.run(
        main,
        model_dir=source,
        output_dir=tmp_path,
        output_format="huggingface",
        model_config_path=release / "xlnet_config.json",
        spiece_model_file=release / "spiece.model",
        uncased=True,
    )
    config = support.read_json(tmp_path / "config.json")
    assert config["architectures"] == [architecture]
    assert list(config.get("label2id", [])) == labels
    assert support.read_json(tmp_path / "tokenizer_config.json")["do_lower_case"]
    assert_same_weights(tmp_path, source)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"model_dir": ""}, "Missing --model_dir"),
        ({"output_dir": ""}, "Missing --output_dir"),
        ({"clean_input_ckpt": "other"}, "another name for --model_dir"),
        ({"output_format": "hugging_face"}, "Did you mean 'huggingface'"),
        ({"average_last": 5}, "has only 4 up to model.ckpt-200"),
        ({"uncased": True}, "only for --output_format=huggingface"),
        ({"output_format": "huggingface", "uncased": False}, "contradicts the model"),
        ({"output_format": "huggingface", "task_name": "rte"}, "has no choice"),
        ({"spiece_model_file": __file__}, "not a SentencePiece model"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(run, tmp_path, capsys, flags, message):
    flags = {"model_dir": run, "output_dir": tmp_path / "out"} | flags
    assert message in support.refusal(main, capsys, **flags)
    assert not (tmp_path / "out").exists()


def test_a_reader_of_long_texts_is_written_only_as_advised(run, tmp_path, capsys):
    long = shutil.copytree(run, tmp_path / "long")
    folder.write_task(long, folder.StoredTask("classification", SETTINGS | {"mem_len": 8}))
    flags = {"model_dir": long, "output_dir": tmp_path / "hf", "output_format": "huggingface"}
    assert "give --mem_len=0." in support.refusal(main, capsys, **flags)
    support.run(main, mem_len=0, **flags)
    assert ModelSource.open(tmp_path / "hf").settings["mem_len"] == 0
    assert (
        "only xlnet-tf then applies `predict_threshold=0.5`"
        in (tmp_path / "hf/README.md").read_text()
    )


@pytest.mark.parametrize("kind", ["a_user_s_own", None])
def test_a_head_that_transformers_lacks_is_left_out_only_as_advised(run, tmp_path, capsys, kind):
    weights = {name.replace("classification_", ""): w for name, w in weights_of(run).items()}
    Checkpoint.write(folder.step_prefix(own := tmp_path / "own", 1), weights)
    vocabulary = (run / "spiece.model").read_bytes()
    folder.write_description(own, SQUARE, vocabulary, kind and folder.StoredTask(kind, SETTINGS))
    assert xlnet_tf.describe(xlnet_tf.convert(own, tmp_path / "copy"))["task"] == kind

    paths = {"model_dir": own, "output_dir": tmp_path / "hf", "output_format": "huggingface"}
    assert "give --backbone_only" in support.refusal(main, capsys, **paths)
    support.run(main, **paths, backbone_only=True)
    assert support.read_json(tmp_path / "hf/config.json")["architectures"] == ["XLNetModel"]
    assert xlnet_tf.XLNetTokenizer.from_checkpoint(tmp_path / "hf").uncased == bool(kind)
    backbone = {name: w for name, w in weights.items() if name.startswith("model/transformer")}
    np.testing.assert_equal(weights_of(tmp_path / "hf"), backbone)


def test_files_that_a_checkpoint_lacks_are_given_as_advised(run, tmp_path, capsys):
    bare = shutil.copytree(
        run, tmp_path / "bare", ignore=shutil.ignore_patterns("*.json", "spiece*")
    )
    flags = {"model_dir": bare, "output_dir": tmp_path / "hf", "output_format": "huggingface"}
    for name, file in (
        ("spiece_model_file", "spiece.model"),
        ("model_config_path", "xlnet_config.json"),
    ):
        assert f"give --{name}" in support.refusal(main, capsys, **flags)
        flags[name] = run / file
    support.run(main, **flags)
    assert_same_weights(tmp_path / "hf", run)


def test_the_paths_that_an_earlier_release_recorded_are_left_behind(run, tmp_path):
    old = shutil.copytree(run, tmp_path / "old")
    data = {"train": {"name": "/home/ann/acme/train.csv", "sha256": "00"}}
    scores = {"dev": {"eval_f1": 0.5, "global_step": 200}, "test": {"global_step": 5}}
    write_about(old, About({"teacher": "/home/ann/acme/large", "seed": 1}, data, scores, "0.2.0"))
    copy = xlnet_tf.convert(xlnet_tf.convert(old, tmp_path / "first"), tmp_path / "second")
    assert "acme" not in (tmp_path / "first/about.json").read_text()
    found = xlnet_tf.describe(copy)
    assert (found["data"]["train"]["name"], found["scores"]) == (
        "train.csv",
        {"dev": scores["dev"]},
    )


def test_from_python_a_mistake_is_named_as_it_was_made(run, tmp_path):
    with pytest.raises(xlnet_tf.XLNetError, match="Did you mean 'output_format'"):
        xlnet_tf.convert(run, tmp_path, output_formats="huggingface")
    with pytest.raises(xlnet_tf.XLNetError, match="Missing path"):
        xlnet_tf.convert("", tmp_path)


def test_it_never_writes_over_a_model(run, capsys):
    assert "new or empty" in support.refusal(main, capsys, model_dir=run, output_dir=run)


def test_different_models_are_not_averaged(run, tmp_path, capsys):
    mixed = shutil.copytree(run, tmp_path / "mixed")
    Checkpoint.write(mixed / "model.ckpt-100", {BIAS: np.ones(3, "f")})
    flags = {"model_dir": mixed, "output_dir": tmp_path / "out", "average_last": 2}
    assert "are of different models" in support.refusal(main, capsys, **flags)


def test_what_transformers_cannot_run_is_refused(run, tiny_release, tmp_path, capsys):
    flags = {"output_dir": tmp_path / "out", "output_format": "huggingface"}
    assert "2 x 8 and 32" in support.refusal(main, capsys, model_dir=tiny_release, **flags)
    attending = shutil.copytree(run, tmp_path / "attending")
    task = folder.StoredTask("classification", SETTINGS | {"summary_type": "attn"})
    folder.write_task(attending, task)
    assert "no summary of type attn" in support.refusal(main, capsys, model_dir=attending, **flags)
    assert not (tmp_path / "out").exists()
