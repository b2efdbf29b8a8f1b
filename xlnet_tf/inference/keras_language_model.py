"""A language model on TensorFlow."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from keras import ops

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.rows import Row
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.inference.batching import Outputs
from xlnet_tf.inference.likelihood import Continuer, LanguageModel
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.options import GeneratorSettings, SamplingOptions
from xlnet_tf.inference.runner import BatchRunner, Step
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.startup import refuse_after_fork
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    from xlnet_tf.inference.sampling import Continuations

_AXES = {"token_ids": "T", "padding_mask": "T", "ranks": "T", "target_positions": "P"}


class KerasLanguageModel(LanguageModel):
    def __init__(
        self, source: ModelSource, tokenizer: XLNetTokenizer, settings: GeneratorSettings
    ) -> None:
        # Each step of decoding has a new shape, so nothing is worth compiling.
        self._replicas = replicas = connect(DeviceOptions(num_core_per_host=1, use_xla=False))
        self._tokenizer, options = tokenizer, source.backbone_options()
        self.model = build_model(
            source.config, replicas, XLNetLanguageModel, source.checkpoint, **options
        )

        def runner(step: Step) -> BatchRunner:
            return BatchRunner(step, replicas, _AXES, settings.max_seq_length, settings.batch_size)

        self._scorer = runner(self._of_true_tokens)
        self._filler = functools.cache(lambda k: runner(functools.partial(self._likeliest, k)))

    def likeliest(self, rows: Sequence[Row], count: int) -> list[Outputs]:
        return self._filler(count)(rows)

    def of_true_tokens(self, rows: Sequence[Row]) -> list[Outputs]:
        return self._scorer(rows)

    def continuer(self, options: SamplingOptions) -> Continuer:
        refuse_after_fork()
        sampler = self._continuations.sampler(options)
        return lambda prompts: self._continuations.new_ids(prompts, sampler, options.max_new_tokens)

    @functools.cached_property
    def _continuations(self) -> "Continuations":
        from xlnet_tf.inference.sampling import Continuations  # keras-nlp takes seconds to load.

        return Continuations(self.model, self._tokenizer, self._replicas)

    def _likeliest(self, count: int, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        log_probs, ids = ops.top_k(self._log_probs(batch), count)
        return {"log_probs": log_probs, "ids": ids}

    def _of_true_tokens(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        ids = pick(batch["token_ids"], batch["target_positions"])[:, :, None]
        return {"log_probs": ops.take_along_axis(self._log_probs(batch), ids, -1)[:, :, 0]}

    def _log_probs(self, batch: Mapping[str, Tensor]) -> Tensor:
        """Returns [B, P, V]. Every token sees the context, and the targets of a lower rank."""
        inputs = dict(batch)
        ranks = inputs.pop("ranks")
        inputs["attention_mask"] = ranks[:, None, :] < ops.maximum(ranks, 1)[:, :, None]
        logits = self.model(inputs)["logits"]  # A table may have rows that have no piece.
        return ops.log_softmax(logits[:, :, : self._tokenizer.vocabulary_size])
