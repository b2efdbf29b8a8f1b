"""A user's task is one class, and needs no edit of ours."""

import keras
import pytest

import xlnet_tf
from run_scripts.fine_tuning import command
from tests import support
from tests.jobs.records import TEXTS, TOPICS
from tests.jobs.toy_task import CountTask
from xlnet_tf import XLNetError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(quick, tmp_path_factory):
    options = quick | {"train_steps": 40, "eval_steps": 40, "unit": 2}
    return xlnet_tf.fine_tune(
        CountTask, TOPICS, TOPICS, model_dir=tmp_path_factory.mktemp("run"), **options
    )


def test_it_learns_and_opens_with_its_class_only(run):
    assert run.scores["eval_loss"] < run.history[0]["eval_loss"] / 2
    scores = xlnet_tf.evaluate(run.model_dir, TOPICS, task=CountTask)
    assert scores["eval_loss"] == pytest.approx(run.scores["eval_loss"])
    assert "CountTask" in str(xlnet_tf.describe(run.model_dir))
    with pytest.raises(XLNetError, match="give that task's class as `task`"):
        xlnet_tf.load(run.model_dir)
    with pytest.raises(XLNetError, match="trained for the task CountTask, not Other"):
        xlnet_tf.load(run.model_dir, task=type("Other", (CountTask,), {}))


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_its_export_answers_as_its_folder_does(run, tmp_path, format):
    export = xlnet_tf.export(run.model_dir, tmp_path, format=format, task=CountTask)
    ours, theirs = run.load(), xlnet_tf.load(export, task=CountTask)
    assert theirs.predict(TEXTS[:1])[0] == pytest.approx(ours.predict(TEXTS[:1])[0], abs=1e-4)


def test_it_can_have_a_command(run, tmp_path):
    (tmp_path / "test.txt").write_text(TEXTS[0])
    flags = {"test_file": tmp_path / "test.txt", "do_predict": True, "predict_dir": tmp_path}
    support.run(command(CountTask, "Counts words."), model_dir=run.model_dir, **flags)
    [answer] = run.load().predict(TEXTS[:1])
    assert support.read_json(tmp_path / "test_predictions.jsonl") == {"text": TEXTS[0], **answer}


def test_two_of_it_train_together_each_with_its_head(quick, tmp_path):
    common = {"kind": CountTask, "train": TOPICS, "dev": TOPICS}
    tasks = [{"task_name": name, **common} for name in "ab"]
    both = xlnet_tf.fine_tune("multitask", tasks=tasks, model_dir=tmp_path, **quick)
    assert both.scores["a/eval_loss"] != both.scores["b/eval_loss"]
    scores = xlnet_tf.evaluate(both, TOPICS, task_name="b")
    assert scores["eval_loss"] == pytest.approx(both.scores["b/eval_loss"])


@pytest.mark.parametrize(
    ("layers", "message"),
    [([], "that has its weights"), ([keras.Input([32]), keras.layers.Dropout(0.1)], "no state")],
)
def test_a_head_that_could_not_be_saved_whole_is_refused(quick, tmp_path, layers, message):
    class Odd(CountTask):
        def build_head(self, width):
            return keras.Sequential([*layers, keras.layers.Dense(1)])

    with pytest.raises(XLNetError, match=message):
        xlnet_tf.fine_tune(Odd, TOPICS, model_dir=tmp_path, **quick)
