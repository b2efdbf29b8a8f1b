"""A Base-size model, and checkpoints that the 2019 code fine-tuned."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from run_scripts import run_classifier
from tests import support
from tests.parity.cases import assert_close
from xlnet_tf import XLNetBackbone
from xlnet_tf.checkpoints.bundle import Checkpoint, is_weight
from xlnet_tf.checkpoints.weights import named_weights

pytestmark = pytest.mark.slow


def test_base_size(shared, tmp_path):
    subprocess.run([sys.executable, shared / "tools/make_release.py", "base", tmp_path], check=True)
    [index] = tmp_path.rglob("*.index")
    backbone = XLNetBackbone.from_checkpoint(index)
    shutil.rmtree(index.parent)
    case = np.load(shared / "golden/base_size.npz")
    real = case["in/input_mask"] == 0
    inputs = {"token_ids": case["in/input_ids"], "segment_ids": case["in/segment_ids"]}
    hidden = backbone(inputs | {"padding_mask": real})["hidden"]
    assert_close(hidden[:, -16:], case["out/hidden_last_16"], 1e-3)

    [official] = (shared / "data/official").rglob("*.index")
    shapes = Checkpoint(str(official).removesuffix(".index")).shapes
    ours = {name: tuple(weight.shape) for name, weight in named_weights(backbone).items()}
    assert ours == {k: v for k, v in shapes.items() if k.startswith("model/transformer/")}


@pytest.mark.parametrize(
    ("task", "data", "length", "scores"),
    [
        ("sts-b", "glue/STS-B", 64, {"eval_pearsonr": 0.09829, "eval_loss": 2.32242}),
        ("yelp5", "yelp5", 96, {"eval_accuracy": 0.32333, "eval_loss": 1.50567}),
    ],
)
def test_the_originals_runs(shared, tmp_path, task, data, length, scores):
    golden, release = shared / "golden/runs" / task, shared / "golden/release"
    shutil.copytree(golden, tmp_path / "run", copy_function=shutil.copyfile)
    (tmp_path / "run").chmod(0o755)
    flags = {"task_name": task, "data_dir": shared / "data" / data, "max_seq_length": length}
    support.run(
        run_classifier.main,
        **flags,
        model_dir=tmp_path / "run",
        model_config_path=release / "xlnet_config.json",
        spiece_model_file=release / "spiece.model",
        do_eval=True,
        do_predict=True,
        predict_dir=tmp_path,
    )
    logits = f"{task}.logits.json"
    assert_close(support.read_json(tmp_path / logits), support.read_json(golden / logits))
    ours = support.read_json(tmp_path / "run/eval_results.json")
    assert {name: ours[name] for name in scores} == pytest.approx(scores, abs=1e-5)

    trained = tmp_path / "trained"
    support.run(
        run_classifier.main,
        **flags,
        init_checkpoint=release,
        model_dir=trained,
        do_train=True,
        train_steps=1,
    )
    saved, theirs = Checkpoint(trained / "model.ckpt-1"), Checkpoint(golden / "model.ckpt-300")
    assert {k: v for k, v in saved.shapes.items() if is_weight(k)} == {
        k: v for k, v in theirs.shapes.items() if is_weight(k)
    }
