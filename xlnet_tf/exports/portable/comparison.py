"""An export beside its float model: their outputs on the same rows, and their scores."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xlnet_tf.data.rows import Row
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.inference.batching import Outputs, Runner
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.task import Prediction

_TOLERANCE = 1e-3
"""Well above the rounding of a deep model in float32."""
_IMPOSSIBLE = 1e20
"""A mask gives outputs beyond this."""


def check_float_outputs(
    rows: Sequence[Row], reference: Runner, export: Runner, unit: float
) -> None:
    """Gives Keras and a float export the same padded batches: each row, and as many as fit."""
    for some in (*([row] for row in rows), rows[: export.rows_a_batch(rows[0])]):
        batch = export.padding(some).collate(some)
        check_close(export.run_batch(batch), reference.run_batch(batch), unit)


def check_close(outputs: Outputs, of_model: Outputs, unit: float) -> None:
    for name, expected in of_model.items():
        if expected.dtype.kind != "f":  # Positions, which change places if their scores tie.
            continue
        found, same_shape = outputs[name], outputs[name].shape == expected.shape
        if not (same_shape and np.allclose(found, expected, _TOLERANCE, _TOLERANCE * unit)):
            raise XLNetError(
                f"The export failed its check, and was not published: its {name} are "
                f"{found.tolist()!r:.80}, and the model's {expected.tolist()!r:.80}."
            )


def output_error(found: Sequence[Outputs], expected: Sequence[Outputs], unit: float) -> float:
    """Returns the worst output's mean error, as a share of its spread or of `unit` if that is more.

    Unlike a count of equal answers, this does not depend on how many texts are near a tie.
    """
    errors = [0.0]
    for name in (name for name, values in expected[0].items() if values.dtype.kind == "f"):
        pairs = [_overlap(a[name], b[name]) for a, b in zip(found, expected, strict=True)]
        rounded, exact = np.concatenate(pairs, 1)
        counts = np.abs(exact) < _IMPOSSIBLE
        rounded, exact = rounded[counts], exact[counts]
        errors.append(
            np.abs(rounded - exact).mean() / max(np.abs(exact - exact.mean()).mean(), unit)
        )
    return float(max(errors))


def _overlap(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Returns [2, n]: a row's output in two runtimes, which may have padded it differently."""
    shared = tuple(slice(min(sizes)) for sizes in zip(one.shape, other.shape, strict=True))
    return np.stack([one[shared].ravel(), other[shared].ravel()])


@dataclasses.dataclass(frozen=True)
class Comparison:
    examples: int
    metric: str
    float_score: float
    export_score: float
    drop: float
    """How much worse the export scores, out of 1."""
    agreement: float
    """The share of the examples with the same answer; for numbers, their correlation."""

    def __str__(self) -> str:
        return (
            f"{self.metric} is {self.float_score:.4f} for the float model and "
            f"{self.export_score:.4f} for the export. Their agreement on {self.examples:,} "
            f"examples is {self.agreement:.4f}."
        )


class Scorer:
    """Runs the float model on `examples` once, and compares any number of exports with it."""

    def __init__(self, endpoint: Endpoint, examples: Sequence, reference: Runner) -> None:
        self._endpoint, self._examples = endpoint, examples
        self._expected = self._answers(reference)

    def compare(self, export: Runner) -> Comparison:
        task, examples = self._endpoint.task, self._examples
        both = self._expected, self._answers(export)
        if not task:
            ours, theirs = (np.array([answer["pooled"] for answer in answers]) for answers in both)
            norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
            mean = float(np.mean((ours * theirs).sum(1) / norms))
            return Comparison(len(examples), "cosine", 1.0, mean, 1 - mean, mean)
        metric = task.main_metric
        before, after = (task.score(examples, answers)[metric] for answers in both)
        drop = (
            after - before if task.lower_is_better(metric) else before - after
        ) / task.best_score
        agreement = _agreement(*([task.decision(answer) for answer in answers] for answers in both))
        return Comparison(len(examples), metric, before, after, drop, agreement)

    def _answers(self, runner: Runner) -> Sequence[Prediction]:
        if task := self._endpoint.task:
            return Predictor(task, runner).all_answers(self._examples)
        rows = [self._endpoint.encode({"text": text}).rows[0] for text in self._examples]
        return [{"pooled": outputs["pooled"]} for _, outputs in sorted(runner.as_completed(rows))]


def _agreement(ours: Sequence, theirs: Sequence) -> float:
    first = ours[0][0] if isinstance(ours[0], list) and ours[0] else ours[0]
    if isinstance(first, float):  # One number an example, or several.
        columns = [np.reshape(numbers, (len(numbers), -1)).T for numbers in (ours, theirs)]
        if np.ptp(columns, 2).all():
            return float(np.mean([np.corrcoef(a, b)[0, 1] for a, b in zip(*columns, strict=True)]))
    return float(np.mean([one == other for one, other in zip(ours, theirs, strict=True)]))
