"""What a task's answers on labelled data show of how far they can be trusted."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from xlnet_tf.metrics.confidence import CALIBRATION_ERROR, confidence_scores, fit_temperature
from xlnet_tf.task import Prediction, Task

_log = logging.getLogger(__name__)


def fitted_temperature(
    name: str, task: Task, examples: Sequence[Any], answers: Sequence[Prediction]
) -> float:
    """Returns the temperature that calibrates a task. It has a `name` if it is one of several."""
    choices = list(map(task.choices, examples, answers))
    of_task = name and f" of {name}"
    if all(choice.right.all() for choice in choices):
        _log.warning(
            "The dev set%s has no mistake to calibrate on, so the temperature stays 1.", of_task
        )
        return 1.0
    temperature = fit_temperature(choices)
    _log.info(
        "The temperature%s is %.3g. The calibration error on dev goes from %.4f to %.4f.",
        of_task,
        temperature,
        *(confidence_scores(choices, t, None)[CALIBRATION_ERROR] for t in (1, temperature)),
    )
    return temperature


def trust_scores(
    task: Task, examples: Sequence[Any], answers: Sequence[Prediction]
) -> dict[str, float]:
    """Returns the scores of confidence, if the model is calibrated or has a `min_confidence`."""
    if not (task.has_probabilities and task.settings.minds_confidence):
        return {}
    choices = map(task.choices, examples, answers)
    return confidence_scores(choices, task.settings.temperature, task.settings.min_confidence)


def never_predicted(
    task: Task, scores: Mapping[str, float], answers: Sequence[Prediction]
) -> list[str]:
    """Returns the labels that the scored examples have, and that no answer names."""
    missed = [
        label
        for label in task.classes
        if scores.get(f"eval_support/{label}") and not scores[f"eval_recall/{label}"]
    ]
    named = {label for answer in answers for label in task.labels_in(answer)} if missed else ()
    return [label for label in missed if label not in named]
