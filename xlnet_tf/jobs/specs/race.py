"""Multiple choice: RACE's folders in, and each question's logits out."""

from collections.abc import Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.reading import RaceOptions
from xlnet_tf.data import race
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.specs.spec import Answered, Settings, Split, TaskSpec, purpose


class RaceSpec(TaskSpec):
    def check_task(self) -> None:
        self.given.require("data_dir")
        options = self.given.get(RaceOptions)
        if options.middle_only and options.high_only:
            raise XLNetError("Give --middle_only or --high_only, not both.")

    def read(self, split: str, known: Settings, labelled: bool) -> Split:
        options = self.given.get(RaceOptions)
        levels = [level for level in race.LEVELS if getattr(options, f"{level}_only")]
        questions = race.read_split(self.data_dir, split, levels or race.LEVELS)
        if labelled:
            race.require_labels(questions, self.data_dir, purpose(split))
        return Split(questions)

    def result_names(self) -> Sequence[str]:
        return ["logits.json"]

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        files.write_json(paths[0], {q.id: answer["logits"] for q, answer in answered}, indent=None)
