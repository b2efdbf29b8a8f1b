import functools

import numpy as np
import pytest
from keras import ops

from tests.parity.cases import Case, assert_close
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.tasks.race.model import XLNetMultipleChoice
from xlnet_tf.tasks.squad.model import XLNetSpanFinder

pytestmark = pytest.mark.any_backend


def restored(head, case, way):
    model = head(way.backbone(case.prefix), **case.options)
    restore(named_weights(model), Checkpoint(case.prefix))
    return functools.partial(way.run, model)


def test_span_head_in_training(way):
    case = Case("squad")
    model = restored(XLNetSpanFinder, case, way)
    outputs = model(case.inputs() | {"start": case["in/start_positions"].astype(np.int32)})
    allowed = case["in/p_mask"] == 0
    for name in ("start_log_probs", "end_log_probs"):
        log_probs = ops.convert_to_numpy(outputs[name])
        assert_close(log_probs[allowed], case[f"out/{name}"][allowed], name=name)
        assert not np.exp(log_probs[~allowed]).any()
    assert_close(outputs["no_answer_logit"], case["out/cls_logits"])


def test_span_heads_beam(way):
    case = Case("squad")
    outputs = restored(XLNetSpanFinder, case, way)(case.inputs())
    for side in ("start", "end"):
        for ours, theirs in [("log_probs", "top_log_probs"), ("positions", "top_index")]:
            expected = case[f"out/{side}_{theirs}"]
            assert_close(ops.reshape(outputs[f"{side}_{ours}"], expected.shape), expected)
    assert_close(outputs["no_answer_logit"], case["out/cls_logits"])


def test_multiple_choice(way):
    case = Case("race")
    logits = restored(XLNetMultipleChoice, case, way)(case.inputs())
    assert_close(logits, case["out/logits"])
    losses = ops.sparse_categorical_crossentropy(case["in/label_ids"], logits, from_logits=True)
    assert_close(ops.mean(losses), case["out/loss"])
