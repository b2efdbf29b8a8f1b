"""Model folders in each version of their format. A sample is never made again."""

import json
import shutil

import pytest

from tests.support import ROOT, read_json
from xlnet_tf import XLNetError, convert, load
from xlnet_tf.checkpoints.locate import locate

SAMPLES = ROOT / "tests/samples"
SAMPLE = SAMPLES / "model_v1"


def test_it_predicts_what_it_did():
    [answer] = load(SAMPLE).predict(["key name"])
    assert answer["logits"] == pytest.approx([0.11163179576396942, 0.07592456042766571], abs=1e-5)


def test_version_1_keeps_its_labels_as_strings_in_a_copy_of_version_2(tmp_path):
    stored = read_json(SAMPLE / "task.json")["settings"]
    copied = read_json(f"{convert(SAMPLE, tmp_path)}/task.json")
    assert (copied["format_version"], copied["settings"]) == (2, stored)
    assert list(load(tmp_path).labels) == ["0", "1"]


def test_version_1_for_transformers_reads_segments_though_it_does_not_list_them():
    pair = ("key", "a Class binds the key to a name " * 3)
    [answer] = load(SAMPLES / "huggingface_v1").predict([pair])
    assert answer["logits"] == pytest.approx([1.66757059, 2.24782586], abs=1e-5)
    assert (answer["label"], answer["truncated"]) == ("1", True)


def test_version_2_has_typed_labels_a_scale_and_added_tokens():
    [chosen], [price] = (
        load(SAMPLES / "model_v2" / name).predict(["key [E1] name"])
        for name in ("classes", "prices")
    )
    assert chosen["label"] == 7
    assert chosen["logits"] == pytest.approx([0.68745434, 2.86404300], abs=1e-5)
    assert price["label"] == pytest.approx(202363.09, rel=1e-6)


@pytest.mark.slow
def test_its_run_goes_on(jobs, tmp_path, capsys):
    folder = shutil.copytree(SAMPLE, tmp_path / "run")
    as_stored = dict.fromkeys(["init_checkpoint", "global_batch_size", "max_seq_length"])
    jobs["classification"].run(folder, **as_stored, train_steps=3)
    log = capsys.readouterr().err
    assert "from step 2 to 3: global batch 4" in log
    assert "no optimizer slots" not in log
    assert locate(folder).step == 3


def test_a_later_version_is_refused(tmp_path):
    task = shutil.copytree(SAMPLE, tmp_path / "run") / "task.json"
    task.write_text(json.dumps(read_json(task) | {"format_version": 99}))
    with pytest.raises(XLNetError, match="format version 99"):
        load(task.parent)
