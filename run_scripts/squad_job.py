"""What `run_squad` does, once its flags are checked and TensorFlow is loaded."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

from run_scripts.fine_tuning import FineTuning
from run_scripts.task_data import squad_split
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.cli import outputs
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.jobs import FineTuningOptions, ModelPaths
from xlnet_tf.config.squad import SquadOptions, SquadSettings
from xlnet_tf.data.squad import Question
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.tasks.squad import SquadTask
from xlnet_tf.tasks.task import Prediction
from xlnet_tf.text.tokenizer import XLNetTokenizer

_log = logging.getLogger(__name__)

_FILES = ("answers.json", "predictions.json", "nbest_predictions.json", "null_odds.json")


def cache_features(flags: Flags) -> None:
    """Fills the cache that training reads. As in the 2019 code, a vocabulary is all it needs."""
    paths, training = flags.get(ModelPaths), flags.get(FineTuningOptions)
    questions = squad_split(flags, "train", {}, True).examples
    if paths.init_checkpoint:
        job = FineTuning(flags, SquadTask)
        job.make_task()
        job.features(questions, job.task)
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
        super().__init__(flags, SquadTask)
        self.options = flags.get(SquadOptions)
        self._paths = [self.prediction_path(name) for name in _FILES]
        if self.options.tune_threshold and not self.trains:
            outputs.check_folder(self.checkpoint_to_predict_with().folder)

    def write(self, questions: Sequence[Question], predictions: Sequence[Prediction]) -> None:
        """Writes the answers under a threshold that it may first tune, and scores them."""
        if self.options.tune_threshold:
            self._tune(questions, predictions)
        contents: tuple[Sequence[Any], ...] = (
            self.task.answers(predictions),
            [prediction["candidates"][0]["text"] for prediction in predictions],
            [prediction["candidates"] for prediction in predictions],
            [prediction["null_odds"] for prediction in predictions],
        )
        for path, values in zip(self._paths, contents, strict=True):
            files.write_json(path, {q.id: v for q, v in zip(questions, values, strict=True)})
        print(f"Wrote {len(questions)} answers to {self._paths[0]}.")
        if not self.evaluation.do_eval or self.options.tune_threshold:
            self._score_labelled(questions, predictions)

    def _tune(self, questions: Sequence[Question], predictions: Sequence[Prediction]) -> None:
        measure = self.options.target_eval_key.removeprefix("best_")
        threshold = self.task.best_threshold(measure, questions, predictions)
        self.task.settings = dataclasses.replace(self.task.settings, no_answer_threshold=threshold)
        checkpoint = self.checkpoint_to_predict_with()
        folder.write_tuned(checkpoint, {"no_answer_threshold": threshold})
        _log.info("Stored the no-answer threshold %.6g with %s.", threshold, checkpoint.prefix)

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
