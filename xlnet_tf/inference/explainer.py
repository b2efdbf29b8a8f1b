"""From a prediction to its words' weights: which logit is meant, and which word owns a token."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from xlnet_tf.config.classification import ClassificationSettings
from xlnet_tf.config.explanation import ExplanationOptions
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.rows import Row
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.explanation import Explanation
from xlnet_tf.inference.path_integral import Integral
from xlnet_tf.task import Prediction, Task
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.ranking.reading import Query
from xlnet_tf.text.offsets import encode_with_offsets
from xlnet_tf.text.words import word_spans

_log = logging.getLogger(__name__)

Attribution = Callable[[Row, np.ndarray, int, int], Integral]
"""An `IntegratedGradients`, which needs TensorFlow."""


class Explainer:
    """Explains the predictions of a task that gives a whole input one logit a class.

    Raises:
        XLNetError: For any other task, or a `target_label` that this one lacks.
    """

    def __init__(self, task: Task, options: ExplanationOptions) -> None:
        if not isinstance(task.settings, ClassificationSettings | RankingSettings):
            raise XLNetError(
                f"A {task.kind} model cannot be explained: no one logit stands for its answer. "
                "Models for classes, for regression and for ranking can be."
            )
        if getattr(task.settings, "mem_len", 0):
            raise XLNetError(
                "This model reads long texts through a memory, which passes no gradient, so the "
                "weights would not add up. Load it with --mem_len=0 to predict and explain from "
                "the first --max_seq_length tokens."
            )
        self._task, self._max_steps = task, options.max_steps
        self._labels: tuple[str, ...] = getattr(task.settings, "labels", ())
        self._target_label = options.target_label
        if self._target_label is not None:
            if not self._labels:
                raise XLNetError("--target_label is for a model that predicts classes.")
            self._target_label = LabelSet(self._labels).spell(self._target_label)

    def explanations(
        self, predicted: Iterable[tuple[Any, Prediction]], attribution: Attribution
    ) -> Iterator[Explanation]:
        """Yields one for each example with its answer, and warns of any that do not add up."""
        unfinished = 0
        for example, answer in predicted:
            explanation, integral = self._explain(example, answer, attribution)
            unfinished += abs(integral.remainder) > integral.tolerance
            yield explanation
        if unfinished:
            _log.warning(
                "Explanations whose weights miss the logit's change by more than 1%% (see "
                "`unexplained`; raise --max_steps, and use float32): %d.",
                unfinished,
            )

    def _explain(
        self, example: TextExample | Query, answer: Prediction, attribution: Attribution
    ) -> tuple[Explanation, Integral]:
        texts, target = _texts(example), self._target(answer)
        [row] = self._task.encode(example).rows
        # A text's tokens are those of its segment, but for the <sep> that ends it.
        places = [np.flatnonzero(row["segment_ids"] == s)[:-1] for s in range(len(texts))]
        is_text = np.isin(np.arange(len(row["token_ids"])), np.concatenate(places))
        integral = attribution(row, is_text, target, self._max_steps)

        words = [
            (text[start:end], start, end, weight, segment)
            for segment, text in enumerate(texts)
            for start, end, weight in self._word_weights(text, integral.shares[places[segment]])
        ]
        names = ("words", "starts", "ends", "weights", "segments")
        values = answer | {name: [word[i] for word in words] for i, name in enumerate(names)}
        if self._labels:
            values["target_label"] = self._labels[target]
        values["logit"], values["baseline_logit"] = integral.last, integral.first
        values["unexplained"] = integral.remainder
        return Explanation(values, texts), integral

    def _target(self, answer: Prediction) -> int:
        """Where several classes may apply, it is the likeliest, whether it applies or not."""
        label = answer.get("label") if self._target_label is None else self._target_label
        if isinstance(label, str):
            return self._labels.index(label)
        return int(np.argmax(answer["logits"]))

    def _word_weights(self, text: str, shares: np.ndarray) -> list[tuple[int, int, float]]:
        """Returns the start, end and weight of each word that was read, from its tokens' `shares`.

        Words that share a token split it evenly. A lone word marker belongs to the word after it.
        """
        spans = np.array(word_spans(text), int).reshape(-1, 2)
        pieces = encode_with_offsets(self._task.tokenizer, text)
        firsts = np.searchsorted(spans[:, 1], pieces.starts, "right").clip(max=len(spans) - 1)
        stops = np.maximum(np.searchsorted(spans[:, 0], pieces.ends), firsts + 1)
        weights = np.zeros(len(spans))
        for first, stop, share in zip(firsts, stops, shares, strict=False):  # It may be truncated.
            weights[first:stop] += share / (stop - first)
        if len(shares) < len(pieces.ids):
            weights = weights[: stops[: len(shares)].max(initial=0)]
        return list(zip(*spans[: len(weights)].T.tolist(), weights.tolist(), strict=True))


def _texts(example: TextExample | Query) -> list[str]:
    if isinstance(example, Query):
        [candidate] = example.candidates
        return [example.text, candidate.text]
    return [text for text in (example.text, example.text_pair) if text is not None]
