"""The options of classes and regression, on a user's own data or on a benchmark."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from xlnet_tf.data.options import LabelledTableOptions, PredictionColumns, TextColumns
from xlnet_tf.data.sources import Source
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.model.options import SummaryOptions
from xlnet_tf.options import NOTHING, InMemory, Values, option, run_option, setting
from xlnet_tf.task_options import SPLITS, ConfidenceOptions, TaskOptions
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, Benchmark, head_scope
from xlnet_tf.text.options import MemoryOptions
from xlnet_tf.training.options import LossOptions, TeacherOptions

_HEAD_NAME = re.compile(r"[\w-]*", re.ASCII)


@dataclass(frozen=True)
class ClassificationOptions(
    ConfidenceOptions,
    TeacherOptions,
    LossOptions,
    PredictionColumns,
    MemoryOptions,
    SummaryOptions,
    TextColumns,
    LabelledTableOptions,
    TaskOptions,
):
    section = "The task"

    task_name: str | None = setting(
        None,
        "A name for the task; with --data_dir, a benchmark such as sst-2, mnli_matched or imdb.",
        decides_weights=False,
    )
    data_dir: str | InMemory = option(
        "", "The folder of the benchmark; for GLUE, also Hugging Face's copy.", section="The data"
    )
    pair: bool | None = setting(None, fixed=True)
    """Whether an example has two texts; None for a model from elsewhere that does not say."""
    head_scope: str = setting("classification")
    """In a checkpoint, the last layer is `model/<head_scope>/logit`."""
    cls_scope: str | None = option(None, "The head's name in checkpoints, if not the task's.")
    is_regression: bool = setting(
        False, "Predict a number. A benchmark needs no such flag.", fixed=True
    )
    standardize_targets: bool = run_option(
        False,
        "Train a regression on targets of mean 0 and variance 1. It still predicts in their units.",
        fixed=True,
        follows_data=True,
    )
    num_outputs: int = setting(1, minimum=1)
    """How many numbers a regression predicts."""
    target_mean: tuple[float, ...] = setting((), decides_weights=False)
    target_std: tuple[float, ...] = setting((), decides_weights=False)
    """The model multiplies each output by this, and adds the mean. Both are empty if unscaled."""
    label_type: str = setting("str", choices=("str", "int", "bool"), decides_weights=False)
    """What the classes were in the training data. `labels` holds them as strings."""
    multi_label: bool = setting(False, "Any number of classes may apply to a text.", fixed=True)
    predict_threshold: float = setting(
        0.0,
        "With two classes, by how much the second's logit must lead for it to be predicted. "
        "With --multi_label, the logit above which a class applies.",
        inherited="with its labels",
        decides_weights=False,
    )
    max_segments: int = setting(
        8,
        "With --mem_len, the most segments of a text that training reads, and a SavedModel takes.",
        section=MemoryOptions.section,
        minimum=1,
        maximum=4096,
        inherited="with its task",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("cls_scope", "task_name"):
            if not _HEAD_NAME.fullmatch(value := getattr(self, name) or ""):
                raise XLNetError(
                    f"{flag(name)} may hold only letters, digits, _ and -, not {value!r}."
                )
        if self.is_regression and self.multi_label:
            raise XLNetError(f"Give {flag('is_regression')} or {flag('multi_label')}, not both.")
        if self.is_regression and self.label_smoothing:
            raise XLNetError(f"{flag('label_smoothing')} does not apply to regression.")
        if self.data_dir:
            self._check_benchmark()

    @classmethod
    def completed(cls, stored: Values) -> Values:
        """A head without labels predicts a number. One that does not say may read pairs or not."""
        completed = dict(stored)
        if "labels" in stored:
            completed.setdefault("is_regression", not stored["labels"])
            completed = {"label_type": "str", "num_outputs": 1} | completed
        if stored.get("pair") is None:
            completed.pop("pair", None)
            completed.pop("text_pair_column", None)
        return completed

    @property
    def benchmark(self) -> Benchmark | None:
        """A name means a benchmark only with `data_dir`."""
        return BENCHMARKS[str(self.task_name)] if self.data_dir else None

    @property
    def outputs(self) -> Values:
        names = ("labels", "label_type", "multi_label", "is_regression", "pair", "num_outputs")
        return {name: getattr(self, name) for name in (*names, "target_mean", "target_std")}

    @property
    def script_of_2019(self) -> str:
        return "run_classifier" if self.benchmark else ""

    def source(self, split: str) -> str | InMemory:
        return self.data_dir if self.data_dir and split in SPLITS else super().source(split)

    def split_in(self, source: Source, split: str) -> Source:
        return source if self.benchmark and split in SPLITS else super().split_in(source, split)

    @property
    def splits(self) -> list[str]:
        if not self.benchmark:
            return super().splits
        parts = self.benchmark.splits
        return [split for split in parts if split != "test" or parts[split] != parts.get("dev")]

    def source_option(self, split: str) -> str:
        has_files = self.train_file or self.dev_file or self.test_file
        is_benchmark = self.task_name in BENCHMARKS and not has_files
        return "data_dir" if is_benchmark else super().source_option(split)

    def answers_to(self, name: str) -> bool:
        """MNLI's tasks share a head."""
        scope = name in BENCHMARKS and head_scope(name, None, self.to_dict(), lambda _: False)
        return scope == self.head_scope or super().answers_to(name)

    def job_defaults(self, given: Values) -> Values:
        lacks_dev = self.benchmark and "dev" not in self.benchmark.splits and not self.holds_out
        return {"eval_split": "test"} if lacks_dev else NOTHING

    def implied(self, stored: Values, has_weight: Callable[[str], bool]) -> Values:
        if benchmark := self.benchmark:
            scope = head_scope(str(self.task_name), self.cls_scope, stored, has_weight)
            head = {"labels": benchmark.labels, "pair": benchmark.pair, "head_scope": scope}
            return head | {"is_regression": not benchmark.labels}
        if self.text_pair_column and stored.get("pair") is False:
            raise XLNetError(f"This model reads no pairs. Drop {flag('text_pair_column')}.")
        implied = {}
        if self.cls_scope or "head_scope" not in stored:
            problem = "regression" if self.is_regression else "classification"
            implied["head_scope"] = f"{problem}_{self.cls_scope or self.task_name or 'custom'}"
        return implied

    def _check_benchmark(self) -> None:
        if self.train_file or self.dev_file or self.test_file:
            raise XLNetError(
                f"Give either a benchmark's {flag('task_name')} and {flag('data_dir')}, or your "
                f"own {flag('train_file')}, {flag('dev_file')} and {flag('test_file')}."
            )
        self.require("task_name", reason=f"for {flag('data_dir')}")
        if (name := str(self.task_name)) not in BENCHMARKS:
            raise unknown("task", name, BENCHMARKS)
        if "is_regression" in self.given and self.is_regression == bool(BENCHMARKS[name].labels):
            raise XLNetError(
                f"{flag('is_regression', self.is_regression)} contradicts the task {name}."
            )
        groups = (TextColumns, LabelledTableOptions, PredictionColumns)
        layout = {"multi_label", *(name for group in groups for name in group.rules())}
        in_use = (name for name in layout - {"encoding", "header"} if getattr(self, name))
        self.refuse(in_use, f"is for your own files, and {name} has a fixed layout")
