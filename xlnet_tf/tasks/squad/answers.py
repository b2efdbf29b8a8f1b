"""From the span head's outputs on each window to ranked slices of the raw passage."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from xlnet_tf.metrics.confidence import softmax
from xlnet_tf.tasks.squad.options import SquadOptions
from xlnet_tf.text.offsets import Pieces
from xlnet_tf.text.windows import Window, best_windows

NO_CANDIDATE_LOG_PROB = -1e6

WindowOutputs = Mapping[str, np.ndarray]


class Candidate(NamedTuple):
    """A possible answer, `passage[start:end]`."""

    text: str
    start: int
    end: int
    start_log_prob: float
    end_log_prob: float

    @property
    def score(self) -> float:
        return self.start_log_prob + self.end_log_prob


class _Span(NamedTuple):
    first: int
    last: int
    start_log_prob: float
    end_log_prob: float


def is_valid_span(first: Any, last: Any, window_length: Any, max_answer_length: int) -> Any:
    """Whether tokens `first` to `last` of a row are in its passage, in order, and few enough.

    Works on numbers, arrays and tensors.
    """
    return (first <= last) & (last < window_length) & (last - first < max_answer_length)


def null_odds(outputs: Sequence[WindowOutputs]) -> float:
    """A question has an answer if any window has one, so its odds are its windows' lowest."""
    return min(float(window["no_answer_logit"]) for window in outputs)


def best_candidates(
    passage: str,
    pieces: Pieces,
    windows: list[Window],
    outputs: Sequence[WindowOutputs],
    options: SquadOptions,
) -> list[Candidate]:
    """Returns up to `n_best_size` distinct answers, best first; an empty one if there is none.

    A tie goes to the earlier window, and then to the higher rank of start and of end.
    """
    spans = _valid_spans(windows, outputs, options.max_answer_length)
    by_text: dict[str, Candidate] = {}
    for span in sorted(spans, key=lambda span: -(span.start_log_prob + span.end_log_prob)):
        start, end = _stripped(passage, int(pieces.starts[span.first]), int(pieces.ends[span.last]))
        text = passage[start:end]
        by_text.setdefault(
            text, Candidate(text, start, end, span.start_log_prob, span.end_log_prob)
        )
        if len(by_text) == options.n_best_size:
            break
    nothing = Candidate("", 0, 0, NO_CANDIDATE_LOG_PROB, NO_CANDIDATE_LOG_PROB)
    return list(by_text.values()) or [nothing]


def describe(candidates: Sequence[Candidate]) -> list[dict[str, Any]]:
    """Returns a question's entry of `nbest_predictions.json`."""
    probabilities = softmax([candidate.score for candidate in candidates])
    return [
        {
            "text": candidate.text,
            "probability": float(probability),
            "start_log_prob": candidate.start_log_prob,
            "end_log_prob": candidate.end_log_prob,
        }
        for candidate, probability in zip(candidates, probabilities, strict=True)
    ]


def _valid_spans(
    windows: list[Window], outputs: Sequence[WindowOutputs], max_answer_length: int
) -> Iterator[_Span]:
    """Yields the spans, counted in the passage's tokens, that start in their best window."""
    best_window = best_windows(windows)
    for index, (window, output) in enumerate(zip(windows, outputs, strict=True)):
        firsts, lasts = output["start_positions"], output["end_positions"]  # [A], [A, E]
        valid = is_valid_span(firsts[:, None], lasts, window.length, max_answer_length)
        for s, e in np.argwhere(valid).tolist():
            first, last = window.start + firsts[s], window.start + lasts[s, e]
            if best_window[first] == index:
                log_probs = output["start_log_probs"][s], output["end_log_probs"][s, e]
                yield _Span(first, last, *map(float, log_probs))


def _stripped(passage: str, start: int, end: int) -> tuple[int, int]:
    text = passage[start:end]
    start += len(text) - len(text.lstrip())
    return start, start + len(text.strip())
