"""A score for a query and a candidate, read together, by which a query's candidates are ranked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from xlnet_tf import files
from xlnet_tf.data.rows import Padding, Row
from xlnet_tf.data.sources import Source
from xlnet_tf.files import tf
from xlnet_tf.task import TOKEN_AXES, Encoded, Prediction, Record, Split, Task, text_inputs
from xlnet_tf.tasks.ranking.foreign import RankingHead
from xlnet_tf.tasks.ranking.options import RankingOptions
from xlnet_tf.tasks.ranking.reading import (
    Candidate,
    Query,
    check_learnable,
    read_queries,
    write_qrels,
    write_run,
)
from xlnet_tf.tasks.ranking.scores import ranked, ranking_scores
from xlnet_tf.text.packing import fitted_row
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.criterion import Criterion

if TYPE_CHECKING:
    import keras

    from xlnet_tf.model.backbone import XLNetBackbone
    from xlnet_tf.model.base import Tensor

_PAIR_AXES = {**TOKEN_AXES, "relevance": ""}
_CLASSES = ("other", "relevant")
_LIST = "list_"
"""Starts the names of a list's features, which have an axis O for its candidates."""


class RankingTask(Task[RankingOptions, Query]):
    """Predicts `logits`, one a candidate; higher is better. A user's input is one such pair."""

    kind = "ranking"
    foreign_head = RankingHead()
    options_type = RankingOptions
    input_fields = ("text", "text_pair")
    main_metric = "eval_map"

    def __init__(self, options: RankingOptions, tokenizer: XLNetTokenizer) -> None:
        super().__init__(options, tokenizer)
        self.axes = _PAIR_AXES | {_LIST + name: f"O{axes}" for name, axes in _PAIR_AXES.items()}
        self._listwise = options.ranking_loss == "listwise"
        self.classes = () if self._listwise else _CLASSES

    @classmethod
    def read(cls, source: Source, options: RankingOptions, split: str, labelled: bool) -> Split:
        data = read_queries(source, options, options, labelled)
        if split == "train":
            check_learnable(source, data.examples, options.ranking_loss == "listwise")
        return data

    @classmethod
    def records(cls, examples: Sequence[Query]) -> list[Record]:
        return [
            {"query": query.text, "candidate": candidate.text, "label": candidate.relevance}
            for query in examples
            for candidate in query.candidates
        ]

    @property
    def input_columns(self) -> list[Sequence[str]]:
        return [self.options.text_columns, self.input_fields]

    def build_model(self, backbone: XLNetBackbone) -> keras.Model:
        from xlnet_tf.tasks.classification.model import XLNetClassifier

        options = self.options
        return XLNetClassifier(
            backbone, 1, options.head_scope, options.summary_type, options.use_summ_proj
        )

    def example(self, value: object) -> Query:
        query, candidate = self.texts_of(value)
        return Query("", query, [Candidate("", candidate)])

    @staticmethod
    def labels_of(example: Query) -> Sequence[str]:
        return [_CLASSES[(candidate.relevance or 0) > 0] for candidate in example.candidates]

    def encode(self, example: Query, training: bool = False) -> Encoded:
        query, rows, truncated = self.tokenizer.encode(example.text), [], False
        for candidate in example.candidates:
            texts = [query, self.tokenizer.encode(candidate.text)]
            row, is_cut = fitted_row(texts, self.options.max_seq_length)
            if training:
                row["relevance"] = np.array(max(candidate.relevance or 0, 0), np.float32)
            rows.append(row)
            truncated |= is_cut
        return Encoded(self._lists(rows) if training and self._listwise else rows, truncated)

    def losses(self, model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor) -> Tensor:
        if self._listwise:
            return _list_losses(model, batch, seed, self.criterion)
        is_relevant, logits = batch["relevance"] > 0, model(text_inputs(batch), seed=seed)[:, 0]
        losses = self.criterion.sigmoid(tf.cast(is_relevant, tf.float32), logits)
        return self.criterion.weighted(losses, tf.cast(is_relevant, tf.int32))

    def decode(
        self, example: Query, encoded: Encoded, outputs: Sequence[Mapping[str, np.ndarray]]
    ) -> Prediction:
        return {"logits": [float(output["logits"][0]) for output in outputs]}

    def answers_by_record(self, prediction: Prediction) -> list[Prediction]:
        return [{**prediction, "logits": [logit]} for logit in prediction["logits"]]

    def texts_to_explain(self, example: Query) -> Sequence[str]:
        [candidate] = example.candidates
        return example.text, candidate.text

    def score(
        self, examples: Sequence[Query], predictions: Sequence[Prediction]
    ) -> dict[str, float]:
        grades = [
            [candidate.relevance or 0 for candidate, _ in self.ranking(query, prediction)]
            for query, prediction in zip(examples, predictions, strict=True)
        ]
        return ranking_scores(grades, self.options.ndcg_cutoff)

    def ranking(self, query: Query, prediction: Prediction) -> list[tuple[Candidate, float]]:
        """Returns a query's candidates with their scores, best first."""
        by_id = {candidate.id: candidate for candidate in query.candidates}
        scores = dict(zip(by_id, prediction["logits"], strict=True))
        return [(by_id[key], scores[key]) for key in ranked(scores)]

    def result_names(self, split: str) -> Sequence[str]:
        return [f"{split}.run", f"{split}.qrels"]

    def write_results(
        self, paths: Sequence[str], data: Split, predictions: Iterable[Prediction]
    ) -> None:
        (run_path, qrels_path), queries = paths, data.examples
        write_run(run_path, queries, map(self.ranking, queries, predictions))
        if any(c.relevance is not None for query in queries for c in query.candidates):
            write_qrels(qrels_path, queries)
        else:
            files.remove(qrels_path)  # One that another file left would not fit this run.

    def _lists(self, pairs: list[Row]) -> list[Row]:
        """Deals out a query's candidates, best first. A list with none relevant borrows one."""
        pairs = sorted(pairs, key=lambda pair: -float(pair["relevance"]))
        if pairs[0]["relevance"] == pairs[-1]["relevance"]:
            self.notes["Queries left out, since none of their candidates outranks another"] += 1
            return []
        relevant = [pair for pair in pairs if pair["relevance"] > 0]
        size = self.options.list_size
        count = math.ceil(len(pairs) / size)
        if count > len(relevant):  # Leave room in each list for the one that it borrows.
            count = math.ceil((len(pairs) - len(relevant)) / (size - 1))
        padding, rows = Padding(_PAIR_AXES, self.options.max_seq_length), []
        for index in range(count):
            own = relevant[index::count] or [relevant[index % len(relevant)]]
            others = pairs[len(relevant) :][(index - len(relevant)) % count :: count]
            rows.append({_LIST + name: v for name, v in padding.collate(own + others).items()})
        return rows


def _list_losses(
    model: keras.Model, batch: Mapping[str, Tensor], seed: Tensor, criterion: Criterion
) -> Tensor:
    """Returns [B]: the cross-entropy of each list's softmax against its shares of relevance."""
    from xlnet_tf.model.masks import penalty

    relevance = batch[_LIST + "relevance"]  # [B, O]
    length = tf.shape(batch[_LIST + "token_ids"])[2]
    pairs = {name: tf.reshape(batch[_LIST + name], [-1, length]) for name in TOKEN_AXES}
    logits = tf.reshape(model(pairs, seed=seed), tf.shape(relevance))
    logits += penalty(batch[_LIST + "padding_mask"][:, :, 0])
    shares = relevance / tf.reduce_sum(relevance, 1, keepdims=True)
    return criterion.smoothed(-tf.reduce_sum(shares * tf.nn.log_softmax(logits), 1), logits)
