"""A bare backbone: vectors, and memory that the client carries from one request to the next."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from xlnet_tf.config.vectors import VectorSettings
from xlnet_tf.data.rows import Row
from xlnet_tf.exports.endpoint import STRINGS, Endpoint, Forward, Tensors, Variant
from xlnet_tf.exports.fill_mask import FillMaskEndpoint
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.exports.refusals import require, require_between
from xlnet_tf.exports.request import Sample
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.summary import mean_of_real
from xlnet_tf.task import TOKEN_AXES
from xlnet_tf.text.graph_packing import lengths_of, pack_to_fit
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.segments import segment_room
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

_SETTINGS = ("uncased", "keep_accents", "max_seq_length", "mem_len")


class _Pooled(Variant):
    """A vector a row and no `hidden`, which REST could not leave out."""

    fits_ids = True

    def __init__(self, normalize: bool) -> None:
        self._normalize = normalize

    def outputs(self, usual: Tensors) -> Tensors:
        pooled = tf.math.l2_normalize(usual["pooled"], 1) if self._normalize else usual["pooled"]
        flags = {"truncated": usual["truncated"]} if "truncated" in usual else {}  # Ids have none.
        return {"pooled": pooled, **flags}


class BackboneEndpoint(Endpoint):
    """Gives `hidden` [B, T, D], zero under padding; its mean, `pooled` [B, D]; and `length` [B].

    With a `mem_len` M it also gives `memory` [B, L, M, D] and `memory_mask` [B, M]. A row's first
    `reuse_len` tokens enter its memory: for a text, all but `<sep> <cls>`.
    """

    least_length = 0  # A document that has ended, beside others that go on.

    def __init__(
        self,
        backbone: XLNetBackbone,
        tokenizer: XLNetTokenizer,
        settings: VectorSettings,
        options: ExportOptions,
        normalize: bool = False,
        fill_mask: FillMaskEndpoint | None = None,
    ) -> None:
        self.model = self.backbone = backbone
        self.tokenizer, self.options = tokenizer, options
        self.max_length, self.mem_len = settings.max_seq_length, settings.mem_len
        self.settings = {name: getattr(settings, name) for name in _SETTINGS}
        self.settings |= {"normalize": normalize}
        self.axes = {**TOKEN_AXES, "reuse_len": "", "memory": "LMD", "memory_mask": "M"}
        self.inputs = {"text": STRINGS}
        self.variants = {"pooled": _Pooled(normalize)}
        if self.mem_len:
            config = backbone.config
            self.state = {
                "memory": tf.TensorSpec([None, config.n_layer, None, config.d_model]),
                "memory_mask": tf.TensorSpec([None, None], tf.bool),
            }
        if fill_mask:
            self.model, self.companions = fill_mask.model, {"fill_mask": fill_mask}
            self.settings |= fill_mask.settings

    @property
    def most_values_a_row(self) -> int:
        config = self.backbone.config
        vectors = self.max_length + 1 + config.n_layer * self.mem_len
        own = vectors * config.d_model + self.mem_len + 2
        return max([own, *(other.most_values_a_row for other in self.companions.values())])

    def checks(self, inputs: Tensors) -> Iterator[tf.Operation]:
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
        real = batch["padding_mask"]
        outputs = self._run(batch, layer_inputs=bool(self.mem_len))
        length = tf.reduce_sum(tf.cast(real, tf.int32), 1)
        vectors = {
            "hidden": tf.where(real[:, :, None], outputs["hidden"], 0.0),
            "pooled": mean_of_real(outputs["hidden"], real),
            "length": length,
        }
        if not self.mem_len:
            return vectors
        reused = tf.minimum(batch["reuse_len"], length)
        return vectors | self._memory(batch, outputs["layer_inputs"], reused)

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        ids = self.encode_start(inputs["text"], tokenizer.encode)
        batch, truncated = pack_to_fit([ids], self.max_length)
        if self.mem_len:
            batch["reuse_len"] = tf.minimum(lengths_of(ids), segment_room(self.max_length))
        return forward(batch) | {"truncated": truncated}

    def rows(self, sample: Sample) -> list[Row]:
        ids = self.tokenizer.encode(sample["text"])
        row, _ = fitted_row([ids], self.max_length)
        if self.mem_len:
            row["reuse_len"] = np.array(min(len(ids), segment_room(self.max_length)), np.int32)
        return [row]

    def expected(self, samples: Sequence[Sample]) -> list[dict[str, Any]]:
        expected = []
        for sample in samples:
            row, truncated = fitted_row([self.tokenizer.encode(sample["text"])], self.max_length)
            with tf.device("CPU:0"):
                outputs = self._run({name: values[None] for name, values in row.items()})
            hidden = outputs["hidden"].numpy()[0]
            vectors = {"hidden": hidden, "pooled": hidden.mean(0), "length": len(hidden)}
            expected.append(vectors | {"truncated": truncated})
        return expected

    def _run(self, batch: Tensors, layer_inputs: bool = False) -> Tensors:
        unused = {"reuse_len"} if self.backbone.options.segments else {"reuse_len", "segment_ids"}
        inputs = {name: values for name, values in batch.items() if name not in unused}
        return self.backbone(inputs, layer_inputs=layer_inputs)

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
