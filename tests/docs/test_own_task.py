"""The guide's own task, as the page has it, trains on two replicas, resumes and exports."""

import itertools
import signal

import numpy as np
import pytest

import xlnet_tf
from tests.devices import processes
from tests.docs.pages import DOCS, blocks
from tests.job_support import largest_difference, stored_arrays
from tests.long_text_support import write_one_layer_release
from xlnet_tf.checkpoints.folder import list_checkpoints

pytestmark = pytest.mark.slow

CODE = blocks(DOCS / "guide/own-task.md")[0].code
exec(CODE, PAGE := {"__name__": __name__})
TASK = PAGE["RelationTask"]

# Each text comes with its markers both ways round, so its words alone do not give the label.
ROWS = [
    {"text": f"{lead} [E{a}] key [/E{a}] of [E{b}] {word} [/E{b}]", "label": f"key is E{a}"}
    for lead, word in itertools.product(["", "the", "is not a"], ["name", "list"])
    for a, b in ("12", "21")
]

_DIE_IN_STEP_25 = """
import os, signal
def die(batch, logs):
    if callback.model.optimizer.iterations == 25:
        os.kill(os.getpid(), signal.SIGKILL)
callback = keras.callbacks.LambdaCallback(on_train_batch_end=die)
xlnet_tf.fine_tune(RelationTask, callbacks=[callback], **{options!r})
"""


@pytest.fixture(scope="module")
def options(tmp_path_factory, tiny_vocabulary):
    release = write_one_layer_release(tmp_path_factory.mktemp("release"), tiny_vocabulary)
    data = {"train": ROWS, "dev": ROWS, "add_tokens": PAGE["MARKERS"], "max_seq_length": 32}
    steps = {"train_steps": 120, "save_steps": 20, "eval_steps": 60, "learning_rate": 1e-2}
    return {"init_checkpoint": str(release), "cpu_devices": 2, "seed": 0, **data, **steps}


@pytest.fixture(scope="module")
def run(options, tmp_path_factory):
    return xlnet_tf.fine_tune(TASK, model_dir=tmp_path_factory.mktemp("whole"), **options)


def test_it_is_short_and_learns(run):
    assert len(CODE.splitlines()) < 80
    assert run.scores["eval_macro_f1"] == 1
    with pytest.raises(xlnet_tf.XLNetError, match="Expected one"):
        run.load().predict(["[E1] key [/E1]" + " of" * 30 + " [E2] name [/E2]"])


def test_killed_and_resumed_it_ends_with_the_same_weights(run, options, tmp_path):
    options = options | {"model_dir": str(tmp_path)}
    with processes.running([[]], prelude=CODE + _DIE_IN_STEP_25.format(options=options)) as killed:
        assert processes.statuses(killed) == [-signal.SIGKILL]
    assert list_checkpoints(tmp_path)[-1].step == 20

    resumed = xlnet_tf.fine_tune(TASK, **options)
    assert resumed.history[0]["step"] > 20
    last = (stored_arrays(f"{own.model_dir}/latest") for own in (run, resumed))
    assert largest_difference(*last) == 0


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_its_export_answers_as_its_folder_does(run, tmp_path, format):
    pytest.importorskip({"onnx": "tf2onnx", "litert": "ai_edge_litert"}[format])
    version = xlnet_tf.export(run.model_dir, tmp_path, format=format, task=TASK)
    ours, exported = (xlnet_tf.load(path, task=TASK).predict(ROWS) for path in (run, version))
    assert [answer["label"] for answer in exported] == [row["label"] for row in ROWS]
    logits = ([answer["logits"] for answer in answers] for answers in (ours, exported))
    np.testing.assert_allclose(*logits, atol=1e-4)


def test_its_saved_model_takes_ids_and_starts(run, tmp_path):
    import tensorflow as tf

    text, tokenizer = ROWS[0]["text"], xlnet_tf.XLNetTokenizer.from_checkpoint(run)
    ids = tokenizer([text])
    pieces = tokenizer.encode(text)
    starts = [[pieces.index(marker) for marker in tokenizer.encode("[E1] [E2]")]]
    serve = tf.saved_model.load(xlnet_tf.export(run, tmp_path)).signatures["serving_default"]
    inputs = {name: tf.constant(ids[name]) for name in ("token_ids", "segment_ids")}
    outputs = serve(**inputs, length=tf.constant([len(pieces) + 2]), starts=tf.constant(starts))
    [answer] = run.load().predict([text])
    np.testing.assert_allclose(outputs["logits"][0], answer["logits"], atol=1e-4)
