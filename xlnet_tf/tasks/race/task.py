"""Which of its options answers a question about an article."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.cells import parsed
from xlnet_tf.data.folders import parts_in, splits_in
from xlnet_tf.data.json_fields import checked
from xlnet_tf.data.rows import Padding
from xlnet_tf.data.sources import Source
from xlnet_tf.metrics.confidence import Choices, log_softmax, softmax
from xlnet_tf.options import InMemory
from xlnet_tf.task import TOKEN_AXES, Encoded, Prediction, Record, Split, Task, text_inputs
from xlnet_tf.tasks.race import reading
from xlnet_tf.tasks.race.foreign import RaceHead
from xlnet_tf.tasks.race.options import RaceOptions
from xlnet_tf.tasks.race.reading import BLANK, LEVELS, MultipleChoice, checked_options
from xlnet_tf.text.packing import pack
from xlnet_tf.text.tokenizer import XLNetTokenizer

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor


def with_option(question: str, option: str) -> str:
    """Puts an option into each blank of a question, or after it if it has none."""
    return question.replace(BLANK, option) if BLANK in question else f"{question} {option}"


class RaceTask(Task[RaceOptions, MultipleChoice]):
    """Predicts `choice`, an option's index, its `score`, and all `probabilities` and `logits`."""

    kind = "race"
    foreign_head = RaceHead()
    options_type = RaceOptions
    input_fields = ("context", "question", "options")
    main_metric = "eval_accuracy"
    has_probabilities = True

    def __init__(self, options: RaceOptions, tokenizer: XLNetTokenizer) -> None:
        super().__init__(options, tokenizer)
        self.axes = {**dict.fromkeys(TOKEN_AXES, "OT"), "label": ""}  # O is the options.
        # The questions about an article come one after another.
        self._article_ids = functools.lru_cache(1)(tokenizer.encode)

    @property
    def truncated_at(self) -> str:
        length, limit = self.options.max_seq_length, self.options.question_limit
        return f"max_seq_length {length}, or at {limit} tokens of question and option"

    @classmethod
    def read(cls, source: Source, options: RaceOptions, split: str, labelled: bool) -> Split:
        if source != options.data_dir:
            return reading.read_records(source, options, labelled)
        levels = [level for level in LEVELS if getattr(options, f"{level}_only")]
        questions = reading.read_split(options.data_dir, split, levels or LEVELS)
        if labelled:
            purpose = "training" if split == "train" else "scoring"
            reading.require_labels(questions, options.data_dir, purpose)
        return Split(questions)

    @classmethod
    def holds_splits(cls, source: Source, task_name: str | None) -> bool:
        if isinstance(source, InMemory) or not files.is_folder(source):
            return False
        return not (splits_in(source) or parts_in(source))

    @classmethod
    def records(cls, examples: Sequence[MultipleChoice]) -> list[Record]:
        return [
            {"context": context, "question": question, "options": [*options], "label": answer}
            for context, question, options, answer, *_ in examples
        ]

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        from xlnet_tf.tasks.race.model import XLNetMultipleChoice

        options = self.options
        return XLNetMultipleChoice(backbone, options.summary_type, options.use_summ_proj)

    def example(self, value: object) -> MultipleChoice:
        context, question, options = self.fields_of(value)
        listed = checked_options(parsed(options), "options")
        # Empty strings at the end are padding, as they must be in a request to an export.
        count = max((number for number, option in enumerate(listed, 1) if option), default=1)
        return MultipleChoice(
            checked(context, str, "context"), checked(question, str, "question"), listed[:count]
        )

    @staticmethod
    def group_of(example: MultipleChoice) -> Hashable:
        return example.context or example.question

    def encode(self, example: MultipleChoice, training: bool = False) -> Encoded:
        article = self._article_ids(example.context)
        packed, truncated = [], False
        for option in example.options:
            whole = self.tokenizer.encode(with_option(example.question, option))
            kept = whole[-self.options.question_limit :]
            packed.append(pack(article[: self.options.room - len(kept)], kept))
            truncated |= len(kept) < len(whole) or len(article) + len(kept) > self.options.room
        row = Padding(TOKEN_AXES, self.options.max_seq_length).collate(packed)
        if training:
            row["label"] = np.array(example.answer, np.int32)
        return Encoded([row], truncated)

    def losses(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> Tensor:
        logits = model(text_inputs(batch), seed=seed)  # [B, O]
        return self.criterion.softmax(batch["label"], logits)

    def endpoint_type(self) -> type:
        from xlnet_tf.tasks.race.endpoint import RaceEndpoint

        return RaceEndpoint

    def decode(
        self, example: MultipleChoice, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        logits = outputs[0]["logits"][: len(example.options)]
        probabilities = softmax(logits / self.options.temperature)
        return {
            "choice": int(logits.argmax()),
            "probabilities": probabilities.tolist(),
            "logits": logits.tolist(),
            "truncated": encoded.truncated,  # Here, so that a table's columns keep their places.
            "score": float(probabilities.max()),
            **self.options.uncertainty(probabilities.max()),
        }

    def score(
        self, examples: Sequence[MultipleChoice], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        pairs = list(zip(examples, predictions, strict=True))
        right = np.array([prediction["choice"] == example.answer for example, prediction in pairs])
        losses = [-log_softmax(prediction["logits"])[ex.answer] for ex, prediction in pairs]
        scores = {"eval_accuracy": float(right.mean()), "eval_loss": float(np.mean(losses))}
        for level in LEVELS:
            if members := [i for i, example in enumerate(examples) if example.level == level]:
                scores[f"eval_accuracy_{level}"] = float(right[members].mean())
        return scores

    def choices(self, example: MultipleChoice, prediction: Prediction) -> Choices:
        logits = np.array([prediction["logits"]], np.float32)
        return Choices(logits, logits.argmax(1), np.array([example.answer]))

    def result_names(self, split: str) -> Sequence[str]:
        return ["logits.json"]

    def write_results(
        self, paths: Sequence[str], data: Split, predictions: Iterable[Prediction]
    ) -> None:
        answered = zip(data.examples, predictions, strict=True)
        files.write_json(paths[0], {q.id: answer["logits"] for q, answer in answered}, indent=None)
