"""What a job returns."""

import dataclasses
from collections.abc import Callable
from typing import Any


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished job. Wherever a model is named, it stands for its `checkpoint`.

    >>> run.scores["eval_accuracy"], run.history[-1]["loss"]
    >>> model = run.load()
    >>> xlnet_tf.export(run, "exports/topics")

    Attributes:
        model_dir: The run's folder.
        checkpoint: The best model if one was kept, and else the last.
        scores: That model's scores on the dev set; empty if it has none.
        history: A dict for each step that this call logged or scored, with its `step`.
        prediction_files: The paths of any predictions that were written.
    """

    model_dir: str
    checkpoint: str
    scores: dict[str, float]
    history: list[dict[str, float]] = dataclasses.field(repr=False)
    prediction_files: list[str] = dataclasses.field(repr=False)
    _loader: Callable[..., Any] = dataclasses.field(repr=False)

    def load(self, **options: Any) -> Any:
        """Returns `xlnet_tf.load` of the `checkpoint`; after pretraining, an `XLNetGenerator`."""
        return self._loader(self.checkpoint, **options)

    def __fspath__(self) -> str:
        return self.checkpoint
