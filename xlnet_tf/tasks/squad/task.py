"""The span of a passage that answers a question, or that there is none."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.rows import Row
from xlnet_tf.data.sources import Source
from xlnet_tf.files import tf
from xlnet_tf.options import NOTHING, Values
from xlnet_tf.task import TOKEN_AXES, Encoded, Prediction, Record, Split, Task, text_inputs
from xlnet_tf.tasks.squad import reading
from xlnet_tf.tasks.squad.answers import best_candidates, describe, null_odds
from xlnet_tf.tasks.squad.foreign import SquadHead
from xlnet_tf.tasks.squad.options import SquadOptions
from xlnet_tf.tasks.squad.reading import Question
from xlnet_tf.tasks.squad.scores import answer_scores, threshold_scores, tune_threshold
from xlnet_tf.text.offsets import Pieces, encode_with_offsets
from xlnet_tf.text.packing import pack
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.text.windows import Window, cut_windows

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

_NEVER = 1e30
"""A threshold above all null odds."""


class SquadTask(Task[SquadOptions, Question]):
    """Predicts `answer`, which is `context[start:end]`, and "" if `no_answer` is true.

    `score` is the best span's log-probability, `null_odds` is what the threshold is applied to,
    and `candidates` are the best spans, whatever the threshold.
    """

    kind = "squad"
    foreign_head = SquadHead()
    options_type = SquadOptions
    input_fields = ("context", "question")
    label_fields = ("answers",)
    main_metric = "best_f1"
    best_score = 100
    can_tune = True

    def __init__(self, options: SquadOptions, tokenizer: XLNetTokenizer) -> None:
        super().__init__(options, tokenizer)
        self.axes = {**TOKEN_AXES, "start": "", "end": "", "no_answer": ""}
        # The questions about a passage come one after another.
        self._pieces = functools.lru_cache(1)(functools.partial(encode_with_offsets, tokenizer))

    @property
    def truncated_at(self) -> str:
        return f"{self.options.question_limit} tokens of the question"

    @classmethod
    def read(cls, source: Source, options: SquadOptions, split: str, labelled: bool) -> Split:
        questions = reading.read_questions(source, options)
        if labelled:
            reading.require_labels(questions, source, "training" if split == "train" else "scoring")
        else:
            reading.require_distinct_ids(questions, source)
        return Split(questions, weights=reading.read_weights(source, options))

    @classmethod
    def records(cls, examples: Sequence[Question]) -> list[Record]:
        return [
            {"id": q.id, "context": q.context, "question": q.question, "answers": _answers(q)}
            for q in examples
        ]

    @classmethod
    def fit_settings(cls, options: SquadOptions, examples: Sequence[Question]) -> Values:
        """Null odds are also high for a window that lacks the answer, so they prove nothing."""
        return {"no_answer_threshold": _NEVER} if all(q.answers for q in examples) else NOTHING

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        from xlnet_tf.tasks.squad.model import XLNetSpanFinder

        return XLNetSpanFinder(backbone, self.options.start_n_top, self.options.end_n_top)

    def example(self, value: object) -> Question:
        context, question = self.texts_of(value)
        return Question(context, question)

    @staticmethod
    def labels_of(example: Question) -> Sequence[str]:
        return ["answerable" if example.answers else "unanswerable"]

    @staticmethod
    def group_of(example: Question) -> Hashable:
        return example.context

    def encode(self, example: Question, training: bool = False) -> Encoded:
        whole_question = self.tokenizer.encode(example.question)
        question = whole_question[: self.options.question_limit]
        pieces = self._pieces(example.context)
        windows = cut_windows(
            len(pieces.ids), self.options.room - len(question), self.options.doc_stride
        )
        rows = [pack(pieces.ids[start : start + length], question) for start, length in windows]
        if training:
            span = self._gold_span(example, pieces)
            if example.answers and span is None:
                self._note("Questions left out, as their answer is not in their passage", example)
                return Encoded([])
            rows = [row | _labels(row, w, span) for row, w in zip(rows, windows, strict=True)]
        return Encoded(rows, len(question) < len(whole_question), (pieces, windows))

    def losses(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> Tensor:
        outputs = model(batch, seed=seed)

        def of_position(name: str) -> Tensor:
            log_probs = outputs[f"{name}_log_probs"]  # [B, T]
            losses = -tf.gather(log_probs, batch[name], batch_dims=1)
            return self.criterion.smoothed(losses, log_probs)

        start, end = of_position("start"), of_position("end")
        no_answer = self.criterion.sigmoid(batch["no_answer"], outputs["no_answer_logit"])
        return (start + end + no_answer) / 2

    def predict(self, model: keras.Model, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return model(text_inputs(batch))

    def endpoint_type(self) -> type:
        from xlnet_tf.tasks.squad.endpoint import SquadEndpoint

        return SquadEndpoint

    def decode(
        self, example: Question, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        pieces, windows = encoded.context
        candidates = best_candidates(example.context, pieces, windows, outputs, self.options)
        best, odds = candidates[0], null_odds(outputs)
        no_answer = odds > self.options.no_answer_threshold
        start, end = (0, 0) if no_answer else (best.start, best.end)
        return {
            "answer": example.context[start:end],
            "start": start,
            "end": end,
            "score": best.score,
            "no_answer": no_answer,
            "null_odds": odds,
            "candidates": describe(candidates),
        }

    def decision(self, prediction: Prediction) -> object:
        return prediction["answer"]

    def score(
        self, examples: Sequence[Question], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        golds = _golds(examples)
        official = answer_scores(golds, [prediction["answer"] for prediction in predictions])
        return official | threshold_scores(golds, *_spans_and_odds(predictions))

    def is_scored_when_predicted(self, example: Question) -> bool:
        return example.answers is not None

    def tune(self, examples: Sequence[Question], predictions: Sequence[Prediction]) -> Values:
        """Returns the threshold that gives these questions the highest exact match or F1."""
        measure = self.options.target_eval_key.removeprefix("best_")
        threshold = tune_threshold(measure, _golds(examples), *_spans_and_odds(predictions))
        return {"no_answer_threshold": threshold}

    def result_names(self, split: str) -> Sequence[str]:
        return ["answers.json", "predictions.json", "nbest_predictions.json", "null_odds.json"]

    def write_results(
        self, paths: Sequence[str], data: Split, predictions: Iterable[Prediction]
    ) -> None:
        rows = (
            (p["answer"], p["candidates"][0]["text"], p["candidates"], p["null_odds"])
            for p in predictions
        )
        ids = [question.id for question in data.examples]
        for path, values in zip(paths, zip(*rows, strict=True), strict=True):
            files.write_json(path, dict(zip(ids, values, strict=True)))

    def _gold_span(self, example: Question, pieces: Pieces) -> tuple[int, int] | None:
        """Returns the first and last token of the first gold answer that is in the passage."""
        for answer in example.answers or ():
            start = answer.find(example.context)
            if start is not None and (span := pieces.overlapping(start, start + len(answer.text))):
                if start != answer.start:
                    self._note("Answers whose wrong answer_start was repaired", example)
                return span
        return None

    def _note(self, what: str, example: Question) -> None:
        first = f"{what} (first: id {example.id!r})"
        self.notes[next((note for note in self.notes if note.startswith(what)), first)] += 1


def _labels(row: Row, window: Window, span: tuple[int, int] | None) -> Row:
    """A window that does not hold the whole answer has none, and points at its `<cls>`."""
    start, end = (token - window.start for token in span) if span else (-1, -1)
    no_answer = start < 0 or end >= window.length
    if no_answer:
        start = end = len(row["token_ids"]) - 1
    return {
        "start": np.array(start, np.int32),
        "end": np.array(end, np.int32),
        "no_answer": np.array(no_answer, np.float32),
    }


def _answers(question: Question) -> list[Record] | None:
    if question.answers is None:
        return None
    return [{"text": text, "answer_start": start} for text, start in question.answers]


def _golds(examples: Sequence[Question]) -> list[list[str]]:
    return [[answer.text for answer in example.answers or ()] for example in examples]


def _spans_and_odds(predictions: Sequence[Prediction]) -> tuple[list[str], list[float]]:
    spans = [prediction["candidates"][0]["text"] for prediction in predictions]
    return spans, [prediction["null_odds"] for prediction in predictions]
