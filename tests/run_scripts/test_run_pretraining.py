import math
import shutil

import numpy as np
import pytest
import scipy.stats

from run_scripts import run_classifier
from run_scripts.run_pretraining import main
from tests import support
from tests.pretraining_support import create, features, write_corpus
from xlnet_tf import files
from xlnet_tf.checkpoints.about import read_about
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.records.reader import TrainingSource

MODEL = {"n_layer": 1, "d_model": 16, "n_head": 2, "d_head": 8, "d_inner": 16, "mem_len": 16}
RUN = MODEL | {"train_steps": 10, "learning_rate": 0.01, "warmup_steps": 2, "train_batch_size": 6}
MEMORY = "training/row_state"


def counting(seed, lines):
    """Lines of ids that count up from a random start: context tells all, and frequency nothing."""
    starts = np.random.default_rng(seed).integers(0, 40, lines)
    return "\n".join(" ".join(map(str, 10 + (start + np.arange(20)) % 40)) for start in starts)


@pytest.fixture(scope="module")
def records(tmp_path_factory, tiny_vocabulary):
    folder = tmp_path_factory.mktemp("records")
    for seed, (split, lines) in enumerate({"train": 300, "dev": 30}.items()):
        corpus = write_corpus(folder / split, counting(seed, lines))
        create(corpus, tiny_vocabulary, folder, split=split, from_raw_text=False, uncased=True)
    return folder


@pytest.fixture(scope="module")
def trained(records, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    support.run(main, record_info_dir=records, model_dir=folder, do_eval=True, **RUN)
    return folder


def arrays(model_dir):
    checkpoint = locate(model_dir)
    return {name: checkpoint.read(name) for name in checkpoint.shapes}


def scores(model_dir):
    return files.read_json(files.join(model_dir, "eval_results.json"))


def test_the_originals_flags():
    differing = ["num_core_per_host", "model_dir"]  # The devices that are there; "" for None.
    support.assert_original_flags(main, "train_gpu", differing)
    support.assert_original_flags(main, "train", [*differing, "use_tpu", "perm_size", "max_save"])


def test_held_out_loss_falls_well_below_the_unigram_entropy(records, tmp_path):
    flags = MODEL | {"d_model": 32, "n_head": 4, "init_std": 0.1, "learning_rate": 0.02}
    flags |= {"train_steps": 400, "warmup_steps": 20, "eval_steps": 200, "do_eval": True}
    support.run(main, record_info_dir=records, model_dir=tmp_path, **flags)
    entropy = scipy.stats.entropy(np.bincount(features(records)["input"][..., :12].ravel()))
    final = scores(tmp_path)
    assert final["eval_loss"] < entropy / 2
    assert final["eval_perplexity"] == pytest.approx(np.exp(final["eval_loss"]))
    assert final["eval_accuracy"] > 0.5
    assert locate(tmp_path / "best").step == final["global_step"] == 400


def test_a_stop_changes_nothing_not_even_the_memory(records, trained, tmp_path, monkeypatch):
    read = TrainingSource.__call__

    def fail_after_five(source, step, rows):
        if step == 5:
            raise XLNetError("Stopped.")
        return read(source, step, rows)

    with monkeypatch.context() as patch:
        patch.setattr(TrainingSource, "__call__", fail_after_five)
        with pytest.raises(XLNetError, match="Stopped"):
            support.run(main, record_info_dir=records, model_dir=tmp_path, save_steps=5, **RUN)
    assert locate(tmp_path).step == 5
    support.run(main, record_info_dir=records, model_dir=tmp_path)  # The folder has the rest.
    expected, resumed = arrays(trained), arrays(tmp_path)
    assert expected[MEMORY].shape == (6, 1, 16, 16)
    assert expected[MEMORY].any(axis=-1).all()
    np.testing.assert_equal(resumed, expected)


@pytest.mark.parametrize(
    "layout", [{"cpu_devices": 2}, {"gradient_accumulation_steps": 2}], ids=str
)
def test_an_odd_batch_a_replica_or_a_part_gives_the_same_model(records, trained, tmp_path, layout):
    support.run(main, record_info_dir=records, model_dir=tmp_path, do_eval=True, **RUN, **layout)
    assert scores(tmp_path) == pytest.approx(scores(trained), rel=1e-4)
    actual = arrays(tmp_path)
    for name, expected in arrays(trained).items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-4, err_msg=name)


