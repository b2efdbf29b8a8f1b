"""What a SQuAD job adds to fine-tuning: a tuned threshold, and features made ahead of time."""

import dataclasses
import logging
from collections.abc import Sequence

from xlnet_tf.config.reading import SquadSettings
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.fine_tuning import FineTuning
from xlnet_tf.jobs.result_files import ResultFiles
from xlnet_tf.jobs.specs.squad import SquadSpec
from xlnet_tf.jobs.task_job import Examples
from xlnet_tf.task import Prediction
from xlnet_tf.tasks.squad.task import SquadTask
from xlnet_tf.text.tokenizer import XLNetTokenizer

_log = logging.getLogger(__name__)


class SquadJob(FineTuning):
    spec: SquadSpec
    task: SquadTask

    def run(self) -> None:
        if self.spec.options.do_prepro:
            known = self.spec.learning({}, True, self.weight_options.seed)
            questions = list(self.spec.read("train", known, True).examples)
            self._features(self._task_to_encode_with(), questions)
            return
        if self.spec.options.tune_threshold and not self.spec.trains:
            outputs.check_folder(self.trained().folder)
        super().run()

    def _task_to_encode_with(self) -> SquadTask:
        """As in the 2019 code, a vocabulary is all that it needs."""
        settings = self.start.merged(self.spec, SquadSettings, self.start.settings)
        if self.start.source:
            return SquadTask(settings, self.start.open_tokenizer(settings))
        path = self.spec.paths.spiece_model_file
        return SquadTask(
            settings, XLNetTokenizer.from_file(path, settings.uncased, settings.keep_accents)
        )

    def _write(
        self, results: ResultFiles, examples: Examples, predictions: Sequence[Prediction]
    ) -> None:
        """Writes the answers under a threshold that it may first tune, and scores them."""
        tunes = self.spec.options.tune_threshold
        if tunes:
            self._tune(examples, predictions)
        super()._write(results, examples, predictions)
        if tunes or not self.spec.scores:
            self._score_labelled(examples, predictions)

    def _tune(self, questions: Examples, predictions: Sequence[Prediction]) -> None:
        measure = self.spec.options.target_eval_key.removeprefix("best_")
        threshold = self.task.best_threshold(measure, questions, predictions)
        self.task.settings = dataclasses.replace(self.task.settings, no_answer_threshold=threshold)
        self._store_tuned({"no_answer_threshold": threshold})
        _log.info("Stored the no-answer threshold %.6g with %s.", threshold, self._in_use.prefix)

    def _score_labelled(self, questions: Examples, predictions: Sequence[Prediction]) -> None:
        labelled = [i for i, question in enumerate(questions) if question.answers is not None]
        split = self.spec.split_to_predict
        if not labelled:
            _log.info("%s has no gold answers, so there are no scores.", self.spec.source(split))
            return
        if unlabelled := len(questions) - len(labelled):
            _log.warning("Questions not scored, as they have no gold answer: %d.", unlabelled)
        scores = self.task.score(
            [questions[i] for i in labelled], [predictions[i] for i in labelled]
        )
        self.report(self._in_use, scores, split)
