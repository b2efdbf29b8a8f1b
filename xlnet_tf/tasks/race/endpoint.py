"""Multiple choice: a row for each option, folded back into a row a question."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.rows import Batch
from xlnet_tf.exports.endpoint import Forward, Sample, TaskEndpoint, Variant
from xlnet_tf.exports.limits import BYTES_A_TOKEN, Tensors, after, require_between, require_enough
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.model.masks import penalty
from xlnet_tf.task import Task
from xlnet_tf.tasks.race.options import RaceOptions
from xlnet_tf.tasks.race.reading import BLANK, MultipleChoice
from xlnet_tf.text.graph_packing import cut, lengths_of, pack, row_ids
from xlnet_tf.text.graph_windows import first_greatest

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

_LEAST_QUESTION_BYTES = 8 << 10
_OPTIONS = ["At noon.", "Never", "By the café"]


class RaceEndpoint(TaskEndpoint[Task[RaceOptions, MultipleChoice]]):
    """Gives `logits` and `probabilities` [B, O], and `choice` [B].

    Empty strings at the end of a row of `options` [B, O] are padding, and so are ids of length 0.
    """

    least_length = 0

    def __init__(
        self, task: Task[RaceOptions, MultipleChoice], source: ModelSource, options: ExportOptions
    ) -> None:
        super().__init__(task, source, options)
        if self.inputs:
            self.inputs["options"] = tf.TensorSpec([None, None], tf.string)
        self.axes = {**self.axes, "options": "O"}
        self.fills["logits"] = float(penalty(False))
        self._question_bytes = max(
            BYTES_A_TOKEN * task.options.question_limit, _LEAST_QUESTION_BYTES
        )

    def sample(self, texts: Sequence[str]) -> Sample:
        context, question, _ = texts
        return {"context": context, "question": question, "options": _OPTIONS}

    def samples(self) -> list[Sample]:
        first, second, *others = super().samples()
        with_a_blank = {"question": f"The ferry left {BLANK} .", "options": _OPTIONS[:2]}
        return [first, {**second, **with_a_blank}, *others]

    def variants(self) -> dict[str, Variant]:
        """A server pads `options` with copies of the first. Only a count tells those apart."""

        def counted(inputs: Tensors) -> Tensors:
            usual = dict(inputs)
            is_real = tf.sequence_mask(usual.pop("num_options"), tf.shape(usual["options"])[1])
            return usual | {"options": tf.where(is_real, usual["options"], "")}

        def counts(inputs: Batch) -> np.ndarray:
            return (inputs["options"] != b"").sum(1, np.int32)

        return {"with_num_options": Variant(inputs=counted, more_inputs={"num_options": counts})}

    def widest(self, output: str) -> int:
        return self.limits.options

    def refusals(self, inputs: Tensors) -> Iterator[tf.Operation]:
        if "num_options" in inputs:
            rule = "num_options must be from 1 to the width of options"
            yield require_between(inputs["num_options"], 1, tf.shape(inputs["options"])[1], rule)

    def run(self, forward: Forward, batch: Tensors) -> Tensors:
        """Each option is read by itself, so a chunk may end within a question."""
        batch = batch | {"padding_mask": _without_added_options(batch)}
        shape = tf.shape(batch["token_ids"])  # B, O, T
        alone = {
            name: tf.reshape(x, [shape[0] * shape[1], 1, shape[2]]) for name, x in batch.items()
        }
        return {"logits": tf.reshape(super().run(forward, alone)["logits"], [shape[0], shape[1]])}

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        options = _without_padding(inputs["options"])
        rows = row_ids(options.row_splits)  # The question of each option.
        asked = inputs["question"]
        ends = self._ends(tf.concat([asked, options.values], 0), tokenizer)
        questions, own_options = tf.split(ends, [tf.size(asked), -1])
        questions = tf.where(_has_blank(asked) & ~_has_blank(questions), BLANK, "") + questions
        filled = _with_options(tf.gather(questions, rows), own_options, self._question_bytes)
        whole = tokenizer.encode(filled)
        kept = whole[:, -self.task.options.question_limit :]
        articles = self.encode_start(inputs["context"], tokenizer.encode)
        lengths, room = (
            tf.gather(lengths_of(articles), rows),
            self.task.options.room - lengths_of(kept),
        )
        packed = pack(cut(articles, 0, tf.minimum(lengths, room), rows), kept)
        batch = {name: options.with_values(values).to_tensor() for name, values in packed.items()}
        logits = forward(batch)["logits"]  # Padding's are far below any option's.
        is_cut = (lengths > room) | (lengths_of(kept) < lengths_of(whole))
        probabilities = tf.nn.softmax(logits / self.task.options.temperature)
        return {
            "logits": logits,
            "probabilities": probabilities,
            "choice": first_greatest(logits),
            "truncated": tf.reduce_any(options.with_values(is_cut).to_tensor(), 1),
            **self.uncertainty(tf.reduce_max(probabilities, 1)),
        }

    def _ends(self, texts: tf.Tensor, tokenizer: "GraphTokenizer") -> tf.Tensor:
        """Of questions and options [n], it is the end that is read."""
        length, most = tf.strings.length(texts), self._question_bytes
        ends, is_cut = tf.strings.substr(texts, tf.maximum(length - most, 0), length), length > most
        ids = tokenizer.encode(tf.where(is_cut, ends, ""))
        return after(
            [require_enough(ids, is_cut, self.task.options.question_limit, f"last {most}")], ends
        )


def _without_padding(options: tf.Tensor) -> tf.RaggedTensor:
    """Returns [B, None], with at least one option a row."""
    options = tf.pad(options, [[0, 0], [0, 1]])
    numbers = tf.range(tf.shape(options)[1]) + 1
    counts = tf.reduce_max(tf.where(options == "", 1, numbers), 1)
    return tf.RaggedTensor.from_tensor(options, tf.cast(counts, tf.int64))


def _without_added_options(batch: Tensors) -> tf.Tensor:
    """Returns the mask [B, O, T], false for the options that a server's padding has added.

    Those repeat one id, which no real row does: it ends in `<sep> <cls>`.
    """
    ids, real = batch["token_ids"], batch["padding_mask"]
    repeats = tf.reduce_all((ids == ids[:, :, :1]) | ~real, 2, keepdims=True)
    return real & ~(repeats & tf.reduce_any(real[:, :, 1:2], 2, keepdims=True))


def _has_blank(questions: tf.Tensor) -> tf.Tensor:
    return lengths_of(tf.strings.split(questions, BLANK, 1)) > 1


def _with_options(questions: tf.Tensor, options: tf.Tensor, enough_bytes: int) -> tf.Tensor:
    """`race.with_option` for strings [n], or its end, as many blanks multiply a long option."""
    with_blank = tf.where(_has_blank(questions), questions, questions + f" {BLANK}")
    parts = tf.strings.split(with_blank, BLANK)
    most_blanks = 1 + enough_bytes // tf.maximum(tf.strings.length(options), 1)
    counts = tf.minimum(lengths_of(parts), most_blanks + 1)
    parts = cut(parts, lengths_of(parts) - counts, counts)
    rows = row_ids(parts.row_splits)
    is_first = tf.range(tf.size(rows, tf.int64)) == tf.gather(parts.row_starts(), rows)
    before = tf.where(is_first, "", tf.gather(options, rows))
    return tf.strings.unsorted_segment_join(before + parts.values, rows, tf.size(options))
