"""A folder holds one run and stands for one model, and gives away neither data nor paths."""

import json
import os
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.job_support import stored_arrays, without_overlap
from tests.jobs.records import TEXTS, TOPICS
from xlnet_tf import XLNetError
from xlnet_tf.data.writing import write_records

pytestmark = pytest.mark.slow

SWAPPED = [row | {"label": {"key": "other", "other": "key"}[row["label"]]} for row in TOPICS]


@pytest.fixture(scope="module")
def fine_tune(quick):
    def call(folder, train=TOPICS, dev=None, **options):
        options = {"model_dir": folder, **quick, "train_steps": 6, **options}
        return xlnet_tf.fine_tune("classification", train, dev, **options)

    return call


@pytest.fixture(scope="module")
def first(fine_tune, tmp_path_factory):
    """Its dev set has the wrong labels, so its best model is that of step 2, and not its last."""
    folder = tmp_path_factory.mktemp("first")
    return fine_tune(folder, dev=SWAPPED, eval_steps=2, save_steps=3, best_metric="eval_loss")


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first.model_dir, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def step_of(path):
    return xlnet_tf.describe(path)["global_step"]


def test_a_folder_stands_for_its_best_model_everywhere(first, fine_tune, tmp_path):
    folder = first.model_dir
    assert (first.scores["global_step"], step_of(folder), step_of(f"{folder}/latest")) == (2, 2, 6)
    answers = first.load().predict(TEXTS)
    assert xlnet_tf.load(folder).predict(TEXTS) == answers
    assert xlnet_tf.evaluate(folder, SWAPPED) == without_overlap(first.scores)
    assert step_of(xlnet_tf.export(folder, tmp_path / "export", format="onnx")) == 2
    untrained = fine_tune(tmp_path / "next", init_checkpoint=folder, learning_rate=0, train_steps=1)
    assert untrained.load().predict(TEXTS) == answers


def test_the_best_of_all_checkpoints_is_the_folders_model_too(fine_tune, tmp_path):
    options = {"eval_steps": 5, "save_steps": 2, "eval_all_ckpt": True, "best_metric": "eval_loss"}
    run = fine_tune(tmp_path, dev=SWAPPED, test=TOPICS, **options)
    assert run.scores["global_step"] == step_of(run) == step_of(tmp_path) == 2
    lines = Path(run.prediction_files[0]).read_text().splitlines()
    written = [json.loads(line)["logits"] for line in lines]
    loaded = [answer["logits"] for answer in xlnet_tf.load(tmp_path).predict(TEXTS)]
    np.testing.assert_allclose(written, loaded, atol=1e-5)


@pytest.mark.parametrize(
    ("changed", "difference"),
    [
        ({"train": SWAPPED}, "its train data was"),
        ({"train": TOPICS[:8], "train_steps": 9}, "its train data was"),
        ({"seed": 1, "train_steps": 9}, "seed was 0, and is now 1"),
        ({"learning_rate": 0.5}, "finished run of 6 steps: learning_rate was 0.01"),
        ({"max_seq_length": 9}, "max_seq_length was 32"),
        ({"class_weights": {"key": 2}}, "class_weights was"),
        ({"train_steps": 4}, "train_steps was 6"),
        ({"train": [row | {"label": row["label"] + "s"} for row in TOPICS]}, "its labels"),
        ({"lora_rank": 2}, "lora_rank=0"),
        ({"global_batch_size": 2}, "global batch of 2"),
    ],
)
def test_another_run_is_refused_and_nothing_is_lost(fine_tune, folder, changed, difference):
    before = contents(folder)
    with pytest.raises(XLNetError, match=f"{difference}.*overwrite=True"):
        fine_tune(folder, **changed)
    assert contents(folder) == before


def test_another_start_is_refused(fine_tune, first, folder):
    with pytest.raises(XLNetError, match=r"began from another init_checkpoint.*overwrite=True"):
        fine_tune(folder, init_checkpoint=first, train_steps=9)


def test_overwrite_starts_anew_and_deletes_only_the_run(fine_tune, folder, tmp_path):
    (folder / "notes.txt").write_text("mine")
    (folder / "test_predictions.jsonl").write_text("{}")
    with pytest.raises(XLNetError, match="would delete"):
        fine_tune(folder, init_checkpoint=folder, overwrite=True)
    run = fine_tune(folder, SWAPPED, train_steps=2, overwrite=True)
    fresh = fine_tune(tmp_path / "fresh", SWAPPED, train_steps=2)
    np.testing.assert_equal(stored_arrays(folder), stored_arrays(fresh))

    def names(run):
        return {name for name in os.listdir(run.model_dir) if not name.startswith("events")}

    assert names(run) == names(fresh) | {"notes.txt"}


def test_the_same_call_and_another_dev_set_keep_the_best_model(fine_tune, first, folder):
    assert fine_tune(folder, dev=SWAPPED).scores == first.scores
    for _ in range(2):
        run = fine_tune(folder, dev=TOPICS, predict_threshold=99)  # There, the last is better.
        assert run.scores["global_step"] == 2
    assert without_overlap(run.scores) == xlnet_tf.evaluate(folder, TOPICS)
    assert run.scores["eval_recall/key"] == 1


def test_a_run_with_steps_left_may_change_and_sets_its_old_best_aside(fine_tune, first, folder):
    run = fine_tune(folder, dev=TOPICS, train_steps=10, learning_rate=0.02)
    assert run.scores["global_step"] == step_of(folder) > 6
    np.testing.assert_equal(stored_arrays(folder / "best-2"), stored_arrays(first))


def test_a_run_that_goes_on_without_a_dev_set_stands_for_its_last(fine_tune, folder):
    run = fine_tune(folder, train_steps=8)
    assert (step_of(run), step_of(folder), step_of(folder / "best-2")) == (8, 8, 2)


def test_a_base_outlives_its_own_run(fine_tune, folder, tmp_path):
    runs = [fine_tune(tmp_path / "a", init_checkpoint=folder / "latest", lora_rank=2)]
    runs += [
        fine_tune(
            tmp_path / "b", TOPICS, TOPICS, init_checkpoint=runs[0], freeze_layers=1, eval_steps=3
        )
    ]
    before = stored_arrays(runs[1])
    fine_tune(folder, train_steps=7, max_save=1)
    fine_tune(tmp_path / "a", train_steps=1, overwrite=True)
    assert not list(folder.glob("model.ckpt-6*"))
    np.testing.assert_equal(stored_arrays(shutil.move(tmp_path / "b", tmp_path / "c")), before)


def test_what_is_handed_on_holds_no_text_and_no_path(fine_tune, first, tmp_path):
    client = tmp_path / "acme-secret"
    write_records(client / "train.csv", [row | {"text": "zebra " + row["text"]} for row in TOPICS])
    teacher = shutil.copytree(first.model_dir, client / "teacher")
    run = fine_tune(
        tmp_path / "run", client / "train.csv", teacher=teacher, init_checkpoint=teacher
    )
    assert not [path for path in Path(run.model_dir).iterdir() if path.name == "features"]
    features = Path(os.environ["XLNET_TF_CACHE"], "features")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (features, *features.iterdir())} == {
        0o700
    }

    about = Path(run.model_dir, "about.json")  # As the last release wrote it:
    about.write_text(about.read_text().replace('"train.csv"', f'"{client}/train.csv"'))
    copy = tmp_path / "copy"
    support.run(command("convert_checkpoint"), model_dir=run.model_dir, output_dir=copy)
    assert not [path for path, held in contents(copy).items() if b"acme" in held]
    assert xlnet_tf.describe(copy)["data"]["train"]["name"] == "train.csv"
