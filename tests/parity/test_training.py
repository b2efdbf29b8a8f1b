import numpy as np
import pytest
import tensorflow as tf

from tests.parity.cases import Case, assert_close
from xlnet_tf.checkpoints.bundle import TRAINING_STATE, Checkpoint
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.tasks.classification.model import XLNetClassifier
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.optimizer import learning_rate
from xlnet_tf.training.options import OptimizerOptions
from xlnet_tf.training.trainer import Trainer

pytestmark = pytest.mark.slow


def trainer_for(case, use_xla=False, **changed):
    replicas = connect(DeviceOptions(use_xla=use_xla))
    options = replicas.backbone_options() | {"dropout": 0, "dropatt": 0}
    backbone = XLNetBackbone.from_checkpoint(case.prefix, **options)
    model = XLNetClassifier(backbone, 3, "classification_mnli_matched")
    restore(named_weights(model), Checkpoint(case.prefix))
    batch = case.inputs() | {"label": case["in/label_ids"].astype(np.int32)}

    def loss(batch, seed):
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["label"], model(batch))
        return tf.reduce_sum(losses), tf.cast(tf.size(losses), tf.float32)

    objective = Objective(named_weights(model), loss, lambda step, share: batch)
    options = OptimizerOptions.from_dict(case.options | changed)
    return Trainer(objective, options, BatchPlan(len(batch["label"])), replicas)


def train_to(trainer, last_step):
    batch = trainer.objective.batches(0, trainer.share)
    return trainer.train_steps([batch] * (last_step - trainer.step))


def assert_final_weights(trainer, case):
    expected = case.under("out/final/")
    for name, weight in trainer.objective.weights.items():
        assert_close(weight, expected[name], name=name)


@pytest.mark.parametrize(
    ("name", "use_xla"),
    [
        *((name, False) for name in ("train_adam", "train_adamw", "train_layer_decay")),
        pytest.param("train_adam", None, id="fused"),
        pytest.param("train_adamw", True, id="compiled whole"),
    ],
)
def test_eight_steps_and_resuming_after_four(monkeypatch, name, use_xla):
    monkeypatch.setattr("xlnet_tf.model.backbone._NARROWEST_FUSED", 0)
    case = Case(name)
    trainer, halfway = trainer_for(case, use_xla), Checkpoint(case.folder / "model.ckpt-4")
    results = train_to(trainer, 4)

    state = {k: v for k, v in trainer.state().items() if not k.startswith(TRAINING_STATE)}
    assert {key: tuple(value.shape) for key, value in state.items()} == halfway.shapes
    for key, value in state.items():
        assert_close(value, halfway.read(key), name=key)

    results += train_to(trainer, 8)
    rates = [learning_rate(trainer.optimizer.options, step) for step in range(8)]
    assert_close([result.loss for result in results], case["out/loss"])
    assert_close([result.gradient_norm for result in results], case["out/grad_norm"])
    assert_close(rates, case["out/learning_rate"], 1e-8)
    assert_final_weights(trainer, case)

    trainer.restore(halfway)
    assert len(train_to(trainer, 8)) == 4
    assert_final_weights(trainer, case)


def test_layer_decay_on_rates_scales_each_layers_step():
    case = Case("train_layer_decay")
    trainer = trainer_for(case, layer_decay_on="rates", warmup_steps=0)
    train_to(trainer, 1)
    # Adam's first step moves a weight by the rate, whatever its gradient's size.
    for layer, factor in enumerate([0.25, 0.5, 1.0]):
        name = f"model/transformer/layer_{layer}/ff/layer_2/bias"
        moved = trainer.objective.weights[name].numpy() - Checkpoint(case.prefix).read(name)
        assert np.abs(moved).max() == pytest.approx(0.01 * factor, rel=0.02)
