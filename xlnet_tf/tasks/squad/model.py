"""The head that finds an answer's first and last token in a passage."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Scope, ScopedLayer, Tensor
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.headed import HeadedModel, head_inputs
from xlnet_tf.model.layers import Dense, LayerNorm, dropout
from xlnet_tf.model.masks import penalty
from xlnet_tf.model.summary import last_true, real_tokens

_NOWHERE = -1e35  # Below the log-probability of any position, even of a hidden one.


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetSpanFinder(HeadedModel):
    """Scores starts, then ends given a start, and whether there is an answer at all.

    Inputs, for rows of `passage <sep> question <sep> <cls>` with padding on either side:
        token_ids, segment_ids, padding_mask: [B, T].
        start: [B], the true start. Only in training.

    Outputs, in float32. S is `start_n_top` and E is `end_n_top`.
        no_answer_logit: [B].
        With `start`: start_log_probs and end_log_probs, each [B, T].
        Without: start_positions and start_log_probs, [B, A]; end_positions and end_log_probs,
            [B, A, E]. The best comes first. A short passage leaves some of them outside it.
    """

    def __init__(
        self, backbone: XLNetBackbone, start_n_top: int = 5, end_n_top: int = 5, **kwargs: Any
    ) -> None:
        super().__init__(backbone, {"start_n_top": start_n_top, "end_n_top": end_n_top}, **kwargs)
        self.start_n_top, self.end_n_top = start_n_top, end_n_top
        scope, width = backbone.scope, backbone.config.d_model
        self.start_logits = Dense(scope / "start_logits/dense", width, 1)
        self.end_logits = _EndLogits(scope / "end_logits", width)
        self.no_answer_logit = _NoAnswerLogit(scope / "answer_class", width)

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> dict[str, Tensor]:
        seed = self.backbone.dropout_seed(seed, training)
        text = head_inputs(inputs, own=("start", "end", "no_answer"))
        hidden = self.backbone(text, seed=seed)["hidden"]  # [B, T, D]
        allowed, cls_position = _answer_places(text)
        starts = _log_probs(self.start_logits(hidden), allowed)  # [B, T]
        at_cls = pick(hidden, cls_position)[:, 0]
        outputs = {"no_answer_logit": self.no_answer_logit(hidden, starts, at_cls, seed=seed)}

        def ends_after(positions: Tensor) -> Tensor:  # [B, A] to [B, A, T]
            return _log_probs(self.end_logits(hidden, pick(hidden, positions)), allowed[:, None])

        if "start" in inputs:
            ends = ends_after(ops.cast(inputs["start"], "int32")[:, None])
            return outputs | {"start_log_probs": starts, "end_log_probs": ends[:, 0]}
        outputs["start_log_probs"], outputs["start_positions"] = _top(starts, self.start_n_top)
        ends = ends_after(outputs["start_positions"])
        outputs["end_log_probs"], outputs["end_positions"] = _top(ends, self.end_n_top)
        return outputs


class _EndLogits(ScopedLayer):
    """Scores each token of [B, T, D] as the end for each start of [B, A, D]: [B, A, T, 1]."""

    def __init__(self, scope: Scope, width: int) -> None:
        super().__init__(scope)
        self.mix = Dense(scope / "dense_0", 2 * width, width)
        self.norm = LayerNorm(scope / "LayerNorm", width)
        self.logit = Dense(scope / "dense_1", width, 1)

    def call(self, hidden: Tensor, starts: Tensor) -> Tensor:
        # The dense layer of [token ; start], in halves, so that no token is multiplied S times.
        for_tokens, for_starts = ops.split(self.cast(self.mix.kernel), 2)
        of_tokens = ops.matmul(hidden, for_tokens)
        of_starts = ops.matmul(starts, for_starts) + self.cast(self.mix.bias)
        return self.logit(self.norm(ops.tanh(of_tokens[:, None] + of_starts[:, :, None])))


class _NoAnswerLogit(ScopedLayer):
    """Reads the expected start and `<cls>`, and returns [B]."""

    def __init__(self, scope: Scope, width: int) -> None:
        super().__init__(scope)
        self.mix = Dense(scope / "dense_0", 2 * width, width)
        self.logit = Dense(scope / "dense_1", width, 1, use_bias=False)

    def call(
        self, hidden: Tensor, start_log_probs: Tensor, at_cls: Tensor, seed: Tensor | None = None
    ) -> Tensor:
        at_start = ops.einsum("bt,btd->bd", self.cast(ops.exp(start_log_probs)), hidden)
        mixed = ops.tanh(self.mix(ops.concatenate([at_start, at_cls], 1)))
        mixed = dropout(mixed, self.scope.options.dropout, seed, "no answer")
        return ops.cast(self.logit(mixed)[:, 0], "float32")


def _answer_places(inputs: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Returns [B, T], true in the passage and at `<cls>`; and the position of `<cls>`, [B, 1]."""
    real = real_tokens(inputs)
    in_first_segment = ops.logical_and(real, ops.equal(inputs["segment_ids"], 0))
    first_sep, cls = last_true(in_first_segment), last_true(real)
    positions = ops.arange(ops.shape(real)[1], dtype="int32")
    in_passage = ops.logical_and(real, positions < first_sep)
    return ops.logical_or(in_passage, ops.equal(positions, cls)), cls


def _log_probs(logits: Tensor, allowed: Tensor) -> Tensor:
    """[..., T, 1] to [..., T]."""
    return ops.log_softmax(ops.cast(ops.squeeze(logits, -1), "float32") + penalty(allowed))


def _top(log_probs: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns the `count` best of the last axis and their positions, even if it is shorter."""
    spare = [(0, 0)] * (len(log_probs.shape) - 1) + [(0, count)]
    best, positions = ops.top_k(ops.pad(log_probs, spare, constant_values=_NOWHERE), count)
    return best, ops.minimum(ops.cast(positions, "int32"), ops.shape(log_probs)[-1] - 1)
