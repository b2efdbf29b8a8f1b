"""Spans: SQuAD's JSON in, and the answer files of the 2019 code out."""

from collections.abc import Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.catalog import Kind
from xlnet_tf.config.given import Given
from xlnet_tf.config.options import InMemory
from xlnet_tf.config.reading import SquadOptions
from xlnet_tf.data.options import TableOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.specs.spec import Answered, Settings, Split, TaskSpec, purpose
from xlnet_tf.tasks.squad import reading as squad


class SquadSpec(TaskSpec):
    """Tuning implies predicting. Training is the default only if there is a file for it."""

    splits_share_files = True

    def __init__(self, kind: Kind, given: Given) -> None:
        self.options = given.get(SquadOptions)
        if self.options.tune_threshold:
            given = given.updated(do_predict=True)
        values = given.values
        if not values.get("train_file") and (values.get("do_predict") or values.get("do_eval")):
            given = given.updated(do_train=values.get("do_train", False))
        super().__init__(kind, given)

    def check(self) -> None:
        given = self.given
        if self.options.do_prepro:
            given.require("train_file", reason="for --do_prepro")
            if not self.paths.init_checkpoint:
                given.require("spiece_model_file", "output_dir", reason="for --do_prepro")
            elif not self.paths.model_dir:
                given.require("output_dir", reason="for --do_prepro")
            self.check_cache()
            return
        if self.options.tune_threshold and "no_answer_threshold" in given:
            raise XLNetError("Give --tune_threshold or --no_answer_threshold, not both.")
        super().check()

    def given_source(self, split: str) -> str | InMemory:
        return super().given_source(split) or (
            self.options.predict_file if split in ("dev", "test") else ""
        )

    def file_option(self, split: str) -> str:
        return "train_file" if split == "train" else "predict_file"

    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        questions = squad.read_questions(source := self.source(split), self.given.get(TableOptions))
        if labelled or self.options.tune_threshold:
            squad.require_labels(questions, source, purpose(split))
        if not labelled:
            squad.require_distinct_ids(questions, source)
        return Split(questions)

    def records(self, examples: Sequence[Any]) -> list[dict[str, Any]]:
        return [
            {"id": q.id, "context": q.context, "question": q.question, "answers": _answers(q)}
            for q in examples
        ]

    def result_names(self) -> Sequence[str]:
        return ["answers.json", "predictions.json", "nbest_predictions.json", "null_odds.json"]

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        ids, answers = [question.id for question, _ in answered], [a for _, a in answered]
        contents: tuple[Sequence[Any], ...] = (
            task.answers(answers),
            [answer["candidates"][0]["text"] for answer in answers],
            [answer["candidates"] for answer in answers],
            [answer["null_odds"] for answer in answers],
        )
        for path, values in zip(paths, contents, strict=True):
            files.write_json(path, dict(zip(ids, values, strict=True)))


def _answers(question: squad.Question) -> list[dict[str, Any]] | None:
    if question.answers is None:
        return None
    return [{"text": text, "answer_start": start} for text, start in question.answers]
