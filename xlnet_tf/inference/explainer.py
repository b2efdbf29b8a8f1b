"""Each word's weight in a logit, by what the model predicts without that word.

A word's weight starts as the fall in the logit when it is deleted. That misses words that stand in
for each other: "slow, very slow" is as bad without either "slow". So what the deletions leave of
the change from an empty text goes to the words that do more alone than their deletion showed.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xlnet_tf.data.labels import LabelSet
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.explanation import Explanation
from xlnet_tf.inference.options import ExplanationOptions
from xlnet_tf.task import Prediction, Task
from xlnet_tf.text.words import word_spans

Predict = Callable[[Iterable[object]], Iterator[Prediction]]
"""Answers a task's examples, in batches."""


class Word(NamedTuple):
    segment: int
    """Which of an input's texts it is in."""
    start: int
    end: int


class Explainer:
    """Explains the answers of a task that has `texts_to_explain`. It needs no gradient."""

    def __init__(
        self, task: Task, labels: Sequence[object], predict: Predict, options: ExplanationOptions
    ) -> None:
        self._task, self._labels, self._predict = task, labels, predict
        self._max_steps, self._wanted = options.max_steps, None
        if options.target_label is not None:
            if not labels:
                raise XLNetError(f"{flag('target_label')} is for a model that predicts classes.")
            names = [str(label) for label in labels]
            self._wanted = names.index(LabelSet(names).spell(options.target_label))

    def explain(self, example: object, answer: Prediction) -> Explanation:
        if not (texts := self._task.texts_to_explain(example)):
            raise XLNetError(
                f"A {self._task.kind} model cannot be explained: no one logit stands for its "
                "answer. Models for classes, for regression and for ranking can be."
            )
        read = self._words_read(texts) if answer["truncated"] else texts
        words = [Word(i, *span) for i, text in enumerate(read) for span in self._spans(text)]
        target = self._target(answer)

        def logits_of(inputs: Iterable[Sequence[str]]) -> list[float]:
            return [a["logits"][target] for a in self._predict(map(self._task.example, inputs))]

        def try_runs(runs: Sequence[range]) -> np.ndarray:
            """Returns [runs, 2]: the logit without each run of words, and with nothing but it."""
            inputs = (x for run in runs for x in _without_and_alone(read, [words[i] for i in run]))
            return np.reshape(logits_of(inputs), (-1, 2))

        logit, [baseline] = answer["logits"][target], logits_of([[""] * len(texts)])
        weights = _word_weights(len(words), try_runs, logit, baseline, self._max_steps)
        values = answer | {
            "words": [texts[segment][start:end] for segment, start, end in words],
            "starts": [word.start for word in words],
            "ends": [word.end for word in words],
            "weights": weights,
            "segments": [word.segment for word in words],
            **({"target_label": self._labels[target]} if self._labels else {}),
            "logit": logit,
            "baseline_logit": baseline,
            "unexplained": logit - baseline - math.fsum(weights),
        }
        return Explanation(values, texts)

    def _spans(self, text: str) -> list[tuple[int, int]]:
        return word_spans(text, self._task.tokenizer.added_ids)

    def _target(self, answer: Prediction) -> int:
        """Where several classes may apply, it is the likeliest, whether it applies or not."""
        if self._wanted is not None:
            return self._wanted
        if answer.get("label") in self._labels:
            return self._labels.index(answer["label"])
        return int(np.argmax(answer["logits"]))

    def _words_read(self, texts: Sequence[str]) -> list[str]:
        """Cuts off the words that truncation hid, or a deletion would bring them into view."""

        def ids_of(texts: Sequence[str]) -> list[list[int]]:
            rows = self._task.encode(self._task.example(texts)).rows
            return [row["token_ids"].tolist() for row in rows]

        read, whole = list(texts), ids_of(texts)

        def shortest(segment: int) -> str:
            def gives_the_same_ids(end: int) -> bool:
                return ids_of([*read[:segment], read[segment][:end], *read[segment + 1 :]]) == whole

            ends = [0, *(end for _, end in self._spans(read[segment]))]
            place = bisect.bisect_left(ends, True, hi=len(ends) - 1, key=gives_the_same_ids)
            return read[segment][: ends[place]]

        for segment in range(len(texts)):
            read[segment] = shortest(segment)
        return read


def _word_weights(
    num_words: int,
    try_runs: Callable[[Sequence[range]], np.ndarray],
    logit: float,
    baseline: float,
    max_steps: int,
) -> list[float]:
    """Tries each word, or if they are too many, runs of words, of which it halves the heaviest.

    The words of a run that is left share its weight evenly.
    """
    count = num_words if num_words <= max_steps else max_steps // 2
    bounds = np.linspace(0, num_words, count + 1).round().astype(int)
    new = list(itertools.starmap(range, itertools.pairwise(bounds)))
    rounds = math.ceil(math.log2(max(map(len, new), default=1)))
    halved_a_round = max(1, (max_steps - count) // (2 * rounds or 1))
    tried: dict[range, np.ndarray] = {}
    weights: dict[range, float] = {}
    steps_left = max_steps
    while new:
        steps_left -= len(new)
        tried.update(zip(new, try_runs(new), strict=True))
        without, alone = np.transpose(list(tried.values()))
        shared = _shared(logit - without, alone - baseline, logit - baseline)
        weights = dict(zip(tried, shared.tolist(), strict=True))

        heaviest = sorted((run for run in tried if len(run) > 1), key=lambda r: -abs(weights[r]))
        new = []
        for run in heaviest[: min(halved_a_round, steps_left // 2)]:
            del tried[run]
            new += [run[: len(run) // 2], run[len(run) // 2 :]]
    in_order = sorted(weights, key=lambda run: run.start)
    return [weights[run] / len(run) for run in in_order for _ in run]


def _shared(falls: np.ndarray, rises: np.ndarray, change: float) -> np.ndarray:
    """Returns the weights [n] of words whose deletion and whose presence alone do so much.

    Each lies between its word's two effects, and they add up to `change` as far as that allows.
    """
    remainder = change - falls.sum()
    hidden = np.maximum(np.sign(remainder) * (rises - falls), 0)
    return falls + remainder * hidden / (max(hidden.sum(), abs(remainder)) or 1)


def _without_and_alone(texts: Sequence[str], run: Sequence[Word]) -> tuple[list[str], list[str]]:
    """Returns the texts without a run of their words, and with nothing else."""
    without, alone = list(texts), [""] * len(texts)
    for segment, group in itertools.groupby(run, lambda word: word.segment):
        text, words = texts[segment], list(group)
        start, end = words[0].start, words[-1].end
        would_join = word_spans(text[:start][-1:] + text[end : end + 1]) == [(0, 2)]
        without[segment] = text[:start] + " " * would_join + text[end:]
        alone[segment] = text[start:end]
    return without, alone
