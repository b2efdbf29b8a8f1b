"""A new run from a trained model, and a run that is resumed with changes."""

import os
import shutil

import numpy as np
import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.job_support import stored_arrays, write_sst2
from tests.jobs.records import RECORDS, TEXTS, TOPICS
from xlnet_tf.checkpoints import folder
from xlnet_tf.jobs.defaults import Defaults
from xlnet_tf.jobs.preparing import TaskData, make_tasks
from xlnet_tf.jobs.request import Request
from xlnet_tf.jobs.start import Start
from xlnet_tf.tasks import TASKS
from xlnet_tf.tasks.squad.options import SquadOptions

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


def options_from(model, kind, labels=(), **given):
    given |= {"init_checkpoint": os.fspath(model), "do_train": True, "model_dir": "none"}
    request = Request.of(TASKS[kind], given)
    data = {"": TaskData(request.members[0], {}, {}, {"labels": labels}, None)}
    start = Start(request.asked, given)
    return make_tasks(request, data, start, Defaults(start, given, "")).first.options


def test_a_setting_is_inherited_where_it_has_a_meaning_and_is_not_given(first):
    changed = options_from(first, "classification", ("a", "b"), summary_type="last")
    assert (changed.summary_type, changed.use_summ_proj) == ("last", False)
    assert (changed.max_seq_length, changed.predict_threshold) == (9, 0)
    assert options_from(first, "classification", ("other", "key")).predict_threshold == 0.5
    never_abstains = {"no_answer_threshold": 1e30}
    expected = SquadOptions(max_seq_length=512, clamp_len=3, **never_abstains)
    assert options_from(first, "squad") == expected


def test_clamp_len_outlives_pretraining(quick, tmp_path):
    model = shutil.copytree(quick["init_checkpoint"], tmp_path / "model")
    folder.write_task(model, folder.StoredTask("pretraining", {"clamp_len": 5}))
    assert {options_from(model, kind).clamp_len for kind in RECORDS} == {5}


def test_a_run_that_the_first_release_left_half_way_ends_as_it_would_have(tmp_path, capsys):
    run = shutil.copytree(SAMPLE / "run", tmp_path / "run")
    flags = {"task_name": "sst-2", "data_dir": write_sst2(tmp_path), "eval_steps": 3}
    support.run(command("run_classifier"), model_dir=run, do_train=True, **flags)
    log = capsys.readouterr().err
    assert not (run / "features").exists()  # It held the training text.
    assert "Training from step 3 to 6" in log
    assert "the run changes" not in log
    ours = stored_arrays(run / "latest", weights_only=True)
    with np.load(SAMPLE / "final.npz") as expected:
        assert ours.keys() == set(expected)
        for name, values in ours.items():
            np.testing.assert_allclose(values, expected[name], rtol=0, atol=1e-6, err_msg=name)
