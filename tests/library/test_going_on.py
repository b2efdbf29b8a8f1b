"""A new run from a trained model, and a run that is resumed with changes."""

import shutil

import numpy as np
import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.jobs import stored_arrays, write_sst2
from tests.library.records import RECORDS, TEXTS, TOPICS
from xlnet_tf.checkpoints import folder
from xlnet_tf.config.catalog import KINDS
from xlnet_tf.config.given import Given
from xlnet_tf.config.multitask import MultiTaskSettings
from xlnet_tf.config.reading import SquadSettings
from xlnet_tf.jobs.start import find_start

pytestmark = pytest.mark.slow

SHAPING = {"summary_type": "mean", "use_summ_proj": False, "clamp_len": 3, "max_seq_length": 9}
SAMPLE = support.ROOT / "tests/samples/halfway_v1"


@pytest.fixture(scope="module")
def first(quick, tmp_path_factory):
    options = quick | SHAPING | {"predict_threshold": 0.5, "eval_steps": 3}
    path = tmp_path_factory.mktemp("first")
    return xlnet_tf.fine_tune("classification", TOPICS, TOPICS, model_dir=path, **options)


def test_a_run_that_learns_nothing_answers_as_its_initial_model(first, tmp_path):
    options = {"init_checkpoint": first, "learning_rate": 0, "train_steps": 1}
    run = xlnet_tf.fine_tune("classification", TOPICS, model_dir=tmp_path, **options)
    assert run.load().predict(TEXTS) == first.load().predict(TEXTS)
    assert xlnet_tf.describe(run)["options"].items() >= SHAPING.items()
    assert run.scores == {}


def test_a_head_from_keras_keeps_the_order_of_its_labels(quick, tmp_path):
    release, labels = quick["init_checkpoint"], ["other", "key"]
    classifier = xlnet_tf.XLNetClassifier.from_checkpoint(release, labels=labels)
    xlnet_tf.save(classifier, tmp_path / "keras", xlnet_tf.XLNetTokenizer.from_checkpoint(release))
    options = {
        "init_checkpoint": tmp_path / "keras",
        "learning_rate": 0,
        "model_dir": tmp_path / "run",
    }
    for steps in (1, 2):
        run = xlnet_tf.fine_tune("classification", TOPICS, train_steps=steps, **options)
    assert run.load().labels == labels
    assert run.load().predict(TEXTS) == xlnet_tf.load(tmp_path / "keras").predict(TEXTS)


def settings_from(model, kind, settings_type=None, known=None, **values):
    values |= {"init_checkpoint": model, "do_train": True, "train_file": "a.csv"}
    spec = KINDS[kind].imported("spec")(KINDS[kind], Given(values, KINDS[kind].defaults))
    settings_type = settings_type or KINDS[kind].imported("task").settings_type
    return find_start(spec).merged(spec, settings_type, known or {})


def test_a_setting_is_inherited_where_it_has_a_meaning_and_is_not_given(first):
    changed = settings_from(
        first, "classification", None, {"labels": ("a", "b")}, summary_type="last"
    )
    assert (changed.summary_type, changed.max_seq_length, changed.predict_threshold) == (
        "last",
        9,
        0,
    )
    assert settings_from(first, "squad") == SquadSettings(max_seq_length=512, clamp_len=3)
    assert settings_from(first, "multitask", MultiTaskSettings).summary_type == "mean"


def test_clamp_len_outlives_pretraining(quick, tmp_path):
    model = shutil.copytree(quick["init_checkpoint"], tmp_path / "model")
    folder.write_task(model, folder.StoredTask("pretraining", {"clamp_len": 5}))
    assert {settings_from(model, kind).clamp_len for kind in RECORDS} == {5}


def test_changes_are_reported_and_the_best_model_is_scored_again(first, tmp_path, caplog):
    path = shutil.copytree(first.model_dir, tmp_path / "run")
    other = [row | {"label": "key"} for row in TOPICS[:5]]
    changed = {"train_steps": 4, "learning_rate": 0, "seed": 5, "max_seq_length": 7}
    run = xlnet_tf.fine_tune(
        "classification", TOPICS, other, model_dir=path, eval_steps=4, **changed
    )
    for change in (
        "learning_rate was 0.01",
        "seed was 0",
        "max_seq_length was 9",
        "the dev data was",
    ):
        assert change in caplog.text
    assert "train data" not in caplog.text
    assert run.checkpoint.endswith("best/model.ckpt-3")  # The last step only ties with it.
    assert run.scores == xlnet_tf.evaluate(run, other) != first.scores
    about = xlnet_tf.describe(run)
    assert (about["data"]["dev"]["examples"], about["options"]["seed"]) == (5, 0)


def test_a_run_that_the_first_release_left_half_way_ends_as_it_would_have(tmp_path, capsys):
    run = shutil.copytree(SAMPLE / "run", tmp_path / "run")
    flags = {"task_name": "sst-2", "data_dir": write_sst2(tmp_path), "eval_steps": 3}
    support.run(command("run_classifier"), model_dir=run, do_train=True, **flags)
    log = capsys.readouterr().err
    assert "Using the features in" in log
    assert "Training from step 3 to 6" in log
    assert "not the run as it stopped" not in log
    ours = stored_arrays(run, weights_only=True)
    with np.load(SAMPLE / "final.npz") as expected:
        assert ours.keys() == set(expected)
        for name, values in ours.items():
            np.testing.assert_allclose(values, expected[name], rtol=0, atol=1e-6, err_msg=name)
