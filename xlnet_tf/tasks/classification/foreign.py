"""A classifier's head as transformers, Keras's files and the 2019 code store it."""

import re
from collections.abc import Iterator

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.heads import (
    Link,
    Shapes,
    SummaryHead,
    inexpressible,
    label_names,
    label_tables,
)
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, head_scope
from xlnet_tf.tasks.classification.options import ClassificationOptions

_LAST_LAYER = re.compile(
    r"model/(?P<scope>(?P<problem>classification|regression)_?(?P<task>.*))/logit/bias"
)
_MULTI_LABEL = "multi_label_classification"


class ClassificationHead(SummaryHead):
    architecture = "XLNetForSequenceClassification"

    def last_layer(self, settings: Values) -> tuple[str, int]:
        options = ClassificationOptions.from_dict(settings)
        return f"model/{options.head_scope}/logit", len(options.labels) or options.num_outputs

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        """transformers cannot undo a standardisation, so there it is part of the last layer."""
        *summary, kernel, bias = super().links(config, settings)
        options = ClassificationOptions.from_dict(settings)
        if options.target_std:
            mean, std = np.array([options.target_mean, options.target_std], np.float32)
            kernel = kernel._replace(as_ours=lambda w: w / std, as_theirs=lambda w: w * std)
            bias = bias._replace(
                as_ours=lambda b: (b - mean) / std, as_theirs=lambda b: b * std + mean
            )
        yield from (*summary, kernel, bias)

    def to_theirs(self, settings: Values) -> dict[str, object]:
        options = ClassificationOptions.from_dict(settings)
        problem = _MULTI_LABEL if options.multi_label else "single_label_classification"
        count = options.num_outputs
        scores = [f"score_{number}" for number in range(count)] if count > 1 else ["score"]
        return {
            **super().to_theirs(settings),
            **label_tables(options.labels or scores),
            "problem_type": problem if options.labels else "regression",
        }

    def to_ours(self, theirs: Values, shapes: Shapes, known: Values) -> dict[str, object]:
        outputs, problem = shapes[self.their_mark][0], theirs.get("problem_type")
        # simpletransformers, and others before there was a problem_type, say it by their class.
        multi_label = problem == _MULTI_LABEL or "MultiLabel" in str(theirs.get("architectures"))
        is_regression = not multi_label and (outputs == 1 or problem == "regression")
        ours = {
            "labels": [] if is_regression else label_names(theirs, outputs),
            "is_regression": is_regression,
            "multi_label": multi_label,
            "head_scope": known.get("head_scope", _usual_scope(is_regression)),
        }
        before, count = ClassificationOptions.from_dict(known), outputs if is_regression else 1
        if (list(before.labels), before.num_outputs) != (ours["labels"], count):  # Another head.
            ours |= {"num_outputs": count, "label_type": "str", "target_mean": [], "target_std": []}
        return super().to_ours(theirs, shapes, known) | ours

    def infer(self, shapes: Shapes) -> dict[str, object] | None:
        found = list(filter(None, map(_LAST_LAYER.fullmatch, shapes)))
        if len(found) != 1:
            return None
        [match] = found
        outputs = 0 if match["problem"] == "regression" else shapes[match.string][0]
        settings: dict[str, object] = {
            "labels": label_names({}, outputs),
            "head_scope": match["scope"],
        }
        benchmark = BENCHMARKS.get(match["task"])
        if benchmark and len(benchmark.labels) == outputs:
            labels = list(benchmark.labels)
            settings |= {"labels": labels, "pair": benchmark.pair, "task_name": match["task"]}
        return self.summary_in(shapes) | settings

    def of_2019_run(self, shapes: Shapes, given: Values) -> dict[str, object] | None:
        """A head's name may be any `cls_scope`, so only a given benchmark says what it means."""
        options = ClassificationOptions.from_dict(given)
        if not (benchmark := BENCHMARKS.get(name := options.task_name or "")):
            return None
        scope = head_scope(name, options.cls_scope, {}, shapes.__contains__)
        return {"labels": benchmark.labels, "pair": benchmark.pair, "head_scope": scope}

    def of_keras(self, config: Values) -> dict[str, object] | None:
        if not isinstance(outputs := config.get("num_classes"), int):
            return None
        activation = config.get("activation", "linear")
        multi_label = bool(config.get("multi_label")) or activation == "sigmoid"
        is_scaled = bool(config.get("target_std"))
        is_regression = is_scaled or (
            not multi_label and (outputs == 1 or bool(config.get("is_regression")))
        )
        of_one_class = () if is_regression or multi_label else ("softmax", "log_softmax")
        if activation not in ("linear", "sigmoid", *of_one_class):
            raise inexpressible(f"this head's activation, {activation!r:.60}")
        if is_regression and config.get("labels"):
            raise XLNetError(
                "is_regression=True contradicts this head's labels."
                if outputs > 1
                else "One output is a number and has no label, unless multi_label=True."
            )
        numbers = [] if is_regression else [str(number) for number in range(outputs)]
        settings = {name: config[name] for name in ClassificationOptions.rules() if name in config}
        settings |= {"labels": config.get("labels") or numbers, "multi_label": multi_label}
        settings |= {"num_outputs": outputs} if is_regression else {}
        if settings["head_scope"] == ClassificationOptions.head_scope:
            settings["head_scope"] = _usual_scope(is_regression)
        ClassificationOptions.from_dict(settings)  # Refuses values that are out of range.
        return settings


def _usual_scope(is_regression: bool) -> str:
    """As fine-tuning names a head for a user's own data, so that it goes on with this one."""
    return "regression_custom" if is_regression else "classification_custom"
