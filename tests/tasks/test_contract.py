"""What every task does: it learns on two replicas, saves, reloads and exports."""

import pytest

from tests import support
from tests.jobs import FINE_TUNING, NO_DROPOUT
from tests.serving.exports import assert_exports
from xlnet_tf import load
from xlnet_tf.tasks.catalog import _BY_KIND

TEXTS = ["key", "a list of the names of a class, and a key", ""]
INPUTS = {
    "squad": [{"context": text, "question": "name"} for text in TEXTS],
    "race": [{"context": text, "question": "a _", "options": ["key", "type"]} for text in TEXTS],
    "ranking": [("name", text) for text in TEXTS],
}


@pytest.mark.parametrize("name", FINE_TUNING)
def test_a_task_learns_saves_reloads_and_exports(jobs, tmp_path, name):
    learning = {"train_steps": 120, "learning_rate": 5e-3, "warmup_steps": 10, **NO_DROPOUT}
    model_dir = jobs[name].run(tmp_path / "model", **learning, cpu_devices=2, do_eval=True)

    choice = {"task_name": "names"} if name == "multi-task" else {}
    task = load(model_dir, **choice).task
    scores = support.read_json(model_dir / "eval_results.json")
    score = scores["eval_average" if choice else task.main_metric]
    assert score / (100 if task.kind == "squad" else 1) > 0.9

    assert_exports(model_dir, tmp_path / "export", INPUTS.get(task.kind, TEXTS), **choice)


def test_no_kind_of_task_is_left_out():
    assert set(_BY_KIND) <= set(FINE_TUNING)
