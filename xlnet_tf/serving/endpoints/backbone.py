"""A bare backbone: vectors, and memory that the client carries from one request to the next."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from xlnet_tf.data.rows import Row
from xlnet_tf.models.backbone import XLNetBackbone
from xlnet_tf.models.summary import mean_of_real
from xlnet_tf.serving.endpoints.endpoint import STRINGS, Endpoint, Forward, Tensors
from xlnet_tf.serving.request import Sample
from xlnet_tf.tasks.task import TOKEN_AXES
from xlnet_tf.text.graph_packing import lengths_of, pack_to_fit
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.segments import segment_room
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer


class BackboneEndpoint(Endpoint):
    """Gives `hidden` [B, T, D], zero under padding; its mean, `pooled` [B, D]; and `length` [B].

    With a `mem_len` M it also gives `memory` [B, L, M, D] and `memory_mask` [B, M]. A row's first
    `reuse_len` tokens enter its memory: for a text, all but `<sep> <cls>`.
    """

    def __init__(
        self, backbone: XLNetBackbone, tokenizer: XLNetTokenizer, max_length: int, mem_len: int
    ) -> None:
        self.model, self.tokenizer, self.max_length = backbone, tokenizer, max_length
        self.axes = {**TOKEN_AXES, "reuse_len": ""}
        self.inputs = {"text": STRINGS}
        self._mem_len = mem_len
        if mem_len:
            config = backbone.config
            self.state = {
                "memory": tf.TensorSpec([None, config.n_layer, None, config.d_model]),
                "memory_mask": tf.TensorSpec([None, None], tf.bool),
            }

    def forward(self, batch: Tensors) -> Tensors:
        real = batch["padding_mask"]
        outputs = self._run(batch, layer_inputs=bool(self._mem_len))
        length = tf.reduce_sum(tf.cast(real, tf.int32), 1)
        vectors = {
            "hidden": tf.where(real[:, :, None], outputs["hidden"], 0.0),
            "pooled": mean_of_real(outputs["hidden"], real),
            "length": length,
        }
        if not self._mem_len:
            return vectors
        reused = tf.clip_by_value(batch["reuse_len"], 0, length)
        return vectors | self._memory(batch, outputs["layer_inputs"], reused)

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        ids = tokenizer.encode(inputs["text"])
        batch, truncated = pack_to_fit([ids], self.max_length)
        if self._mem_len:
            batch["reuse_len"] = tf.minimum(lengths_of(ids), segment_room(self.max_length))
        return forward(batch) | {"truncated": truncated}

    def rows(self, sample: Sample) -> list[Row]:
        ids = self.tokenizer.encode(sample["text"])
        row, _ = fitted_row([ids], self.max_length)
        if self._mem_len:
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
        unused = {"reuse_len"} if self.model.options.segments else {"reuse_len", "segment_ids"}
        inputs = {name: values for name, values in batch.items() if name not in unused}
        return self.model(inputs, layer_inputs=layer_inputs)

    def _memory(self, batch: Tensors, layer_inputs: tf.Tensor, reused: tf.Tensor) -> Tensors:
        """Ends each row's memory at its own last token. Padding there would stretch distances."""
        known, real = layer_inputs, batch["padding_mask"]  # [B, L, K, D] and [B, K]
        ends = reused
        if "memory" in batch:
            known = tf.concat([batch["memory"], known], axis=2)
            real = tf.concat([batch["memory_mask"], real], axis=1)
            ends += tf.shape(batch["memory"])[2]
        places = ends[:, None] + tf.range(-self._mem_len, 0)  # [B, M]
        mask = (places >= 0) & tf.gather(real, tf.maximum(places, 0), batch_dims=1)
        memory = tf.gather(known, tf.maximum(places, 0), axis=2, batch_dims=1)
        return {"memory": tf.where(mask[:, None, :, None], memory, 0.0), "memory_mask": mask}