def test_without_train_steps_the_run_follows_the_records(records, trained, tmp_path):
    support.run(main, record_info_dir=records, model_dir=tmp_path, num_epochs=2, **MODEL)
    chosen, of_2019 = (read_about(folder) for folder in (tmp_path, trained))
    steps = math.ceil(2 * chosen.data["train"]["examples"] / chosen.options["global_batch_size"])
    assert (chosen.options["train_steps"], chosen.options["warmup_steps"]) == (steps, steps // 10)
    assert (chosen.options["learning_rate"], chosen.options["adam_epsilon"]) == (1e-4, 1e-6)
    assert (tmp_path / "best").exists()
    assert of_2019.options["adam_epsilon"] == 1e-8
    assert not (trained / "best").exists()


def test_a_change_in_any_file_makes_another_run(tiny_vocabulary, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("xlnet_tf.jobs.pretraining_data._MOST_FILES_OPENED", 1)

    def write(task, last_seed):
        corpus = write_corpus(tmp_path / "text", counting(0, 20), counting(last_seed, 20))
        flags = {"from_raw_text": False, "num_task": 2, "task": task, "overwrite": True}
        return create(corpus, tiny_vocabulary, tmp_path / "records", **flags)

    write(0, 1)
    flags = {"record_info_dir": write(1, 1), "model_dir": tmp_path / "run", **RUN}
    support.run(main, **flags)
    write(1, 2)
    assert "its train data was" in support.refusal(main, capsys, **flags | {"train_steps": 20})


def test_evaluation_alone_needs_only_the_folders_and_no_batch_size(records, trained, tmp_path):
    copy = shutil.copytree(trained, tmp_path / "copy", ignore=shutil.ignore_patterns("eval_*"))
    support.run(
        main, eval_record_info_dir=records, model_dir=copy, do_eval=True, eval_batch_size=11
    )
    assert scores(copy) == pytest.approx(scores(trained), rel=1e-5)


def test_the_folder_is_a_release_that_fine_tunes_with_its_casing(trained, tmp_path):
    (tmp_path / "train.tsv").write_text("sentence\tlabel\nGood.\t1\nBad.\t0\n")
    flags = {"task_name": "sst-2", "data_dir": tmp_path, "do_train": True, "train_steps": 1}
    support.run(run_classifier.main, init_checkpoint=trained, model_dir=tmp_path / "tuned", **flags)
    tuned = ModelSource.open(tmp_path / "tuned")
    assert tuned.settings["uncased"]
    assert tuned.config.n_token == 500


def test_going_on_from_a_release_in_a_bucket(records, one_layer_release, monkeypatch, capsys):
    monkeypatch.setattr("xlnet_tf.training.lock.RENEWAL_SECONDS", 0.1)
    for path in records.glob("tfrecords/*"):
        files.write_bytes(f"ram://pretraining/records/{path.name}", path.read_bytes())
    flags = {"record_info_dir": "ram://pretraining/records", "init_checkpoint": one_layer_release}
    folder = "ram://pretraining/model"
    assert "or give --uncased" in support.refusal(main, capsys, model_dir=folder, **flags)
    flags["uncased"] = True
    support.run(
        main, model_dir=folder, train_steps=1, learning_rate=0, stored_permutations=True, **flags
    )
    ours = arrays(folder)
    for name, expected in arrays(one_layer_release).items():
        np.testing.assert_array_equal(ours[name], expected, name)
    assert ModelSource.open(folder).config == ModelSource.open(one_layer_release).config
    assert files.exists(f"{folder}/spiece.model")


@pytest.mark.parametrize(("folder", "batch_size"), [("golden/records", 8), ("data/records", 2)])
def test_the_originals_records_train_as_they_are(shared, tmp_path, folder, batch_size):
    flags = RUN | {"train_batch_size": batch_size, "train_steps": 8, "learning_rate": 0.1}
    support.run(main, record_info_dir=shared / folder, model_dir=tmp_path, **flags)
    bias = arrays(tmp_path)["model/lm_loss/bias"]
    frequent = np.bincount(features(shared / folder)["input"].ravel()).argmax()
    assert bias[frequent] > np.median(bias) + 0.3
    assert (tmp_path / "spiece.model").exists() == (folder == "golden/records")  # By its sp_path.


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"uncased": False}, "made with uncased=True, and uncased=False is asked for"),
        ({"num_predict": 85}, "made with num_predict=5, and num_predict=85 is asked for"),
        ({"perm_size": 13}, "perm_size=13 exceeds 12"),
        ({"perm_size": 6, "stored_permutations": True}, "drawn with 12"),
        ({"n_token": 32000}, "has 500 pieces, and the model has n_token=32000"),
        ({"eval_steps": 5, "eval_split": "test"}, "no test records"),
        ({"best_metric": "eval_los"}, "Did you mean 'eval_loss'"),
        ({"record_info_dir": ""}, "Missing --record_info_dir"),
        ({}, "give their shape: --n_layer, --d_model, --n_head, --d_head, --d_inner; or"),
        ({"n_layer": 1, "d_model": 64, "n_head": 2}, "give their shape: --d_head, --d_inner; or"),
        ({"do_train": False}, "nothing to do"),
        ({"do_eval": True}, "no checkpoint"),
    ],
)
def test_refusals_come_before_anything_is_written(records, tmp_path, capsys, flags, message):
    flags = {"record_info_dir": records, "model_dir": tmp_path, **flags}
    assert message in support.refusal(main, capsys, **flags)
    assert not list(tmp_path.iterdir())


def test_a_model_refuses_records_and_flags_that_are_not_its_own(
    records, trained, tiny_vocabulary, tmp_path, capsys
):
    def refusal(**flags):
        return support.refusal(main, capsys, **flags)

    cased = create(write_corpus(tmp_path / "text"), tiny_vocabulary, tmp_path / "cased")
    going_on = {"init_checkpoint": trained, "model_dir": tmp_path / "new"}
    assert "uncased=False, and uncased=True" in refusal(record_info_dir=cased, **going_on)
    assert "--n_layer=3 contradicts" in refusal(record_info_dir=records, n_layer=3, **going_on)
    resuming = {"record_info_dir": records, "model_dir": trained}
    assert "--seq_len=64 contradicts the run" in refusal(seq_len=64, **resuming)
    assert "another --mem_len" in refusal(mem_len=8, train_steps=20, **resuming)
