"""What users bring to a run: callbacks, scores, weights for rows, and other libraries' names."""

import csv

import keras
import numpy as np
import pytest

import xlnet_tf
from tests.job_support import largest_difference, stored_arrays
from tests.jobs.records import RECORDS, TEXTS, TOPICS
from xlnet_tf import XLNetError

pytestmark = pytest.mark.slow


@pytest.fixture
def tune(quick, tmp_path):
    """Three epochs of 12 rows, in batches of 5 that span them."""
    usual = quick | {"train_steps": None, "num_epochs": 3, "global_batch_size": 5}

    def tune(name="run", kind="classification", train=TOPICS, dev=TOPICS, **options):
        return xlnet_tf.fine_tune(kind, train, dev, model_dir=tmp_path / name, **usual | options)

    return tune


class Diary(keras.callbacks.Callback):
    def on_train_begin(self, logs=None):
        self.events = [(self.params["epochs"], self.params["steps"])]

    def on_epoch_begin(self, epoch, logs=None):
        self.events.append(f"epoch {epoch}")

    def on_train_batch_end(self, batch, logs=None):
        self.events.append(batch)

    def on_train_end(self, logs=None):
        self.events.append(int(self.model.optimizer.iterations))


def test_callbacks_that_observe_see_epochs_and_change_nothing(tune, tmp_path):
    saved = tmp_path / "best.keras"
    callbacks = [
        diary := Diary(),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TensorBoard(tmp_path / "board"),
        keras.callbacks.TerminateOnNaN(),
        keras.callbacks.ModelCheckpoint(saved, monitor="val_accuracy", save_best_only=True),
    ]
    run, plain = tune(callbacks=callbacks), tune("plain")
    assert diary.events == [(3, 3), "epoch 0", 0, 1, 2, "epoch 1", 0, 1, "epoch 2", 0, 1, 2, 8]
    for name in ("", "/latest"):
        watched, alone = (stored_arrays(f"{own.model_dir}{name}") for own in (run, plain))
        assert largest_difference(watched, alone) == 0
    assert keras.saving.load_model(saved).num_classes == 2

    assert tune(callbacks=callbacks).scores == run.scores  # A finished run leaves the log be.
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text().splitlines()))
    losses = [point["eval_loss"] for point in run.history if "eval_loss" in point]
    assert [row["epoch"] for row in rows] == ["0", "1", "2"]
    for name in ("val_loss", "eval_loss"):
        assert [float(row[name]) for row in rows] == pytest.approx(losses)


def test_early_stopping_stops_the_run_and_its_best_weights_are_the_folders(tune):
    falling = iter(range(100, 0, -1))
    metrics = {"mine": lambda records, answers: next(falling)}
    stopping = keras.callbacks.EarlyStopping("val_mine", patience=2, restore_best_weights=True)
    run = tune(callbacks=[stopping], metrics=metrics, num_epochs=10)
    assert (run.history[-1]["step"], run.scores["global_step"]) == (8, 3)


def test_a_run_that_early_stopping_ended_is_finished_until_the_rule_changes(tune):
    def last_step(patience, **options):
        stopping = keras.callbacks.EarlyStopping("val_flat", patience=patience)
        metrics = {"flat": lambda records, answers: 1}
        run = tune(callbacks=[stopping], metrics=metrics, num_epochs=10, **options)
        return xlnet_tf.describe(f"{run.model_dir}/latest")["global_step"]

    assert [last_step(patience) for patience in (1, 1, 2, 2)] == [5, 5, 12, 12]
    with pytest.raises(XLNetError, match="finished run of 12 steps: learning_rate was"):
        last_step(2, learning_rate=0.5)


def test_a_callback_can_stop_after_any_batch_and_the_same_call_goes_on(tune):
    stopping = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: setattr(stopping.model, "stop_training", batch == 1)
    )
    assert tune(dev=None, callbacks=[stopping]).checkpoint.endswith("ckpt-2")
    resumed, whole = tune(dev=None), tune("whole", dev=None)
    assert largest_difference(stored_arrays(resumed), stored_arrays(whole)) == 0


@pytest.mark.parametrize(
    ("callback", "dev", "message"),
    [
        (keras.callbacks.ReduceLROnPlateau(), TOPICS, "The callback ReduceLROnPlateau cannot work"),
        (print, TOPICS, "takes a list of Keras callbacks"),
        (keras.callbacks.EarlyStopping(), None, "monitors val_loss, and there is no dev set"),
        (keras.callbacks.EarlyStopping("val_acuracy"), TOPICS, "Did you mean 'val_accuracy'"),
    ],
)
def test_a_callback_that_cannot_work_is_refused(tune, callback, dev, message):
    with pytest.raises(XLNetError, match=message):
        tune(dev=dev, callbacks=[callback])


