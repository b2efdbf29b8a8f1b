"""Held-out dev sets, loss options, calibration and teachers, in whole runs."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

import xlnet_tf
from run_scripts import predict
from tests import support
from tests.exports.exports import assert_exports, assert_passes, text_request
from tests.job_support import NO_DROPOUT, largest_difference, sentences, stored_arrays
from tests.jobs.records import RECORDS, TEXTS, TOPICS
from xlnet_tf.checkpoints.folder import read_tuned
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.sources import as_source
from xlnet_tf.data.writing import write_records
from xlnet_tf.exports.checks import Check
from xlnet_tf.exports.client import text_inputs
from xlnet_tf.exports.loading import load_endpoint
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.jobs.exporting import task_to_export
from xlnet_tf.text.graph import GraphTokenizer

pytestmark = pytest.mark.slow

NOISY = [
    {"text": " ".join(words), "label": "rare" if i % 7 == 0 else ("other", "key")[i % 2]}
    for i, words in enumerate(sentences(60))
]
"""Nothing tells the rare class from the others."""


def temperature(path):
    return read_tuned(locate(path))["temperature"]


@pytest.fixture(scope="module")
def run(quick, tmp_path_factory):
    options = quick | {"train_steps": 100, "global_batch_size": 16, "eval_steps": 5, "lora_rank": 2}
    options |= {"summary_type": "mean", "learning_rate": 0.05}
    options |= {"early_stopping_patience": 2, "dev_fraction": 0.3, "seed": 3, "calibrate": True}
    return xlnet_tf.fine_tune(
        "classification", NOISY, model_dir=tmp_path_factory.mktemp("calibrated"), **options
    )


def test_a_run_stops_early_and_calibrates_its_last_and_its_best_model(run):
    assert run.history[-1]["step"] == run.scores["global_step"] + 10 < 100
    assert 1 != temperature(run) != temperature(f"{run.model_dir}/latest") != 1
    assert run.scores == support.read_json(f"{run.model_dir}/eval_results.json")
    assert run.scores["eval_calibration_error"] != run.scores["eval_uncalibrated_error"]


def test_the_held_out_rows_are_found_again(run, caplog):
    rows = as_source(NOISY, "train")
    again = xlnet_tf.evaluate(run, train_file=rows, dev_fraction=0.3)
    assert again == pytest.approx(run.scores)  # The adapters are merged now.
    assert "the model never predicts (1): rare." in caplog.text
    with pytest.raises(xlnet_tf.XLNetError, match=r"made with dev_fraction=0\.3"):
        xlnet_tf.evaluate(run, train_file=rows, dev_fraction=0.5)


def test_predictions_and_exports_are_calibrated_and_marked(run, tmp_path):
    answers = run.load().predict(TEXTS)
    logits, scores = (np.array([a[key] for a in answers]) for key in ("logits", "score"))
    np.testing.assert_allclose(scores, softmax(logits / temperature(run), 1).max(1), 1e-5)
    assert "uncertain" not in answers[0]

    ordered = np.unique(scores)
    least = ordered[np.diff(ordered).argmax() :][:2].mean().item()
    write_records(tmp_path / "texts.csv", TOPICS)
    files = {"input_file": tmp_path / "texts.csv", "output_file": tmp_path / "out.json"}
    support.run(predict.main, model_dir=run.checkpoint, min_confidence=least, **files)
    marks = [row["uncertain"] for row in support.read_json(files["output_file"])]
    assert marks == list(scores < least)
    assert_exports(run.checkpoint, tmp_path / "export", TEXTS, min_confidence=least)


def test_each_of_several_tasks_has_its_own_options_and_temperature(quick, tmp_path):
    several = [row | {"label": [row["label"], "any"]} for row in NOISY]
    tasks = [
        {"task_name": "sets", "train": several, "multi_label": True, "class_weights": {"rare": 2}},
        {"task_name": "tags", "kind": "tagging", "train": RECORDS["tagging"]},
        {"task_name": "exam", "kind": "race", "train": RECORDS["race"]},
    ]
    options = quick | {"dev_fraction": 0.5, "label_smoothing": 0.1, "calibrate": True}
    options |= {"learning_rate": 1e-4}  # Mistakes are needed.
    run = xlnet_tf.fine_tune("multitask", tasks=tasks, model_dir=tmp_path / "run", **options)
    stored = xlnet_tf.describe(run)["options"]
    assert stored["tasks/sets/settings/class_weights/rare"] == 2
    assert stored["tasks/exam/settings/label_smoothing"] == 0.1
    tuned = read_tuned(locate(run))
    assert len(set(tuned.values())) == 3
    for name, expected in zip(("sets", "tags", "exam"), tuned.values(), strict=True):
        assert f"{name}/eval_uncalibrated_error" in run.scores
        # What an export would compute, without the time that tracing it takes.
        changed = {"task_name": name, "min_confidence": 0.34}
        source = ModelSource.open(run)
        endpoint = load_endpoint(source, task_to_export(source, changed), ExportOptions(), changed)
        assert endpoint.settings["temperature"] == expected
        samples = endpoint.samples()[:-1]
        inputs = {key: tf.constant(texts) for key, texts in text_inputs(samples).items()}
        outputs = endpoint.answer(inputs, GraphTokenizer(endpoint.tokenizer), endpoint.forward)
        assert "uncertain" in outputs
        check = Check(text_request(samples), endpoint.expected(samples))
        assert_passes(check, {key: output.numpy() for key, output in outputs.items()})


def test_a_student_is_the_same_on_two_replicas_and_across_a_resume(run, quick, tmp_path, caplog):
    (tmp_path / "more.txt").write_text("\n".join(TEXTS))
    common = quick | NO_DROPOUT | {"train_steps": 4, "unlabelled_file": tmp_path / "more.txt"}
    common |= {"adam_epsilon": 1e-3}  # Adam would blow up the rounding of gradients near 0.
    learning = {"teacher": run, "class_weights": "balanced", "label_smoothing": 0.1}
    learning |= {"dev_fraction": 0.2, "warmup_ratio": 0.25, "save_steps": 2}
    whole = xlnet_tf.fine_tune(
        "classification", TOPICS, model_dir=tmp_path / "whole", **common, **learning
    )
    assert xlnet_tf.describe(whole)["labels"] == ["key", "other", "rare"]  # The teacher's.

    resumed = shutil.copytree(tmp_path / "whole", tmp_path / "resumed")
    locate(resumed / "latest").remove()
    caplog.clear()
    xlnet_tf.fine_tune("classification", TOPICS, model_dir=resumed, cpu_devices=2, **common)
    assert (
        largest_difference(
            stored_arrays(tmp_path / "whole/latest", True), stored_arrays(resumed / "latest")
        )
        < 1e-5
    )
    assert "the run changes" not in caplog.text


def test_a_tagger_learns_from_unlabelled_text_alone(quick, tmp_path):
    rows, options = RECORDS["tagging"], quick | {"train_steps": 40}
    teacher = xlnet_tf.fine_tune("tagging", rows, model_dir=tmp_path / "teacher", **options)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    options |= {"teacher": teacher, "unlabelled": tmp_path / "texts.txt", "max_seq_length": 8}
    student = xlnet_tf.fine_tune("tagging", dev=rows, model_dir=tmp_path / "student", **options)
    assert student.scores["eval_f1"] == 1


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("classification", {"dev": TOPICS, "dev_fraction": 0.2}, "dev or dev_fraction, not both"),
        ("classification", {"dev_seed": 1}, "dev_seed is for dev_fraction"),
        ("classification", {"calibrate": True}, "hold out some training data with dev_fraction"),
        ("classification", {"early_stopping_patience": 2}, "Give a dev set, and"),
        ("classification", {"warmup_ratio": 0.1, "warmup_steps": 1}, "not both"),
        ("classification", {"teacher_weight": 1}, "Missing teacher, needed for teacher_weight"),
        ("classification", {"teacher": "run"}, "has pair=False, and this task has pair=True"),
        ("classification", {"teacher": "release"}, "cannot teach. .* has no head"),
        ("tagging", {"teacher": "run"}, "the task classification, not tagging"),
        ("squad", {"calibrate": True}, "Unknown option 'calibrate'"),
        ("ranking", {"ranking_loss": "listwise", "class_weights": "balanced"}, "listwise"),
    ],
)
def test_what_cannot_work_is_refused_before_training(run, quick, tmp_path, kind, options, message):
    models = {"run": run, "release": quick["init_checkpoint"]}
    options = {k: models[v] if k == "teacher" else v for k, v in options.items()}
    with pytest.raises(xlnet_tf.XLNetError, match=message):
        xlnet_tf.fine_tune(kind, RECORDS[kind], model_dir=tmp_path, **quick, **options)
    assert not list(tmp_path.iterdir())
