import subprocess
import sys

import keras
import numpy as np
import pytest
from scipy.special import softmax

from tests.parity.cases import Case, assert_close
from tests.support import ROOT
from xlnet_tf import XLNetClassifier
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import named_weights, restore

pytestmark = pytest.mark.slow

ROW = np.array([11, 12, 13, 4, 14, 4, 3], np.int32)
SEGMENTS = np.array([0, 0, 0, 0, 1, 1, 2], np.int32)


def classifier(release, summary_type="last", **options):
    options |= {"summary_type": summary_type, "init_std": 0.3}
    return XLNetClassifier.from_checkpoint(release, 2, **options)


@pytest.mark.parametrize("skip_padding", [False, True])
@pytest.mark.parametrize("summary_type", ["last", "first", "mean", "attn"])
def test_padding_and_other_rows_change_nothing(tiny_release, summary_type, skip_padding):
    model = classifier(tiny_release, summary_type, skip_padding=skip_padding)
    alone = model({"token_ids": ROW[None], "segment_ids": SEGMENTS[None]})
    sides = [(0, 4), (4, 0), (1, 3)]
    logits = model(
        {
            "token_ids": np.stack([np.pad(ROW, side, constant_values=9999) for side in sides]),
            "segment_ids": np.stack([np.pad(SEGMENTS, side, constant_values=4) for side in sides]),
            "padding_mask": np.stack([np.pad(ROW > 0, side) for side in sides]),
        }
    )
    assert_close(logits, np.repeat(alone, 3, 0), 1e-5)


@pytest.mark.any_backend
def test_fit_learns_with_working_dropout(tiny_release):
    model = classifier(tiny_release)
    labels = np.arange(32) % 2
    ids = np.stack([ROW] * 32)
    ids[:, 1] = 20 + labels
    inputs = {"token_ids": ids, "segment_ids": np.stack([SEGMENTS] * 32)}
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.0), loss, jit_compile=keras.backend.backend() == "jax")
    assert (
        model.train_on_batch(inputs, labels)
        != model.fit(inputs, labels, verbose=0, shuffle=False).history["loss"][0]
    )
    model.optimizer.learning_rate = 5e-3
    many = {name: np.tile(rows, (60, 1)) for name, rows in inputs.items()}
    model.fit(many, np.tile(labels, 60), verbose=0, shuffle=False)  # Each epoch is slow to start.
    assert (model.predict(inputs, verbose=0).argmax(1) == labels).all()


@pytest.mark.any_backend
@pytest.mark.parametrize("summary_type", ["last", "attn"])
def test_the_pooled_vector_is_what_the_original_s_last_layer_read(summary_type):
    case, scope = Case(f"classifier_{summary_type}"), "classification_mnli_matched"
    head = {"head_scope": scope, "summary_type": summary_type}
    model, stored = XLNetClassifier.from_checkpoint(case.prefix, 3, **head), Checkpoint(case.prefix)
    restore(named_weights(model), stored)
    pooled = keras.ops.convert_to_numpy(model.pooled(case.inputs()))
    kernel, bias = (stored.read(f"model/{scope}/logit/{name}") for name in ("kernel", "bias"))
    assert_close(pooled @ kernel + bias, case["out/logits"])
    if gradient := case.under(f"out/grad/model/{scope}/logit/"):  # Holds each of its numbers.
        errors = softmax(case["out/logits"], 1) - np.eye(3)[case["in/label_ids"]]
        assert_close(pooled.T @ errors / len(pooled), gradient["kernel"])


def test_a_keras_file_loads_in_a_fresh_process(tiny_release, tmp_path):
    model = classifier(tiny_release, "attn")
    model.save(tmp_path / "model.keras")
    program = (
        "import sys, xlnet_tf; assert 'tensorflow' not in sys.modules; import keras, numpy as np\n"
        "model = keras.saving.load_model(sys.argv[1] + '/model.keras')\n"
        f"np.save(sys.argv[1] + '/logits', model({{'token_ids': np.array([{ROW.tolist()}])}}))"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True, cwd=ROOT)
    assert_close(model({"token_ids": ROW[None]}), np.load(tmp_path / "logits.npy"), 1e-6)
