"""The heads that transformers has too: their weights, and their settings in either config."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.checkpoints.huggingface.names import Link, dense, layer_norm
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.task import TaggingSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS

NO_TASK = ("pretraining",)

Shapes = Mapping[str, tuple[int, ...]]
Settings = Mapping[str, Any]

_SUMMARY = "model/sequnece_summary/summary"  # So spelled in the original.
_CLASSES = re.compile(
    r"model/(?P<scope>(?P<problem>classification|regression)_?(?P<task>.*))/logit/bias"
)
_MULTI_LABEL = "multi_label_classification"
_THEIR_TAGS = "huggingface_tags"
"""In `task.json`, the order that the tags had in transformers, so as to give it back."""


class Head:
    """No head at all, and the base of the others."""

    architecture = "XLNetModel"
    kinds: tuple[str, ...] = NO_TASK
    """The tasks that have this head. A model without `task.json` gets the first."""
    their_mark = ""
    """A tensor by which to know this architecture."""
    our_mark = ""
    """A variable that only this head has."""

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        yield from ()

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        """Returns this head's part of `config.json`."""
        return {}

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        """Returns the settings that `config.json` states, given those `known` from `task.json`.

        Raises an error that says why, if our head cannot compute what this one does.
        """
        return {}

    def infer(self, shapes: Shapes) -> dict[str, Any] | None:
        """Returns the settings that a checkpoint's variables show; None if it lacks this head."""
        return {} if self.our_mark in shapes else None


def _label_tables(labels: Sequence[str]) -> dict[str, Any]:
    return {
        "id2label": dict(enumerate(labels)),
        "label2id": {label: i for i, label in enumerate(labels)},
    }


def _label_names(theirs: Settings, count: int) -> list[str]:
    """Returns the labels' names. transformers does not save those that it made up itself."""
    numbers = [str(i) for i in range(count)]
    names = theirs.get("id2label") or {i: f"LABEL_{i}" for i in numbers}
    if not isinstance(names, dict) or set(names) != set(numbers):
        raise XLNetError(f"id2label must name the head's {count} outputs, from 0.")
    return [str(names[i]) for i in numbers]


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
            **_label_tables(labels or ["score"]),
            "problem_type": problem if labels else "regression",
        }

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        outputs, problem = shapes[self.their_mark][0], theirs.get("problem_type")
        if problem == "regression" and outputs > 1:
            raise XLNetError(f"It is a regression with {outputs} outputs, and ours has one.")
        labels = [] if outputs == 1 and problem != _MULTI_LABEL else _label_names(theirs, outputs)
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
            "labels": _label_names({}, outputs),
            "head_scope": match["scope"],
        }
        benchmark = BENCHMARKS.get(match["task"])
        if benchmark and len(benchmark.labels) == outputs:
            labels = list(benchmark.labels)
            settings |= {"labels": labels, "pair": benchmark.pair, "task_name": match["task"]}
        return self._infer_summary(shapes) | settings


class LanguageModel(Head):
    architecture = "XLNetLMHeadModel"
    their_mark, our_mark = "lm_loss.bias", "model/lm_loss/bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        yield Link(self.our_mark, (self.their_mark,), (config.n_token,))


class Squad(Head):
    architecture = "XLNetForQuestionAnswering"
    kinds = ("squad",)
    their_mark, our_mark = "start_logits.dense.bias", "start_logits/dense/bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        width = config.d_model
        yield from dense("start_logits/dense", "start_logits.dense", width, 1)
        yield from layer_norm("end_logits/LayerNorm", "end_logits.LayerNorm", width)
        for part in ("end_logits", "answer_class"):
            yield from dense(f"{part}/dense_0", f"{part}.dense_0", 2 * width, width)
            yield from dense(f"{part}/dense_1", f"{part}.dense_1", width, 1, part == "end_logits")

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        return {key: settings[key] for key in ("start_n_top", "end_n_top") if key in settings}

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        return self.to_theirs(theirs)


class Tagger(Head):
    architecture = "XLNetForTokenClassification"
    kinds = ("tagging",)
    their_mark = "classifier.bias"

    def links(self, config: ModelConfig, settings: Settings) -> Iterator[Link]:
        ours, theirs = TaggingSettings.from_dict(settings), self._their_tags(settings)
        scope, order = f"model/{ours.head_scope}/logit", tuple(map(theirs.index, ours.tags))
        for link in dense(scope, "classifier", config.d_model, len(order)):
            yield link._replace(order=order)

    def to_theirs(self, settings: Settings) -> dict[str, Any]:
        return _label_tables(self._their_tags(settings))

    def to_ours(self, theirs: Settings, shapes: Shapes, known: Settings) -> dict[str, Any]:
        tags = _label_names(theirs, shapes[self.their_mark][0])
        labels = [tag.removeprefix("B-") for tag in tags if tag.startswith("B-")]
        ours = list(TaggingSettings(labels=tuple(labels)).tags)
        if sorted(tags) != sorted(set(ours)):
            raise XLNetError("Its tags are not O, with B- and I- for each kind of entity.")
        return {"labels": labels} | ({} if tags == ours else {_THEIR_TAGS: tags})

    def _their_tags(self, settings: Settings) -> list[str]:
        ours, theirs = TaggingSettings.from_dict(settings).tags, settings.get(_THEIR_TAGS, ())
        return list(theirs if sorted(theirs) == sorted(ours) else ours)


_HEADS = (Classifier(), MultipleChoice(), Squad(), Tagger(), LanguageModel())


def of_checkpoint(shapes: Shapes, task: StoredTask | None) -> tuple[Head, dict[str, Any]]:
    """Returns a checkpoint's head, with the settings that its variables or its task show."""
    for head in _HEADS:
        if task and task.kind in head.kinds and head.kinds != NO_TASK:
            return head, (head.infer(shapes) or {}) | dict(task.settings)
    for head in _HEADS:
        if (settings := head.infer(shapes)) is not None:
            return head, settings
    return Head(), {}


def of_tensors(shapes: Shapes, theirs: Settings) -> Head:
    """Returns the head whose tensors are there. Where two have the same, the config decides."""
    found = next((head for head in _HEADS if shapes.get(head.their_mark)), Head())
    twins = (head for head in _HEADS if head.their_mark == found.their_mark)
    return next((h for h in twins if theirs.get("architectures") == [h.architecture]), found)
