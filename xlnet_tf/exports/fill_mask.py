"""The likeliest pieces for each `<mask>` in a text."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports.endpoint import Endpoint, Forward, Sample
from xlnet_tf.exports.limits import Tensors
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.options import MASK, GeneratorSettings
from xlnet_tf.inference.prompts import Prompts
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.task import Encoded
from xlnet_tf.text.graph_cleaning import valid_utf8
from xlnet_tf.text.graph_packing import cut, joined, lengths_of, merged, repeated
from xlnet_tf.text.options import MAX_SEQ_LENGTH
from xlnet_tf.text.symbols import EOP_ID, MASK_ID, SPECIAL_SYMBOLS, WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

_AXES = {"token_ids": "T", "padding_mask": "T", "target_positions": "P"}
_STAND_IN = SPECIAL_SYMBOLS[EOP_ID]
"""Keeps what follows a mask from being read as a new word, as in `Prompts.to_fill`."""


class FillMaskEndpoint(Endpoint):
    """Gives `words`, `ids` and `probabilities`, each [B, masks, candidates], and `length` [B].

    `length` counts a row's masks. No mask sees another.
    """

    def __init__(
        self,
        source: ModelSource,
        options: ExportOptions,
        tokenizer: XLNetTokenizer,
        settings: GeneratorSettings,
        num_candidates: int,
    ) -> None:
        self._num_candidates = min(num_candidates, tokenizer.vocabulary_size)
        stored = {"preamble": settings.preamble, "num_candidates": self._num_candidates}
        super().__init__(source, options, tokenizer, settings.max_seq_length, _AXES, stored)
        pieces = tokenizer.pieces(range(tokenizer.vocabulary_size))
        self._words = [piece.lstrip(WORD_MARKER) for piece in pieces]
        # Python refuses a text that is too long. Here that would fail a whole batch, so it is cut.
        uncut = dataclasses.replace(settings, max_seq_length=MAX_SEQ_LENGTH)
        self._prompts = Prompts(tokenizer, uncut)
        self._preamble = self._prompts.to_fill(MASK).before
        if len(self._preamble) >= self.max_length:
            raise XLNetError(
                f"{flag('preamble')} takes {len(self._preamble)} tokens, and leaves no room for a "
                f"text. Shorten it, or raise {flag('max_seq_length')} from {self.max_length}."
            )

    def build(self, **options: object) -> XLNetLanguageModel:
        source, own = self.source, self.source.backbone_options() | options
        return build_model(
            source.config, self.replicas, XLNetLanguageModel, source.checkpoint, **own
        )

    @property
    def most_values_a_row(self) -> int:
        return 3 * self.max_length * self._num_candidates + 2

    def predict(self, model: XLNetLanguageModel, batch: Tensors) -> Tensors:
        is_context = batch["token_ids"] != MASK_ID
        visible = tf.tile(is_context[:, None], [1, tf.shape(is_context)[1], 1])  # [B, T, T]
        logits = model(batch | {"attention_mask": visible})["logits"]  # [B, P, V]
        logits = logits[:, :, : self.tokenizer.vocabulary_size]  # Any further ids have no piece.
        probabilities, ids = tf.math.top_k(tf.nn.softmax(logits), self._num_candidates)
        return {"ids": ids, "probabilities": probabilities}

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        whole = self.encode_start(inputs["text"], lambda text: self._encode(text, tokenizer))
        lengths = tf.minimum(lengths_of(whole), self.max_length - len(self._preamble))
        preambles = tf.tile(tf.constant([self._preamble], tf.int32), [tf.size(lengths), 1])
        ids = tf.concat([preambles, cut(whole, 0, lengths).to_tensor()], axis=1)
        ids = tf.pad(ids, [[0, 0], [0, 1]])  # The model takes no empty axis.
        real = tf.sequence_mask(len(self._preamble) + lengths, tf.shape(ids)[1])
        masks = tf.cast(ids == MASK_ID, tf.int32)
        counts = tf.reduce_sum(masks, 1)
        # Of equal values, `top_k` gives the earlier first.
        is_mask, targets = tf.math.top_k(masks, tf.maximum(tf.reduce_max(counts), 1))
        best = forward({"token_ids": ids, "padding_mask": real, "target_positions": targets})

        best["words"] = tf.gather(self._words, best["ids"])
        is_real = is_mask[:, :, None] == 1
        best = {name: tf.where(is_real, v, tf.zeros([], v.dtype)) for name, v in best.items()}
        return best | {"length": counts, "truncated": lengths < lengths_of(whole)}

    def working_values(self, batch: Tensors) -> tf.Tensor:
        num_masks = tf.cast(tf.shape(batch["target_positions"])[1], tf.float32)
        return super().working_values(batch) + num_masks * self.tokenizer.vocabulary_size

    def sample(self, texts: Sequence[str]) -> Sample:
        forms = [f"{MASK.upper()}{{}} a{MASK}{MASK}'s", f"{{}} {MASK}.", f"The {MASK}. {{}}"]
        return {"text": forms[len(texts[0]) % len(forms)].format(texts[0])}

    def encode(self, sample: Sample) -> Encoded:
        whole = self._prompts.to_fill(str(sample["text"])).whole
        ids = np.array(whole[: self.max_length], np.int32)
        masks = np.flatnonzero(ids == MASK_ID).astype(np.int32)
        row = {"token_ids": ids, "padding_mask": np.ones(len(ids), bool), "target_positions": masks}
        return Encoded([row], len(ids) < len(whole))

    def takes(self, sample: Sample) -> bool:
        return MASK_ID in self.encode(sample).rows[0]["token_ids"]

    def _encode(self, text: tf.Tensor, tokenizer: "GraphTokenizer") -> tf.RaggedTensor:
        """Returns [B, None], with `MASK_ID` for each mask."""
        marked = tf.strings.regex_replace(valid_utf8(text), f"(?i){MASK}", MASK + _STAND_IN)
        parts = tf.strings.split(marked, MASK)
        ids = tokenizer.encode(parts.values)  # [parts, None]
        follows_mask = tf.cast(tf.ragged.range(parts.row_lengths()).values > 0, tf.int32)
        skipped = follows_mask * len(self.tokenizer.encode(_STAND_IN))
        ids = joined(repeated(MASK_ID, follows_mask), cut(ids, skipped, lengths_of(ids) - skipped))
        return merged(parts, ids)