def test_a_score_of_ones_own_is_reported_and_can_choose_the_model(tune):
    def doubt(records, answers):
        assert [record["text"] for record in records] == TEXTS
        return np.mean([1 - answer["score"] for answer in answers])

    run = tune(metrics={"doubt": doubt}, best_metric="doubt", greater_is_better=False)
    seen = [point["eval_doubt"] for point in run.history if point["step"] and "eval_doubt" in point]
    assert run.scores["eval_doubt"] == min(seen) < max(seen)
    again = xlnet_tf.evaluate(run, TOPICS, metrics={"doubt": doubt})
    assert again["eval_doubt"] == pytest.approx(min(seen))
    for metrics, message in (({"loss": doubt}, "has eval_loss already"), ({"a": zip}, "finite")):
        with pytest.raises(XLNetError, match=message):
            xlnet_tf.evaluate(run, TOPICS, metrics=metrics)


def test_a_loss_of_ones_own_improves_downward_and_a_run_keeps_its_direction(tune):
    rising = iter(range(100))
    options = {"metrics": {"log_loss": lambda *_: next(rising)}, "best_metric": "log_loss"}
    assert tune(**options).scores["global_step"] == 3
    with pytest.raises(XLNetError, match="not chosen by the highest eval_log_loss"):
        tune(**options, greater_is_better=True)
    assert tune(**options, greater_is_better=True, overwrite=True).scores["global_step"] == 8


def test_a_score_that_fails_is_named(tune):
    with pytest.raises(TypeError, match="In the metric mine, which gets two lists"):
        tune(metrics={"mine": lambda predictions: 0})


@pytest.mark.parametrize("kind", RECORDS)
def test_a_row_of_no_weight_teaches_nothing_and_each_record_has_an_answer(tune, kind):
    def run(name, ignored):
        rows = [row | {"w": 0} for row in ignored] + [row | {"w": 3} for row in RECORDS[kind][4:]]
        options = {"num_epochs": 1, "global_batch_size": 12, "dropout": 0, "dropatt": 0}
        counts = {"extra": lambda records, answers: len(answers) - len(records)}
        return tune(name, kind, rows, RECORDS[kind], weight_column="w", metrics=counts, **options)

    first = RECORDS[kind][:4]
    field = {"tagging": "words", "ranking": "candidate", "classification": "text"}.get(
        kind, "question"
    )
    changed = [
        row | {field: ["type"] * len(row[field]) if kind == "tagging" else f"type {number}"}
        for number, row in enumerate(first)
    ]
    one, other = run("one", first), run("other", changed)
    assert one.history[0]["loss"] == pytest.approx(other.history[0]["loss"], rel=1e-5)
    assert one.scores["eval_extra"] == 0


def test_weights_settle_a_contradiction_and_belong_to_the_run(tune):
    def rows(heavy):
        return [{"text": "a key", "label": x, "w": 9 if x == heavy else 1} for x in "ab" * 5]

    run = tune(train=rows("b"), dev=None, weight_column="w", num_epochs=20, dropout=0)
    assert run.load().predict(["a key"])[0]["probabilities"][1] == pytest.approx(0.9, abs=0.05)
    with pytest.raises(XLNetError, match="its weights data was"):
        tune(train=rows("a"), dev=None, weight_column="w", num_epochs=20, dropout=0)


def test_regression_on_several_columns(tune):
    rows = [
        {"text": t, "low": 0.001 * ("key" in t), "high": 9e4 - 5e4 * ("key" in t)} for t in TEXTS
    ]
    run = tune(train=rows, dev=rows, is_regression=True, label_column="low,high", num_epochs=30)
    assert min(run.scores["eval_r2/low"], run.scores["eval_r2/high"]) > 0.9
    assert run.load().predict(TEXTS[1:2])[0]["label"] == pytest.approx([0.001, 4e4], rel=0.2)
    assert xlnet_tf.evaluate(run, rows)["eval_r2"] == pytest.approx(run.scores["eval_r2"])


@pytest.mark.parametrize(
    ("kind", "options", "hint"),
    [
        ("classification", {"batch_size": 8}, "Did you mean 'global_batch_size'"),
        ("classification", {"lr": 1e-5}, "Did you mean 'learning_rate'"),
        ("classification", {"num_train_epochs": 2}, "Did you mean 'num_epochs'"),
        ("classification", {"eval_dataset": TOPICS}, "Did you mean 'dev'"),
        ("classification", {"compute_metrics": len}, "Did you mean 'metrics'"),
        ("classification", {"task_name": "mnli", "data_dir": "."}, "Did you mean 'mnli_matched'"),
        ("ner", {}, "Use 'tagging'"),
        ("regression", {}, "Use 'classification' with is_regression=True"),
    ],
)
def test_another_librarys_name_gets_ours_as_a_hint(kind, options, hint):
    with pytest.raises(XLNetError, match=hint):
        xlnet_tf.fine_tune(kind, **options)
