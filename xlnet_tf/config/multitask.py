"""The settings of a model with several tasks, and the choice of one of them."""

from dataclasses import dataclass

from xlnet_tf.config.options import InMemory, Options, option
from xlnet_tf.config.task import SummarySettings
from xlnet_tf.errors import unknown
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS


@dataclass(frozen=True)
class MultiTaskSettings(SummarySettings):
    """What the tasks have in common. Each may have a `max_seq_length` of its own."""

    mixing_temperature: float = option(
        1.0,
        "A task's share of the steps goes with its size to the power of 1 / this. "
        "1 is in proportion to size, and more evens the shares out.",
        minimum=0.01,
    )


@dataclass(frozen=True)
class TaskListOptions(Options):
    tasks: tuple[str, ...] = option((), "Benchmarks, such as mnli_matched,sst-2,qnli,qqp.")
    data_dir: str = option("", "The folder that has a folder for each of --tasks, such as SST-2.")
    tasks_file: str | InMemory = option(
        "", "A JSON list of tasks of any kind, each with its own flags."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "tasks", tuple(name.strip().lower() for name in self.tasks))
        for name in self.tasks:
            if name not in BENCHMARKS:
                raise unknown("task", name, BENCHMARKS)


@dataclass(frozen=True)
class MemberChoice(Options):
    task_name: str | None = option(None, "Which task to use, of a model that has several.")
