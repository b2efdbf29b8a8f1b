"""Multiple choice: RACE's folders or a table in, and each question's logits out."""

from collections.abc import Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.reading import ChoiceColumns, RaceOptions
from xlnet_tf.data.options import DataFiles, TableOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.specs.spec import Answered, Settings, Split, TaskSpec, purpose
from xlnet_tf.tasks.race import reading as race


class RaceSpec(TaskSpec):
    splits_share_files = True

    def check_task(self) -> None:
        if self.files == DataFiles():
            self.given.require("data_dir", reason="without --train_file, --dev_file or --test_file")
        options = self.given.get(RaceOptions)
        if options.middle_only and options.high_only:
            raise XLNetError("Give --middle_only or --high_only, not both.")
        if (options.middle_only or options.high_only) and not self.data_dir:
            raise XLNetError(
                "--middle_only and --high_only choose among the folders of --data_dir."
            )

    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        if source := self.source(split):
            columns, table = self.given.get(ChoiceColumns), self.given.get(TableOptions)
            return Split(race.read_records(source, columns, table, labelled))
        options = self.given.get(RaceOptions)
        levels = [level for level in race.LEVELS if getattr(options, f"{level}_only")]
        questions = race.read_split(self.data_dir, split, levels or race.LEVELS)
        if labelled:
            race.require_labels(questions, self.data_dir, purpose(split))
        return Split(questions)

    def records(self, examples: Sequence[Any]) -> list[dict[str, Any]]:
        return [
            {
                "context": q.context,
                "question": q.question,
                "options": [*q.options],
                "label": q.answer,
            }
            for q in examples
        ]

    def result_names(self) -> Sequence[str]:
        return ["logits.json"]

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        files.write_json(paths[0], {q.id: answer["logits"] for q, answer in answered}, indent=None)
