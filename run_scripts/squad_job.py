"""What `run_squad` does, once its flags are checked and TensorFlow is loaded."""

import dataclasses
import logging
from collections.abc import Sequence

from run_scripts.fine_tuning import FineTuning
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import FineTuningOptions, ModelPaths
from xlnet_tf.config.squad import SquadOptions, SquadSettings
from xlnet_tf.data.squad import Question, read_questions, require_distinct_ids, require_labels
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.tasks.squad import SquadTask
from xlnet_tf.tasks.task import Prediction
from xlnet_tf.text.tokenizer import XLNetTokenizer

_log = logging.getLogger(__name__)


def cache_features(flags: Flags) -> None:
    """Fills the cache that training reads. As in the 2019 code, a vocabulary is all it needs."""
    paths, training = flags.get(ModelPaths), flags.get(FineTuningOptions)
    questions = _training_questions(flags.get(SquadOptions))
    if paths.init_checkpoint:
        job = FineTuning(flags)
        job.make_task(SquadTask)
        job.features(questions)
        return
    settings = flags.get(SquadSettings)
    tokenizer = XLNetTokenizer.from_file(
        paths.spiece_model_file, settings.uncased, settings.keep_accents
    )
    task = SquadTask(settings, tokenizer)
    training_rows(task, questions, training.output_dir, read=not training.overwrite_data)


class SquadJob(FineTuning):
    task: SquadTask

    def __init__(self, flags: Flags) -> None:
        super().__init__(flags)
        self.options = flags.get(SquadOptions)
        self.make_task(SquadTask)

    def run(self) -> None:
        questions = self._held_out_questions()
        if self.training.do_train:
            self.train(_training_questions(self.options), questions)
        if self.evaluation.do_eval:
            self.evaluate(questions)
        if self.prediction.do_predict:
            predictions = self.predict(questions)
            if self.options.tune_threshold:
                self._tune(questions, predictions)
            if self.replicas.is_chief:
                self._write(questions, predictions)
            if not self.evaluation.do_eval or self.options.tune_threshold:
                self._score_labelled(questions, predictions)

    def _held_out_questions(self) -> list[Question]:
        scores = self.evaluation.do_eval or self.flags.typed.get("eval_steps")
        if not (scores or self.prediction.do_predict):
            return []
        path = self.options.predict_file
        questions = read_questions(path)
        if scores or self.options.tune_threshold:
            require_labels(questions, path, "scoring")
        if self.prediction.do_predict:
            require_distinct_ids(questions, path)
        return questions

    def _tune(self, questions: Sequence[Question], predictions: Sequence[Prediction]) -> None:
        measure = self.options.target_eval_key.removeprefix("best_")
        threshold = self.task.best_threshold(measure, questions, predictions)
        self.task.settings = dataclasses.replace(self.task.settings, no_answer_threshold=threshold)
        if self.replicas.is_chief:
            checkpoint = self.checkpoint_to_predict_with()
            folder.write_tuned(checkpoint, {"no_answer_threshold": threshold})
            _log.info("Stored the no-answer threshold %.6g with %s.", threshold, checkpoint.prefix)

    def _write(self, questions: Sequence[Question], predictions: Sequence[Prediction]) -> None:
        contents: dict[str, Sequence] = {
            "answers.json": self.task.answers(predictions),
            "predictions.json": [p["candidates"][0]["text"] for p in predictions],
            "nbest_predictions.json": [p["candidates"] for p in predictions],
            "null_odds.json": [p["null_odds"] for p in predictions],
        }
        for name, values in contents.items():
            by_id = {question.id: value for question, value in zip(questions, values, strict=True)}
            files.write_json(files.join(self.predict_dir, name), by_id)
        print(f"Wrote {len(questions)} answers to {files.join(self.predict_dir, 'answers.json')}.")

    def _score_labelled(
        self, questions: Sequence[Question], predictions: Sequence[Prediction]
    ) -> None:
        labelled = [i for i, question in enumerate(questions) if question.answers is not None]
        if not labelled:
            _log.info("%s has no gold answers, so there are no scores.", self.options.predict_file)
            return
        if unlabelled := len(questions) - len(labelled):
            _log.warning("Questions not scored, as they have no gold answer: %d.", unlabelled)
        scores = self.task.score(
            [questions[i] for i in labelled], [predictions[i] for i in labelled]
        )
        step = self.checkpoint_to_predict_with().step
        self.report(scores | {GLOBAL_STEP: step}, self.evaluation.eval_split)


def _training_questions(options: SquadOptions) -> list[Question]:
    questions = read_questions(options.train_file)
    require_labels(questions, options.train_file, "training")
    return questions
