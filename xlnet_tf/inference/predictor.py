"""Raw text to answers, for any task."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any, TypeVar

import numpy as np

from xlnet_tf.data.rows import Row
from xlnet_tf.data.sources import several
from xlnet_tf.data.unknown_tokens import UnknownTokens
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.batching import Outputs, Runner
from xlnet_tf.inference.explainer import Explainer
from xlnet_tf.inference.explanation import Explanation, Explanations
from xlnet_tf.inference.options import ExplanationOptions
from xlnet_tf.inference.pickling import Picklable
from xlnet_tf.progress import progress_bar
from xlnet_tf.task import Encoded, Label, Prediction, Task, Truncations, report

_BATCHES_SORTED_TOGETHER = 64


Item = TypeVar("Item")


class LazyList(Sequence[Item]):
    """Makes each item when it is asked for, and keeps none."""

    def __init__(self, length: int, item: Callable[[int], Item]) -> None:
        self._indices, self._item = range(length), item

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: int) -> Item:  # type: ignore[override]
        return self._item(self._indices[index])


class Predictor(Picklable):
    """A trained model with its task, as `xlnet_tf.load` returns it.

    >>> model = xlnet_tf.load("runs/sst-2")
    >>> [answer] = model.predict(["A fine film."])
    >>> model.labels, answer["label"], answer["score"]
    """

    def __init__(self, task: Task, runner: Runner) -> None:
        self.task = task
        self.runner = runner
        self._last_notes: dict[str, int] = {}

    @property
    def labels(self) -> list[Label]:
        """The classes in the order of `probabilities`, or a tagger's kinds of entity."""
        return list(self.task.labels)

    def predict(self, inputs: Iterable[Any]) -> list[Prediction]:
        """Answers each input.

        Args:
            inputs: A list of strings, or of tuples or dicts of the task's fields: `text` and
                `text_pair`; or `context`, `question` and `options`. Or a DataFrame or `Dataset`
                with the training data's columns, or with those fields.

        Returns:
            A dict an input, which says whether it was `truncated`. Classes give `label`, `score`,
            `probabilities` and `logits`; regression, `label`; tagging, `entities` and `tags`;
            ranking, `logits`; SQuAD, `answer`, `start`, `end` and `score`; RACE, `choice`.
        """
        return list(map(self.for_users, self.answers(self._examples(inputs, "predict"))))

    def for_users(self, answer: Prediction) -> Prediction:
        """Returns one of `answers` without what only scoring needs."""
        return {key: value for key, value in answer.items() if key not in self.task.private_keys}

    def explain(
        self,
        inputs: Iterable[Any],
        target_label: str | int | None = None,
        max_steps: int = ExplanationOptions.max_steps,
    ) -> Explanations:
        """Answers each input, and weighs its words by what the model predicts without them.

        It serves classes, regression and ranking. A notebook shows the result as coloured text.

        >>> [answer] = model.explain(["A fine film."])
        >>> max(zip(answer["weights"], answer["words"]))

        Args:
            inputs: As for `predict`.
            target_label: The class whose logit is explained. By default it is the predicted one,
                or the likeliest where several may apply.
            max_steps: The most deletions for an input. If it has more words than that, those
                that matter least are deleted in runs.

        Returns:
            A dict an input, with the keys of `predict` and a list each of `words`, their `weights`,
            their `starts` and `ends` in the text, and their `segments`: 1 in the second of two
            texts, else 0. The weights add up to `logit - baseline_logit - unexplained`. Classes
            also give the `target_label`.
        """
        label = None if target_label is None else str(target_label)
        options = ExplanationOptions(label, max_steps)
        return Explanations(self.explanations(self._examples(inputs, "explain"), options))

    def explanations(
        self, examples: Iterable[Any], options: ExplanationOptions
    ) -> Iterator[Explanation]:
        """Like `answers`, with the words' weights."""
        explainer = Explainer(self.task, self.task.options.labels, self.quiet_answers, options)
        total = len(examples) if isinstance(examples, Sized) else None
        to_predict, to_explain = itertools.tee(examples)
        predicted = zip(to_explain, self.answers(to_predict), strict=True)
        return itertools.starmap(
            explainer.explain, progress_bar("Explaining", predicted, total=total)
        )

    def answers(self, examples: Iterable[Any]) -> Iterator[Prediction]:
        """Yields the prediction for each of the task's examples in turn, holding few at a time."""
        return (decode() for decode in self._undecoded(examples))

    def all_answers(self, examples: Iterable[Any]) -> Sequence[Prediction]:
        """Returns every prediction. Any that lists every class is held as an array until needed."""
        if not self.task.answers_list_classes:
            return list(self.answers(examples))
        decoders = list(self._undecoded(examples))
        return LazyList(len(decoders), lambda index: decoders[index]())

    def quiet_answers(self, examples: Iterable[Any]) -> Iterator[Prediction]:
        """Like `answers`, with no bar and no warning, for examples that are not the user's."""
        return itertools.starmap(self._decode, self._outputs(examples))

    def _examples(self, inputs: Iterable[Any], method: str) -> list[Any]:
        examples = []
        for number, value in enumerate(several(inputs, method, *self.task.input_columns)):
            try:
                examples.append(self.task.example(value))
            except XLNetError as error:
                raise XLNetError(f"Input {number}: {error}") from None
        return examples

    def _undecoded(self, examples: Iterable[Any]) -> Iterator[Callable[[], Prediction]]:
        truncations, unknown = Truncations(self.task.truncated_at), UnknownTokens()
        self.task.notes.clear()
        total = len(examples) if isinstance(examples, Sized) else None
        results = progress_bar("Predicting", self._outputs(examples), total=total)
        for example, encoded, outputs in results:
            truncations.add(example, encoded.truncated)
            unknown.add(encoded.rows)
            yield functools.partial(self._decode, example, encoded._replace(rows=[]), outputs)
        notes = {**truncations.notes(), **unknown.notes(), **self.task.notes}
        if notes != self._last_notes:  # Training scores the same examples again and again.
            report(notes)
        self._last_notes = notes

    def _outputs(self, examples: Iterable[Any]) -> Iterator[tuple[Any, Encoded, list[Outputs]]]:
        for chunk in self._chunks(examples):
            outputs = iter(self._run([row for _, encoded in chunk for row in encoded.rows]))
            for example, encoded in chunk:
                yield example, encoded, list(itertools.islice(outputs, len(encoded.rows)))

    def _decode(
        self, example: Any, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        return self.task.decode(example, encoded, outputs) | {"truncated": encoded.truncated}

    def _chunks(self, examples: Iterable[Any]) -> Iterator[list[tuple[Any, Encoded]]]:
        chunk, size = [], 0
        for example in examples:
            chunk.append((example, encoded := self.task.encode(example)))
            size += sum(map(self._size, encoded.rows))
            if size >= _BATCHES_SORTED_TOGETHER * self.runner.batch_size:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def _run(self, rows: Sequence[Row]) -> list[dict[str, np.ndarray]]:
        """A batch takes as long as its longest row, so rows of unlike size never share one."""
        alike = collections.defaultdict(list)
        for index, row in enumerate(rows):
            alike[self._size(row).bit_length()].append(index)
        outputs: dict[int, dict[str, np.ndarray]] = {}
        for indices in alike.values():
            outputs.update(zip(indices, self.runner([rows[i] for i in indices]), strict=True))
        return [outputs[index] for index in range(len(rows))]

    def _size(self, row: Row) -> int:
        """Returns 1, or for a long text about how many segments it has."""
        return math.ceil(row["token_ids"].shape[-1] / self.task.options.max_seq_length)
