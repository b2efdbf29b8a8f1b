"""A few steps of a small model on made-up rows, which should end alike on any devices."""

import abc
from collections.abc import Mapping

import keras
import numpy as np
from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.data.rows import Batch
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.inputs import text_inputs
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.pretraining.objective import Pretraining
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records.ranks import draw_ranks
from xlnet_tf.tasks.classification.model import XLNetClassifier
from xlnet_tf.text.symbols import SPECIAL_SYMBOLS
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.options import OptimizerOptions
from xlnet_tf.training.trainer import StepResult, Trainer

_CONFIG = ModelConfig(2, 256, 4, 64, 512, "gelu", untie_r=True, n_token=128)
"""Wide enough for fusion, as a real model is."""
_RECORDS = RecordSettings(seq_len=32, reuse_len=16, num_predict=6)
_ROWS, _STEPS, _CLASSES = 2, 4, 3


class SmallRun(abc.ABC):
    """A model and its trainer, whose batch has `shares` times as many rows as a device takes."""

    planned_steps: int
    """On a GPU, this decides between fusion and compiled steps."""

    def __init__(self, replicas: Replicas, shares: int) -> None:
        self.replicas = replicas
        # Skipping padding would change the dropout masks.
        self.model = build_model(
            _CONFIG, replicas, self._with_head, skip_padding=False, mem_len=16, reuse_len=16
        )
        self._plan = BatchPlan(_ROWS, replicas.count, shares // replicas.count)
        objective = Objective(named_weights(self.model), self._loss, self._batch, self._row_state())
        # With a small epsilon, Adam would make whole steps of the rounding errors.
        optimizer = OptimizerOptions(self.planned_steps, learning_rate=1e-3, adam_epsilon=1e-4)
        self.trainer = Trainer(objective, optimizer, self._plan, replicas)

    def train(self, count: int) -> list[StepResult]:
        steps = range(self.trainer.step, self.trainer.step + count)
        return self.trainer.train_steps([self._batch(step, self.trainer.share) for step in steps])

    def results(self) -> dict[str, np.ndarray]:
        """Trains, and then predicts."""
        steps = self.train(_STEPS)
        size = self._plan.size
        runner = BatchRunner(self._predict, self.replicas, {}, _RECORDS.seq_len, size)
        return {
            "losses": np.array([step.loss for step in steps]),
            "gradient norms": np.array([step.gradient_norm for step in steps]),
            "predictions": runner.run_batch(self._batch(0, range(size)))["logits"],
        }

    def _batch(self, step: int, share: range) -> Batch:
        """Returns rows with the features of both kinds of run."""
        random, size = np.random.default_rng(step), self._plan.size
        shape, places = (size, _RECORDS.seq_len), np.arange(_RECORDS.seq_len)
        ranks = [draw_ranks(random, _RECORDS.parts, _RECORDS.reuse_len) for _ in range(size)]
        batch = {
            "token_ids": random.integers(len(SPECIAL_SYMBOLS), _CONFIG.n_token, shape, np.int32),
            "segment_ids": (places > random.integers(8, 24, (size, 1))).astype(np.int32),
            "padding_mask": places < random.integers(24, 33, (size, 1)),
            "label": random.integers(0, _CLASSES, size, np.int32),
            "is_masked": random.random(shape) < 0.3,
            "ranks": np.array(ranks, np.int32),
            "backward": np.arange(size) % 2 == 1,
            "continues": np.ones(size, bool),
        }
        return {name: values[share.start : share.stop] for name, values in batch.items()}

    def _row_state(self) -> np.ndarray | None:
        return None

    @abc.abstractmethod
    def _with_head(self, backbone: XLNetBackbone) -> keras.Model: ...

    @abc.abstractmethod
    def _loss(self, batch: Mapping[str, Tensor], seed: Tensor) -> tuple: ...

    @abc.abstractmethod
    def _predict(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]: ...


class ClassifierRun(SmallRun):
    planned_steps = 100

    def _with_head(self, backbone: XLNetBackbone) -> keras.Model:
        return XLNetClassifier(backbone, _CLASSES)

    def _loss(self, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        log_probs = ops.log_softmax(self.model(text_inputs(batch), seed=seed))
        is_label = ops.one_hot(batch["label"], _CLASSES)
        return -ops.sum(log_probs * is_label), ops.sum(is_label)

    def _predict(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"logits": self.model(text_inputs(batch))}


class LanguageModelRun(SmallRun):
    planned_steps = 100_000

    def _with_head(self, backbone: XLNetBackbone) -> keras.Model:
        return XLNetLanguageModel(backbone)

    def _row_state(self) -> np.ndarray | None:
        return self._task.first_memory

    def _loss(self, batch: Mapping[str, Tensor], seed: Tensor) -> tuple:
        return self._task.loss(batch, batch[STATE], seed)

    def _predict(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return {"logits": self._task.guess(batch, None).logits}

    @property
    def _task(self) -> Pretraining:
        return Pretraining(self.model, _RECORDS)
