"""The heads that read one vector a row."""

import re
from collections.abc import Iterator
from typing import Any

from xlnet_tf.checkpoints.huggingface.heads.head import (
    Head,
    Settings,
    Shapes,
    label_names,
    label_tables,
)
from xlnet_tf.checkpoints.huggingface.names import Link, dense
from xlnet_tf.config.benchmarks import BENCHMARKS
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.errors import XLNetError

_SUMMARY = "model/sequnece_summary/summary"  # So spelled in the original.
_CLASSES = re.compile(
    r"model/(?P<scope>(?P<problem>classification|regression)_?(?P<task>.*))/logit/bias"
)
_MULTI_LABEL = "multi_label_classification"


class _SummaryHead(Head):
    their_mark = "logits_proj.bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        if settings.get("use_summ_proj", True):
            yield from dense(_SUMMARY, "sequence_summary.summary", config.d_model, config.d_model)

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        if settings.get("summary_type") == "attn":
            raise XLNetError("transformers has no summary of type attn, which this model uses.")
        projects = settings.get("use_summ_proj", True)
        return {
            "summary_type": settings.get("summary_type", "last"),
            "summary_use_proj": projects,
            "summary_activation": "tanh" if projects else "linear",
        }

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        projects, activation = bool(theirs["summary_use_proj"]), theirs["summary_activation"]
        if (activation or "linear") != ("tanh" if projects else "linear"):
            raise XLNetError(
                f"summary_activation is {activation!r} and summary_use_proj is {projects}. "
                "The summary here has both a projection and tanh, or neither."
            )
        summary = "last" if theirs["summary_type"] == "cls_index" else theirs["summary_type"]
        return {"summary_type": summary, "use_summ_proj": projects}

    def _infer_summary(self, shapes: Shapes) -> dict[str, Any]:
        attends = any("/abs_attn/" in name for name in shapes)
        return {"use_summ_proj": f"{_SUMMARY}/kernel" in shapes} | (
            {"summary_type": "attn"} if attends else {}
        )


class MultipleChoice(_SummaryHead):
    architecture = "XLNetForMultipleChoice"
    kinds = ("race",)
    our_mark = "logits/dense/bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        yield from super().links(config, settings)
        yield from dense("logits/dense", "logits_proj", config.d_model, 1)

    def infer(self, shapes: Shapes) -> dict[str, Any] | None:
        return self._infer_summary(shapes) if self.our_mark in shapes else None


class Classifier(_SummaryHead):
    architecture = "XLNetForSequenceClassification"
    kinds = ("classification", "ranking")

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        yield from super().links(config, settings)
        outputs = len(settings.get("labels", ())) or 1
        yield from dense(
            f"model/{settings['head_scope']}/logit", "logits_proj", config.d_model, outputs
        )

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        labels = settings.get("labels")
        problem = _MULTI_LABEL if settings.get("multi_label") else "single_label_classification"
        return {
            **super().to_theirs(settings),
            **label_tables(labels or ["score"]),
            "problem_type": problem if labels else "regression",
        }

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        outputs, problem = shapes[self.their_mark][0], theirs.get("problem_type")
        if problem == "regression" and outputs > 1:
            raise XLNetError(f"It is a regression with {outputs} outputs, and ours has one.")
        labels = [] if outputs == 1 and problem != _MULTI_LABEL else label_names(theirs, outputs)
        scope = "classification_custom" if labels else "regression_custom"
        return {
            **super().to_ours(theirs, shapes, known),
            "labels": labels,
            "multi_label": problem == _MULTI_LABEL,
            "head_scope": known.get("head_scope", scope),
        }

    def infer(self, shapes: Shapes) -> dict[str, Any] | None:
        found = list(filter(None, map(_CLASSES.fullmatch, shapes)))
        if len(found) != 1:
            return None
        [match] = found
        outputs = 0 if match["problem"] == "regression" else shapes[match.string][0]
        settings: dict[str, Any] = {
            "labels": label_names({}, outputs),
            "head_scope": match["scope"],
        }
        benchmark = BENCHMARKS.get(match["task"])
        if benchmark and len(benchmark.labels) == outputs:
            labels = list(benchmark.labels)
            settings |= {"labels": labels, "pair": benchmark.pair, "task_name": match["task"]}
        return self._infer_summary(shapes) | settings
