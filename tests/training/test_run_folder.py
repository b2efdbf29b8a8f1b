import uuid

import keras
import numpy as np
import pytest

from tests.support import TINY
from xlnet_tf import files
from xlnet_tf.checkpoints.about import About
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import list_checkpoints
from xlnet_tf.checkpoints.weights import restore
from xlnet_tf.errors import XLNetError
from xlnet_tf.metrics.scores import Goal
from xlnet_tf.training import lock
from xlnet_tf.training.run_folder import Description, RunFolder


def scored(score):
    return About(scores={"dev": {"eval_f1": score}})


@pytest.fixture(params=["disk", "bucket"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "RENEWAL_SECONDS", 0.2)
    return str(tmp_path) if request.param == "disk" else f"ram://{uuid.uuid4().hex}"


def state(step):
    return {"global_step": np.int64(step), "weight": np.float32(step), "weight/Adam": np.float32(0)}


def steps_in(path):
    return [checkpoint.step for checkpoint in list_checkpoints(path)]


def test_old_and_interim_checkpoints_are_dropped(path):
    folder = RunFolder(path)
    for step, interim, kept in [
        (2, False, [2]),
        (3, True, [2, 3]),
        (4, False, [2, 4]),
        (5, True, [2, 4, 5]),
        (6, True, [2, 4, 6]),
        (10, False, [4, 10]),
    ]:
        folder.save(state(step), interim, max_save=2)
        assert steps_in(path) == kept
    listed = files.read_bytes(files.join(path, "checkpoint")).decode()
    assert listed.startswith('model_checkpoint_path: "model.ckpt-10"')


def test_the_best_model_outlives_rotation(path):
    for step in range(1, 6):
        RunFolder(path).save(state(step), False, max_save=1)
        if step <= 2:
            RunFolder(path).keep_best(state(step), Goal("eval_f1"), "dev", scored(step / 10))
    assert (steps_in(path), steps_in(files.join(path, "best"))) == ([5], [2])


def test_a_live_run_is_locked_and_a_finished_one_is_free(path):
    with lock.holding(path), pytest.raises(XLNetError, match="Another process"), lock.holding(path):
        pass
    with lock.holding(path):
        assert files.exists(files.join(path, lock.LOCK_FILE))


def test_the_lock_of_a_dead_run_is_taken_over(path):
    files.write_bytes(files.join(path, lock.LOCK_FILE), b"dead")
    with lock.holding(path):
        RunFolder(path).save(state(1), False, 0)
    assert steps_in(path) == [1]


def test_only_numbered_checkpoints_are_rotated(path):
    Checkpoint.write(files.join(path, "kept"), state(1))
    for step in (2, 3):
        RunFolder(path).save(state(step), False, max_save=1)
    assert steps_in(path) == [1, 3]


def test_a_best_model_of_another_metric_is_not_replaced(path):
    RunFolder(path).keep_best(state(1), Goal("eval_f1"), "dev", scored(0.5))
    RunFolder(path).check_best(Goal("eval_f1"))
    with pytest.raises(XLNetError, match="not chosen by the lowest eval_loss"):
        RunFolder(path).check_best(Goal("eval_loss", lower_is_better=True))


def test_a_users_files_are_not_trained_over(path):
    files.write_bytes(files.join(path, "spiece.model"), b"theirs")
    assert "another vocabulary" in RunFolder(path).difference(Description(TINY, b"ours", None))
    files.write_bytes(files.join(path, "model.safetensors"), b"theirs")
    with pytest.raises(XLNetError, match="Train into another"):
        RunFolder(path).check_can_train(overwrite=True, initial=None)


def test_weights_are_read_in_the_order_in_which_a_run_wrote_them(tmp_path, monkeypatch):
    values = {"b": 1.5, "c": 2.5, "a": 3.5}
    state = {name: np.float32(value) for name, value in values.items()}
    RunFolder(tmp_path).save(state | {"global_step": np.int64(1)}, False, 0)
    [data] = (path.read_bytes() for path in tmp_path.glob("*.data-*"))
    places, read = [], Checkpoint.read

    def noting(checkpoint, name):
        places.append(data.index(state[name].tobytes()))
        return read(checkpoint, name)

    monkeypatch.setattr(Checkpoint, "read", noting)
    restore({name: keras.Variable(0.0) for name in values}, RunFolder(tmp_path).newest())
    assert places == [0, 4, 8]
