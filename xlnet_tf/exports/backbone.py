"""A bare backbone: vectors, and memory that the client carries from one request to the next."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.exports.endpoint import Endpoint, Forward, Sample, Variant
from xlnet_tf.exports.fill_mask import FillMaskEndpoint
from xlnet_tf.exports.limits import Tensors, require, require_between
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.options import VectorSettings
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.summary import mean_of_real
from xlnet_tf.task import TOKEN_AXES, Encoded
from xlnet_tf.text.graph_packing import lengths_of, pack_to_fit
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.segments import segment_room
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

_AXES = {**TOKEN_AXES, "reuse_len": "", "memory": "LMD", "memory_mask": "M"}
_SETTINGS = ("uncased", "keep_accents", "max_seq_length", "mem_len", "layers", "pooling")


class BackboneEndpoint(Endpoint):
    """Gives `hidden` [B, T, D], zero under padding, and its mean, `pooled` [B, D].

    A SavedModel also gives `length` [B]; and with a `mem_len` M, `memory` [B, L, M, D] and
    `memory_mask` [B, M]. A row's first `reuse_len` tokens enter its memory: for a text, all but
    `<sep> <cls>`.
    """

    least_length = 0  # A document that has ended, beside others that go on.

    def __init__(
        self,
        source: ModelSource,
        options: ExportOptions,
        tokenizer: XLNetTokenizer,
        settings: VectorSettings,
        normalize: bool = False,
        fill_mask: FillMaskEndpoint | None = None,
    ) -> None:
        stored = {name: getattr(settings, name) for name in _SETTINGS} | {"normalize": normalize}
        stored |= fill_mask.settings if fill_mask else {}
        super().__init__(source, options, tokenizer, settings.max_seq_length, _AXES, stored)
        self.mem_len, self._normalize = settings.mem_len, normalize
        if fill_mask:
            self.companions["fill_mask"] = fill_mask
        if self.mem_len:
            config = source.config
            self.state["memory"] = tf.TensorSpec([None, config.n_layer, None, config.d_model])
            self.state["memory_mask"] = tf.TensorSpec([None, None], tf.bool)

    def build(self, **options: object) -> XLNetBackbone:
        source = self.source
        own: dict = source.backbone_options() | {"query_stream": False} | options
        return build_model(source.config, self.replicas, checkpoint=source.checkpoint, **own)

    @functools.cached_property
    def model(self) -> keras.Model:
        return self.companions["fill_mask"].model if self.companions else self.build()

    def predict(self, model: XLNetBackbone, batch: Tensors) -> Tensors:
        vectors = _vectors(model, batch)
        return {"hidden": vectors["hidden"], **self._pooled(vectors)}

    def encode(self, sample: Sample) -> Encoded:
        ids = self.tokenizer.encode(str(sample["text"]))
        row, truncated = fitted_row([ids], self.max_length)
        if self.mem_len:
            row["reuse_len"] = np.array(min(len(ids), segment_room(self.max_length)), np.int32)
        return Encoded([row], truncated)

    def variants(self) -> dict[str, Variant]:
        return {"pooled": Variant(self._pooled, fits_ids=True)}

    @property
    def most_values_a_row(self) -> int:
        config = self.source.config
        vectors = self.max_length + 1 + config.n_layer * self.mem_len
        own = vectors * config.d_model + self.mem_len + 2
        return max([own, *(other.most_values_a_row for other in self.companions.values())])

    def refusals(self, inputs: Tensors) -> Iterator[tf.Operation]:
        if "reuse_len" in inputs:
            yield require_between(
                inputs["reuse_len"], 0, tf.int32.max, "reuse_len must be 0 or more"
            )
        if "memory" in inputs:
            is_finite = tf.reduce_all(tf.math.is_finite(inputs["memory"]))
            yield require(is_finite, "memory must hold no NaN and no infinity")

    def forward(self, batch: Tensors) -> Tensors:
        if "memory" in batch:
            batch = batch | _without_padding(batch["memory"], batch["memory_mask"])
        backbone = getattr(self.model, "backbone", self.model)
        vectors = _vectors(backbone, batch, layer_inputs=bool(self.mem_len))
        vectors["length"] = tf.reduce_sum(tf.cast(batch["padding_mask"], tf.int32), 1)
        if not self.mem_len:
            return vectors
        reused = tf.minimum(batch["reuse_len"], vectors["length"])
        memory = self._memory(batch, vectors.pop("layer_inputs"), reused)
        return vectors | memory

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        ids = self.encode_start(inputs["text"], tokenizer.encode)
        batch, truncated = pack_to_fit([ids], self.max_length)
        if self.mem_len:
            batch["reuse_len"] = tf.minimum(lengths_of(ids), segment_room(self.max_length))
        return forward(batch) | {"truncated": truncated}

    def _pooled(self, usual: Tensors) -> Tensors:
        """Leaves `hidden` out, which a REST client could not."""
        pooled = keras.ops.normalize(usual["pooled"]) if self._normalize else usual["pooled"]
        flags = {"truncated": usual["truncated"]} if "truncated" in usual else {}  # Ids have none.
        return {"pooled": pooled, **flags}

    def _memory(self, batch: Tensors, layer_inputs: tf.Tensor, reused: tf.Tensor) -> Tensors:
        """Ends each row's memory at its own last token. Padding there would stretch distances."""
        known, real = layer_inputs, batch["padding_mask"]  # [B, L, K, D] and [B, K]
        ends = reused
        if "memory" in batch:
            known = tf.concat([batch["memory"], known], axis=2)
            real = tf.concat([batch["memory_mask"], real], axis=1)
            ends += tf.shape(batch["memory"])[2]
        places = ends[:, None] + tf.range(-self.mem_len, 0)  # [B, M]
        mask = (places >= 0) & tf.gather(real, tf.maximum(places, 0), batch_dims=1)
        memory = tf.gather(known, tf.maximum(places, 0), axis=2, batch_dims=1)
        return {"memory": tf.where(mask[:, None, :, None], memory, 0.0), "memory_mask": mask}


def _vectors(backbone: XLNetBackbone, batch: Tensors, layer_inputs: bool = False) -> Tensors:
    unused = {"reuse_len"} if backbone.options.segments else {"reuse_len", "segment_ids"}
    inputs = {name: values for name, values in batch.items() if name not in unused}
    outputs, real = backbone(inputs, layer_inputs=layer_inputs), batch["padding_mask"]
    hidden = outputs["hidden"] * tf.cast(real, tf.float32)[:, :, None]
    return {**outputs, "hidden": hidden, "pooled": mean_of_real(hidden, real)}


def _without_padding(memory: tf.Tensor, mask: tf.Tensor) -> Tensors:
    """Moves each row's memory to the end, over any positions that a server's padding has added.

    Those hold one number in every layer and unit, which no position from the model does.
    """
    width = tf.shape(mask)[1]
    is_constant = tf.reduce_all(memory == memory[:, :1, -1:, :1], [1, 3])  # [B, M]
    own_width = tf.reduce_max(tf.where(is_constant, 0, tf.range(width) + 1), 1, keepdims=True)
    places = tf.range(width) - tf.where(own_width > 0, width - own_width, 0)  # [B, M]
    return {
        "memory": tf.gather(memory, tf.maximum(places, 0), axis=2, batch_dims=1),
        "memory_mask": (places >= 0) & tf.gather(mask, tf.maximum(places, 0), batch_dims=1),
    }
