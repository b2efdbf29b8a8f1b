"""Question answering: windows, the best span among them, and its slice of the raw passage."""

from typing import TYPE_CHECKING

import tensorflow as tf

from xlnet_tf.exports.endpoint import Forward, Sample, TaskEndpoint
from xlnet_tf.exports.limits import Tensors
from xlnet_tf.task import Task
from xlnet_tf.tasks.squad.answers import NO_CANDIDATE_LOG_PROB, is_valid_span
from xlnet_tf.tasks.squad.options import SquadOptions
from xlnet_tf.tasks.squad.reading import Question
from xlnet_tf.text.graph_cleaning import num_characters, plain_spaces, valid_utf8
from xlnet_tf.text.graph_packing import lengths_of, pack
from xlnet_tf.text.graph_windows import Windows, first_greatest

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

_NO_SPAN = 2 * NO_CANDIDATE_LOG_PROB


class SquadEndpoint(TaskEndpoint[Task[SquadOptions, Question]]):
    """Gives `answer`, `start`, `end`, `score`, `no_answer` and `null_odds`, each [B]."""

    @property
    def tokens_read(self) -> int:
        stride = min(self.task.options.doc_stride, self.task.options.room)
        return (self.options.max_windows - 1) * stride + self.task.options.room

    def takes(self, sample: Sample) -> bool:
        return len(self.encode(sample).rows) <= self.options.max_windows

    def answer(self, inputs: Tensors, tokenizer: "GraphTokenizer", forward: Forward) -> Tensors:
        settings = self.task.options
        whole_question = self.encode_start(inputs["question"], tokenizer.encode)
        question = whole_question[:, : settings.question_limit]
        pieces = tokenizer.encode_with_offsets(self.whole(inputs["context"]))
        room = settings.room - lengths_of(question)
        windows = Windows(pieces.ids, room, settings.doc_stride, self.options.max_windows)
        outputs = forward(pack(windows.ids, tf.gather(question, windows.rows)))

        first, last, score = _best_span(windows, outputs, settings.max_answer_length)
        null_odds = tf.math.segment_min(outputs["no_answer_logit"], windows.rows)
        no_answer = null_odds > settings.no_answer_threshold
        has_span = (score > _NO_SPAN) & ~no_answer
        start, end = _at(pieces.starts, first, has_span), _at(pieces.ends, last, has_span)
        return _stripped_slice(inputs["context"], start, end) | {
            "score": score,
            "no_answer": no_answer,
            "null_odds": null_odds,
            "truncated": lengths_of(whole_question) > settings.question_limit,
        }


def _best_span(windows: Windows, outputs: Tensors, max_answer_length: int) -> list[tf.Tensor]:
    """Returns the first and last token of each passage's best span, and its score: each [B]."""
    firsts, lasts = outputs["start_positions"][:, :, None], outputs["end_positions"]  # [W, A, E]
    valid = is_valid_span(firsts, lasts, windows.lengths[:, None, None], max_answer_length)
    firsts, lasts = (windows.starts[:, None, None] + places for places in (firsts, lasts))
    num_starts = tf.shape(firsts)[1]
    best = windows.best_for(tf.reshape(firsts, [-1]), tf.repeat(windows.rows, num_starts))
    valid &= tf.reshape(best, tf.shape(firsts)) == tf.range(tf.size(windows.rows))[:, None, None]
    scores = outputs["start_log_probs"][:, :, None] + outputs["end_log_probs"]
    spans = firsts + tf.zeros_like(lasts), lasts, tf.where(valid, scores, _NO_SPAN)

    by_text = [windows.by_text(values, int(_NO_SPAN)) for values in spans]
    flat = [tf.reshape(values, [tf.shape(values)[0], -1]) for values in by_text]
    chosen = first_greatest(flat[-1])
    return [tf.gather(values, chosen, batch_dims=1) for values in flat]


def _at(offsets: tf.RaggedTensor, tokens: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """Returns [B]: each row's offset at its token if `wanted`, and else 0."""
    places = tf.where(wanted, tf.cast(offsets.row_starts(), tf.int32) + tokens + 1, 0)
    return tf.gather(tf.pad(offsets.values, [[1, 0]]), places)


def _stripped_slice(passage: tf.Tensor, start: tf.Tensor, end: tf.Tensor) -> Tensors:
    text = tf.strings.substr(valid_utf8(passage), start, end - start, "UTF8_CHAR")
    from_first_word = tf.strings.regex_replace(plain_spaces(text), "^ +", "")
    skipped = num_characters(text) - num_characters(from_first_word)
    length = num_characters(tf.strings.strip(from_first_word))
    answer = tf.strings.substr(text, skipped, length, "UTF8_CHAR")
    return {"answer": answer, "start": start + skipped, "end": start + skipped + length}
