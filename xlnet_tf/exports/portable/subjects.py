"""What a portable export computes: a task's outputs, or a backbone's vectors."""

import abc
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from scipy.spatial import distance

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.rows import Axes
from xlnet_tf.data.sources import chunks
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.batching import Runner
from xlnet_tf.inference.loading import build_model, text_handling
from xlnet_tf.inference.options import VectorSettings
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.inference.runner import BatchRunner
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.summary import mean_of_real
from xlnet_tf.task import TOKEN_AXES, Task
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.tokenizer import XLNetTokenizer

_BATCH_SIZE = 16


@dataclasses.dataclass(frozen=True)
class Comparison:
    """An export beside its float model, on the same examples."""

    examples: int
    metric: str
    float_score: float
    export_score: float
    drop: float
    """The difference of the two, out of 1."""
    agreement: float
    """The share of the examples with the same answer; for numbers, their correlation."""

    def __str__(self) -> str:
        return (
            f"{self.metric} is {self.float_score:.4f} for the float model and "
            f"{self.export_score:.4f} for the export. Their agreement on {self.examples:,} "
            f"examples is {self.agreement:.4f}."
        )


class Subject(abc.ABC):
    task: Task | None = None
    kind: str | None
    settings: Mapping[str, Any]
    tokenizer: XLNetTokenizer
    axes: Axes
    max_length: int
    backbone_options: dict[str, Any]

    def __init__(self, source: ModelSource, replicas: Replicas, mem_len: int) -> None:
        if mem_len:
            raise XLNetError(
                "Only a SavedModel reads long texts through memory. Give --mem_len=0 for an "
                "export that reads the first --max_seq_length tokens, or leave --format out."
            )
        self._source, self._replicas = source, replicas

    @functools.cached_property
    def reference(self) -> Runner:
        """The float model in TensorFlow."""
        step = functools.partial(self.step, self.build())
        return BatchRunner(step, self._replicas, self.axes, self.max_length, _BATCH_SIZE)

    def build(self, **options: Any) -> keras.Model:
        """Returns the model with its weights. No shape in it depends on the padding."""
        source, options = self._source, self.backbone_options | {"skip_padding": False} | options
        return build_model(
            source.config, self._replicas, self.add_head, source.checkpoint, **options
        )

    def add_head(self, backbone: XLNetBackbone) -> keras.Model:
        return backbone

    @abc.abstractmethod
    def step(self, model: keras.Model, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Returns the export's outputs."""

    @abc.abstractmethod
    def compare(self, export: Runner, examples: Sequence[Any]) -> Comparison:
        """Scores the export and the `reference`."""


class TaskSubject(Subject):
    task: Task

    def __init__(self, source: ModelSource, replicas: Replicas, task: Task) -> None:
        super().__init__(source, replicas, getattr(task.options, "mem_len", 0))
        self.task, self.kind, self.settings = task, task.kind, task.settings
        self.tokenizer, self.axes, self.max_length = task.tokenizer, task.axes, task.max_length
        self.backbone_options = task.backbone_options()

    def add_head(self, backbone: XLNetBackbone) -> keras.Model:
        return self.task.build_model(backbone)

    def step(self, model: keras.Model, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return self.task.predict(model, batch)

    def compare(self, export: Runner, examples: Sequence[Any]) -> Comparison:
        task, metric = self.task, self.task.main_metric
        both = [Predictor(task, run).all_answers(examples) for run in (self.reference, export)]
        before, after = (task.score(examples, answers)[metric] for answers in both)
        ours, theirs = ([task.decision(answer) for answer in answers] for answers in both)
        if isinstance(ours[0], float) and np.ptp(ours) and np.ptp(theirs):
            agreement = np.corrcoef(ours, theirs)[0, 1]
        else:
            agreement = np.mean([one == other for one, other in zip(ours, theirs, strict=True)])
        drop = (before - after) / task.best_score
        return Comparison(len(examples), metric, before, after, drop, float(agreement))


class VectorSubject(Subject):
    """Gives `hidden` [B, T, D], zero under padding, and its mean, `pooled` [B, D]."""

    kind, axes = None, TOKEN_AXES

    def __init__(self, source: ModelSource, replicas: Replicas, given: Mapping[str, Any]) -> None:
        own = {name: value for name, value in given.items() if name != "normalize"}
        settings, self.tokenizer = text_handling(source, VectorSettings, own)
        super().__init__(source, replicas, settings.mem_len)
        self.settings = settings.to_dict() | {"normalize": given.get("normalize", False)}
        self.max_length = settings.max_seq_length
        self.backbone_options = source.backbone_options() | {"query_stream": False}

    def step(self, model: keras.Model, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        real = batch["padding_mask"]
        hidden = model(dict(batch))["hidden"] * ops.cast(real, "float32")[:, :, None]
        pooled = mean_of_real(hidden, real)
        if self.settings["normalize"]:
            pooled = ops.normalize(pooled)
        return {"hidden": hidden, "pooled": pooled}

    def compare(self, export: Runner, examples: Sequence[str]) -> Comparison:
        """Vectors have no score, so the measure is their mean cosine to the float ones."""
        cosines = []
        for texts in chunks(examples, _BATCH_SIZE * 8):
            rows = [fitted_row([self.tokenizer.encode(t)], self.max_length)[0] for t in texts]
            for ours, theirs in zip(self.reference(rows), export(rows), strict=True):
                cosines.append(1 - distance.cosine(ours["pooled"], theirs["pooled"]))
        mean = float(np.mean(cosines))
        return Comparison(len(examples), "cosine", 1.0, mean, 1 - mean, mean)
