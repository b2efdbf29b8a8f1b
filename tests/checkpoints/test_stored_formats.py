"""A model folder in the first version of its format. The sample is never made again."""

import json
import shutil

import pytest

from tests.support import ROOT, read_json
from xlnet_tf import XLNetError, load
from xlnet_tf.checkpoints.locate import locate

SAMPLE = ROOT / "tests/samples/model_v1"


def test_it_predicts_what_it_did():
    [answer] = load(SAMPLE).predict(["key name"])
    assert answer["logits"] == pytest.approx([0.11163179576396942, 0.07592456042766571], abs=1e-5)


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
