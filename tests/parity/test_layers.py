import keras
import pytest
from keras import ops

from tests.parity.cases import Case, assert_close
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.tasks.classification.model import XLNetClassifier

pytestmark = pytest.mark.any_backend


def classifier(way, case, num_classes=3, head_scope="classification_mnli_matched", **options):
    head = {k: case.options[k] for k in ("summary_type", "use_summ_proj") if k in case.options}
    backbone = way.backbone(case.prefix, **options)
    model = XLNetClassifier(backbone, num_classes, head_scope, **head)
    restore(named_weights(model), Checkpoint(case.prefix))
    return model


def class_loss(case, logits):
    losses = ops.sparse_categorical_crossentropy(case["in/label_ids"], logits, from_logits=True)
    return ops.mean(losses)


def gradients(model, inputs, loss):
    """Returns the gradient of `loss(model(inputs))` for each weight, on either backend."""
    if keras.backend.backend() == "jax":
        import jax

        fixed = [v.value for v in model.non_trainable_variables]
        differentiate = jax.grad(lambda free: loss(model.stateless_call(free, fixed, inputs)[0]))
        values = jax.jit(differentiate)([v.value for v in model.trainable_variables])
    else:
        import tensorflow as tf

        with tf.GradientTape() as tape:
            value = loss(model(inputs))
        values = map(tf.convert_to_tensor, tape.gradient(value, model.trainable_variables))
    return dict(zip(named_weights(model), values, strict=True))


def test_content_stream_with_padding_and_segments(way):
    case = Case("content_padded")
    inputs = case.inputs()
    hidden = way.run(way.backbone(case.prefix), inputs)["hidden"]
    real = inputs["padding_mask"]
    assert_close(ops.convert_to_numpy(hidden)[real], case["out/hidden"][real])


def test_tied_biases_relu_and_clamping(way):
    case = Case("tied_relu_clamped")
    backbone = way.backbone(case.prefix, **case.options)
    assert_close(way.run(backbone, case.inputs())["hidden"], case["out/hidden"])


@pytest.mark.parametrize("name", ["memory", "memory_reuse", "causal_memory", "causal_same_length"])
def test_memory(way, name):
    case = Case(name)
    backbone = way.backbone(case.prefix, **case.options)
    with_memory = way.run(backbone, case.inputs() | {"memory": case["in/memory"]})
    without = way.run(backbone, case.inputs())
    for output in ("hidden", "memory"):
        assert_close(with_memory[output], case[f"out/{output}"])
        assert_close(without[output], case[f"out/{output}_without_memory"])


@pytest.mark.parametrize("name", ["two_stream", "two_stream_bi_data"])
def test_query_stream(way, name):
    case = Case(name)
    options = {k: v for k, v in case.options.items() if k != "perm_size"}
    inputs = case.inputs() | {
        "memory": case["in/memory"],
        "attention_mask": case["in/perm_mask"] == 0,
        "target_positions": case["in/target_positions"],
    }
    outputs = way.run(way.backbone(case.prefix, **options), inputs)
    counted = case["in/target_weights"] > 0
    assert_close(ops.convert_to_numpy(outputs["query"])[counted], case["out/query"][counted])
    assert_close(outputs["memory"], case["out/memory"])


@pytest.mark.parametrize("summary_type", ["last", "first", "mean", "attn"])
def test_classifier(way, summary_type):
    case = Case(f"classifier_{summary_type}")
    logits = way.run(classifier(way, case), case.inputs())
    assert_close(logits, case["out/logits"])
    assert_close(class_loss(case, logits), case["out/loss"])


def test_regression(way):
    case = Case("regression")
    scores = way.run(classifier(way, case, 1, "regression_sts-b"), case.inputs())[:, 0]
    assert_close(scores, case["out/logits"])
    assert_close(ops.mean(ops.square(scores - case["in/label_ids"])), case["out/loss"])


@pytest.mark.parametrize("remat", [False, True])
def test_classifier_gradients(way, remat):
    if way.options.get("skip_padding") and keras.backend.backend() == "jax":
        pytest.skip("JAX compiles static shapes only")
    case = Case("classifier_last")
    model = classifier(way, case, remat=remat)
    ours = way.run(lambda x: gradients(model, x, lambda y: class_loss(case, y)), case.inputs())
    expected = case.under("out/grad/")
    assert ours.keys() == expected.keys()
    for name in expected:
        assert_close(ours[name], expected[name], name=name)
