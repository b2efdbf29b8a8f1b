"""A tag for each word, and the entities that the tags spell."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf.data.sources import Source, plain
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.files import tf
from xlnet_tf.metrics.confidence import Choices, softmax
from xlnet_tf.task import TOKEN_AXES, Encoded, Prediction, Record, Split, Task, text_inputs
from xlnet_tf.task_options import UNLABELLED
from xlnet_tf.tasks.tagging.conll import write_conll
from xlnet_tf.tasks.tagging.foreign import TaggingHead
from xlnet_tf.tasks.tagging.options import TaggingOptions
from xlnet_tf.tasks.tagging.reading import read_tagged, read_untagged
from xlnet_tf.tasks.tagging.scores import (
    OUTSIDE,
    Entity,
    entity_scores,
    find_entities,
    to_iob2,
    word_scores,
)
from xlnet_tf.tasks.tagging.tags import WORDS, Sentence
from xlnet_tf.text.packing import pack
from xlnet_tf.text.symbols import UNK_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.text.windows import best_windows, cut_windows
from xlnet_tf.text.words import word_spans
from xlnet_tf.training.criterion import IS_LABELLED, TEACHER_LOGITS

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

_WORDS_REMEMBERED = 1 << 16


class TaggingTask(Task[TaggingOptions, Sentence]):
    """Predicts `tags`, `starts` and `ends`, one a word; their `length`; and `entities`.

    An entity's `score` is the mean probability of its words' tags. With `min_confidence`, an entity
    is `uncertain` if its score is less, and so is an answer if any word's tag is less likely.
    With `word_tags`, each word is an entity of its own.

    Each word is encoded by itself, as `<unk>` if cleaning leaves nothing of it. Its tag is read at
    its first piece, in the window that surrounds that piece best.
    """

    kind = "tagging"
    foreign_head = TaggingHead()
    options_type = TaggingOptions
    input_fields = ("text",)
    label_fields = ("tags",)
    has_probabilities = True
    private_keys = ("logits",)

    def __init__(self, options: TaggingOptions, tokenizer: XLNetTokenizer) -> None:
        super().__init__(options, tokenizer)
        self.axes = {**TOKEN_AXES, "tags": "T", "is_tagged": "T"}
        self.axes |= {TEACHER_LOGITS: "TC", IS_LABELLED: "T"}
        self._tags = options.logit_names
        self.classes = self._tags if options.word_tags else (OUTSIDE, *options.labels)
        self.main_metric = "eval_accuracy" if options.word_tags else "eval_f1"
        self._tag_ids = {tag: index for index, tag in enumerate(self._tags)}
        self._pieces = functools.lru_cache(_WORDS_REMEMBERED)(tokenizer.encode)

    @classmethod
    def read(cls, source: Source, options: TaggingOptions, split: str, labelled: bool) -> Split:
        if options.word_tags:
            options = dataclasses.replace(options, tag_scheme=WORDS)
        if split == UNLABELLED:
            return Split(read_untagged(source, options))
        allowed = options.allowed_labels(split) if labelled else None
        sentences, labels, scheme, weights = read_tagged(source, options, allowed, labelled)
        if scheme == WORDS and options.word_tags is False and not labelled:
            return Split([Sentence(text, spans) for text, spans, _ in sentences])
        if split == "train" and not labels:
            raise XLNetError(f"{source} has no entity to learn from: every tag is O.")
        return Split(sentences, {"labels": labels, "word_tags": scheme == WORDS}, weights=weights)

    @classmethod
    def records(cls, examples: Sequence[Sentence]) -> list[Record]:
        return [{"words": s.words, "tags": s.tags and s.targets} for s in examples]

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        from xlnet_tf.tasks.tagging.model import XLNetTagger

        return XLNetTagger(backbone, len(self._tags), self.options.head_scope)

    def example(self, value: object) -> Sentence:
        """Takes a text to split, or a dict of `words` that are split already."""
        if isinstance(value, Mapping) and "words" in value and value.get("text") is None:
            words = plain(value["words"])
            if not isinstance(words, list) or not all(isinstance(w, str) and w for w in words):
                raise XLNetError(f"words must be a list of strings, none empty, not {words!r:.60}.")
            return Sentence.of_words(words)
        [text] = self.texts_of(value)
        return Sentence(text, word_spans(text, self.tokenizer.added_ids))

    @staticmethod
    def labels_of(example: Sentence) -> Sequence[str]:
        return example.labels

    @staticmethod
    def group_of(example: Sentence) -> Hashable:
        return example.text

    def encode(self, example: Sentence, training: bool = False) -> Encoded:
        """The context is, for each row, the positions of the words that are read there."""
        words = self._pieces_by_word(example)
        ids = [piece for word in words for piece in word]
        firsts = np.cumsum([0, *map(len, words)])[:-1]
        windows = cut_windows(len(ids), self.options.room, self.options.stride)
        # The words are in order, so those of each window are one run of them.
        bounds = np.searchsorted(best_windows(windows)[firsts], np.arange(len(windows) + 1))
        targets = self._targets(example) if training else None
        rows, positions = [], []
        for (start, length), first, stop in zip(windows, bounds, bounds[1:], strict=False):
            if first == stop and (words or training):
                continue
            row, places = pack(ids[start : start + length]), firsts[first:stop] - start
            if targets is not None:
                row["tags"] = np.zeros_like(row["token_ids"])
                row["is_tagged"] = np.zeros_like(row["padding_mask"])
                row["tags"][places], row["is_tagged"][places] = targets[first:stop], True
            rows.append(row)
            positions.append(places)
        return Encoded(rows, context=positions)

    def encode_with_teacher(self, example: Sentence, logits: np.ndarray) -> Encoded:
        """`logits` are [words, C]."""
        tags = example.tags or [self._tags[0]] * len(example.spans)  # The loss leaves those out.
        encoded, first = self.encode(example._replace(tags=tags), True), 0
        for row, places in zip(encoded.rows, encoded.context, strict=True):
            row[IS_LABELLED] = row["is_tagged"] & bool(example.tags)
            row[TEACHER_LOGITS] = np.zeros((len(row["tags"]), logits.shape[1]), np.float32)
            row[TEACHER_LOGITS][places] = logits[first : first + len(places)]
            first += len(places)
        return encoded

    def losses(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> Tensor:
        logits = model(text_inputs(batch), seed=seed)  # [B, T, C]
        criterion, tags = self.criterion, batch["tags"]
        classes = tags if self.options.word_tags else (tags + 1) // 2  # B- and I- are one class.
        losses = criterion.weighted(criterion.softmax(tags, logits), classes)
        losses = criterion.distilled(losses, logits, batch, "softmax")
        return tf.reduce_sum(losses * tf.cast(batch["is_tagged"], tf.float32), 1)

    def num_terms(self, batch: Mapping[str, Tensor]) -> Tensor:
        return tf.reduce_sum(tf.cast(batch["is_tagged"], tf.float32))

    def endpoint_type(self) -> type:
        from xlnet_tf.tasks.tagging.endpoint import TaggingEndpoint

        return TaggingEndpoint

    def decode(
        self, example: Sentence, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        rows = zip(encoded.context, outputs, strict=True)
        logits = np.concatenate([output["logits"][places] for places, output in rows])  # [words, C]
        tags = [self._tags[index] for index in logits.argmax(-1)]
        if self.options.word_tags:
            found = [Entity(tag, index, index + 1) for index, tag in enumerate(tags)]
        else:
            found = find_entities(tags := to_iob2(tags))
        certainty = softmax(logits / self.options.temperature, -1).max(-1)
        starts, ends = ([span[side] for span in example.spans] for side in (0, 1))
        entities = []
        for label, first, stop in found:
            start, end = starts[first], ends[stop - 1]
            score = float(certainty[first:stop].mean())
            entities.append(
                {"text": example.text[start:end], "label": label, "start": start, "end": end}
                | {"score": score, **self.options.uncertainty(score)}
            )
        by_word = {"tags": tags, "starts": starts, "ends": ends, "length": len(tags)}
        answer = {
            "entities": entities,
            **by_word,
            **self.options.uncertainty(certainty.min(initial=1)),
        }
        return answer | {"logits": logits}

    def decision(self, prediction: Prediction) -> object:
        return prediction["tags"]

    def score(
        self, examples: Sequence[Sentence], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        gold = [example.tags or () for example in examples]
        scores = word_scores if self.options.word_tags else entity_scores
        return scores(gold, [prediction["tags"] for prediction in predictions])

    def choices(self, example: Sentence, prediction: Prediction) -> Choices:
        logits = prediction["logits"]
        return Choices(logits, logits.argmax(-1), np.array(self._targets(example), int))

    def labels_in(self, prediction: Prediction) -> Sequence[str]:
        return [entity["label"] for entity in prediction["entities"]]

    def result_names(self, split: str) -> Sequence[str]:
        return [f"{split}_predictions.conll"]

    def write_results(
        self, paths: Sequence[str], data: Split, predictions: Iterable[Prediction]
    ) -> None:
        write_conll(paths[0], map(_lines, data.examples, predictions))

    def _pieces_by_word(self, example: Sentence) -> list[list[int]]:
        """A reader knows no vocabulary, and may cut an added token up. Its parts share its id."""
        pieces = [self._pieces(word) or [UNK_ID] for word in example.words]
        if pattern := self.tokenizer.added_pattern:
            starts, ends = ({s[side]: i for i, s in enumerate(example.spans)} for side in (0, 1))
            for found in re.finditer(pattern, example.text):
                if found.start() in starts and found.end() in ends:
                    first, last = starts[found.start()], ends[found.end()]
                    pieces[first : last + 1] = [*[[]] * (last - first), self._pieces(found[0])]
        return pieces

    def _targets(self, example: Sentence) -> list[int]:
        tags = example.tags or ()
        try:
            return [self._tag_ids[t] for t in (tags if self.options.word_tags else to_iob2(tags))]
        except KeyError as error:
            raise unknown("tag", error.args[0], self._tag_ids) from None


def _lines(sentence: Sentence, answer: Prediction) -> list[tuple[str, ...]]:
    """Returns each word with its true tag, if that is known, and its predicted one."""
    tags = filter(None, (sentence.targets, answer["tags"]))
    return list(zip(sentence.words, *tags, strict=True))
