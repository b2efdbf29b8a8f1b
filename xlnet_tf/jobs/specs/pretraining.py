"""Pretraining: which records, and whether to train on them or only to score."""

from xlnet_tf.config.catalog import Kind
from xlnet_tf.config.given import Given
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.specs.spec import JobSpec
from xlnet_tf.pretraining.options import PretrainingJobOptions


class PretrainingSpec(JobSpec):
    def __init__(self, kind: Kind, given: Given) -> None:
        super().__init__(kind, given)
        self.options = options = given.get(PretrainingJobOptions)
        by_default = not options.do_eval or "train_steps" in given
        self.trains = by_default if options.do_train is None else options.do_train
        self.scores = options.do_eval

    def check(self) -> None:
        options = self.options
        if not (self.trains or self.scores):
            raise XLNetError("There is nothing to do. Give --do_train or --do_eval.")
        if not options.record_info_dir and (self.trains or not options.eval_record_info_dir):
            raise XLNetError("Missing --record_info_dir.")
        if self.trains or not self.paths.init_checkpoint:
            self.given.require("model_dir")
        if self.trains:
            outputs.check_model_folder(self.paths.model_dir)
