"""Raw text to answers, for any task."""

import collections
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from typing import TypeVar, overload

import numpy as np

from xlnet_tf.data.options import PredictionColumns
from xlnet_tf.data.predictions import PredictionRows
from xlnet_tf.data.rows import Row
from xlnet_tf.data.sources import chunks, several
from xlnet_tf.data.unknown_tokens import UnknownTokens
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference import pairs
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

    @overload
    def predict(self, inputs: str, top_k: int | None = None) -> Prediction: ...
    @overload
    def predict(self, inputs: Iterable, top_k: int | None = None) -> list[Prediction]: ...

    def predict(self, inputs: Iterable, top_k: int | None = None) -> Prediction | list[Prediction]:
        """Answers each input.

        Args:
            inputs: A list of strings, or of tuples or dicts of the task's fields: `text` and
                `text_pair`; or `context`, `question` and `options`. Or a DataFrame or `Dataset`
                with the training data's columns, or with those fields. Or a single string.
            top_k: Also name this many likeliest classes, as `top_1`, `top_1_probability` and so on.

        Returns:
            A dict an input, which says whether it was `truncated`. Classes give `label`, `score`,
            `probabilities` and `logits`; regression, `label`; tagging, `entities` and `tags`;
            ranking, `logits`; SQuAD, `answer`, `start`, `end` and `score`; RACE, `choice`.
            A single string gets its dict, and no list.
        """
        if isinstance(inputs, str):
            return self.predict([inputs], top_k)[0]
        answers = map(self.for_users, self.answers(self._examples(inputs, "predict")))
        if top_k is None:
            return list(answers)
        columns = PredictionColumns.from_keywords({"top_k": top_k})
        layout = PredictionRows("", self.task.options, columns)
        return [layout.row({}, answer, {}) for answer in answers]

    def rank(
        self, query: str, candidates: Iterable[str], target_label: str | int | None = None
    ) -> list[pairs.RankedCandidate]:
        """Orders candidates for a query, with a model of ranking or any other of two texts.

        >>> best, *others = model.rank("Who wrote it?", ["Ann wrote it.", "It rains."])

        Args:
            query: The first text of each pair.
            candidates: The second texts.
            target_label: For a model of classes, the one whose probability is the score. Of the
                classes 0 and 1, it is 1.

        Returns:
            A dict a candidate, best first: its `index` in `candidates`, the `candidate` and its
            `score`.
        """
        self._require_pairs("rank")
        target = pairs.ranking_class(self.labels, target_label)
        texts = several(candidates, "rank", ["candidate"], ["text"])
        return pairs.ranked(texts, self.predict([(query, text) for text in texts]), target)

    def zero_shot(
        self,
        texts: Iterable[str],
        labels: Iterable[str],
        template: str = "This example is {}.",
        multi_label: bool = False,
        entailment_label: str | int | None = None,
    ) -> Prediction | list[Prediction]:
        """Classifies texts by labels that it never learned, with a model trained on entailment.

        >>> model.zero_shot("My card has not come.", ["banking", "travel"])["label"]

        Args:
            texts: A list of strings, a table with the column `text`, or a single string.
            labels: The classes, in plain words.
            template: The hypothesis that a label makes, with `{}` in the label's place.
            multi_label: Judge each label by itself, so that any number of them may apply.
            entailment_label: The model's class for entailment, if its name does not say so.

        Returns:
            As `predict` does for classes: `label`, `score`, `truncated`, and `probabilities` in the
            order of `labels`.
        """
        if isinstance(texts, str):
            [answer] = self.zero_shot([texts], labels, template, multi_label, entailment_label)
            return answer  # type: ignore[return-value]
        self._require_pairs("zero_shot")
        entailment = pairs.entailment_class(self.labels, entailment_label)
        names = [] if isinstance(labels, str) else list(labels)
        if len(names) < (1 if multi_label else 2):
            raise XLNetError("labels must be a list of two or more, or of one with multi_label.")
        if "{}" not in template:
            raise XLNetError(f"template needs {{}} in the label's place, and is {template!r}.")
        hypotheses = [template.replace("{}", str(name)) for name in names]
        inputs = itertools.product(several(texts, "zero_shot"), hypotheses)
        return [
            pairs.zero_shot_answer(answers, names, self.labels, entailment, multi_label)
            for answers in chunks(self.answers(self._examples(inputs, "zero_shot")), len(names))
        ]

    def for_users(self, answer: Prediction) -> Prediction:
        """Returns one of `answers` without what only scoring needs."""
        return {key: value for key, value in answer.items() if key not in self.task.private_keys}

    def explain(
        self,
        inputs: Iterable,
        target_label: str | int | None = None,
        max_steps: int = ExplanationOptions.max_steps,
    ) -> Explanations:
        """Answers each input, and weighs its words by what the model predicts without them.

        It serves classes, regression and ranking. A notebook shows the result as coloured text.

        >>> [answer] = model.explain(["A fine film."])
        >>> max(zip(answer["weights"], answer["words"]))

        Args:
            inputs: As for `predict`. A single string gives a list of one.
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
        inputs = [inputs] if isinstance(inputs, str) else inputs
        label = None if target_label is None else str(target_label)
        options = ExplanationOptions(label, max_steps)
        return Explanations(self.explanations(self._examples(inputs, "explain"), options))

    def explanations(
        self, examples: Iterable, options: ExplanationOptions
    ) -> Iterator[Explanation]:
        """Like `answers`, with the words' weights."""
        explainer = Explainer(self.task, self.task.options.labels, self.quiet_answers, options)
        total = len(examples) if isinstance(examples, Sized) else None
        to_predict, to_explain = itertools.tee(examples)
        predicted = zip(to_explain, self.answers(to_predict), strict=True)
        return itertools.starmap(
            explainer.explain, progress_bar("Explaining", predicted, total=total)
        )

    def answers(self, examples: Iterable) -> Iterator[Prediction]:
        """Yields the prediction for each of the task's examples in turn, holding few at a time."""
        return (decode() for decode in self._undecoded(examples))

    def all_answers(self, examples: Iterable) -> Sequence[Prediction]:
        """Returns every prediction. Any that lists every class is held as an array until needed."""
        if not self.task.answers_list_classes:
            return list(self.answers(examples))
        decoders = list(self._undecoded(examples))
        return LazyList(len(decoders), lambda index: decoders[index]())

    def quiet_answers(self, examples: Iterable) -> Iterator[Prediction]:
        """Like `answers`, with no bar and no warning, for examples that are not the user's."""
        return itertools.starmap(self._decode, self._outputs(examples))

    def _examples(self, inputs: Iterable, method: str) -> list:
        examples = []
        for number, value in enumerate(several(inputs, method, *self.task.input_columns)):
            try:
                examples.append(self.task.example(value))
            except XLNetError as error:
                raise XLNetError(f"Input {number}: {error}") from None
        return examples

    def _require_pairs(self, method: str) -> None:
        reads_two = any(len(names) == 2 for names in self.task.input_columns)
        if not (reads_two and self.task.texts_to_explain(self.task.example(("", "")))):
            raise XLNetError(
                f"{method} needs a model that scores or classifies a pair of texts. This one is "
                f"for {self.task.kind}, and reads {' and '.join(self.task.input_fields)}."
            )

    def _undecoded(self, examples: Iterable) -> Iterator[Callable[[], Prediction]]:
        truncations, unknown = Truncations(self.task.truncated_at), UnknownTokens()
        self.task.notes.clear()
        total = len(examples) if isinstance(examples, Sized) else None
        with progress_bar("Predicting", total=total) as bar:
            for example, encoded, outputs in self._outputs(examples, bar.update):
                truncations.add(example, encoded.truncated)
                unknown.add(encoded.rows)
                yield functools.partial(self._decode, example, encoded._replace(rows=[]), outputs)
        notes = {**truncations.notes(), **unknown.notes(), **self.task.notes}
        if notes != self._last_notes:  # Training scores the same examples again and again.
            report(notes)
        self._last_notes = notes

    def _outputs(
        self, examples: Iterable, count_one: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[object, Encoded, list[Outputs]]]:
        """Calls `count_one` as each example's last row is run, long before its chunk is done."""
        for chunk in self._chunks(examples):
            rows = [row for _, encoded in chunk for row in encoded.rows]
            ends = list(itertools.accumulate(len(encoded.rows) for _, encoded in chunk))
            last_rows, outputs = {end - 1 for end in ends}, {}
            for index, output in self._run(rows):
                outputs[index] = output
                if index in last_rows:
                    count_one()
            for (example, encoded), end in zip(chunk, ends, strict=True):
                yield example, encoded, [outputs[i] for i in range(end - len(encoded.rows), end)]

    def _decode(
        self, example: object, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        return self.task.decode(example, encoded, outputs) | {"truncated": encoded.truncated}

    def _chunks(self, examples: Iterable) -> Iterator[list[tuple[object, Encoded]]]:
        chunk, size = [], 0
        for example in examples:
            chunk.append((example, encoded := self.task.encode(example)))
            size += sum(map(self._size, encoded.rows))
            if size >= _BATCHES_SORTED_TOGETHER * self.runner.batch_size:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def _run(self, rows: Sequence[Row]) -> Iterator[tuple[int, Outputs]]:
        """A batch takes as long as its longest row, so rows of unlike size never share one."""
        alike = collections.defaultdict(list)
        for index, row in enumerate(rows):
            alike[self._size(row).bit_length()].append(index)
        for indices in alike.values():
            for place, outputs in self.runner.as_completed([rows[i] for i in indices]):
                yield indices[place], outputs

    def _size(self, row: Row) -> int:
        """Returns 1, or for a long text about how many segments it has."""
        return math.ceil(row["token_ids"].shape[-1] / self.task.options.max_seq_length)
