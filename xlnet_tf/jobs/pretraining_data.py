"""What pretraining learns from: records that were written before, or texts that it writes."""

import contextlib
import functools
import logging
import math
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass

from xlnet_tf import files
from xlnet_tf.checkpoints.about import Fingerprint, last_name, read_about
from xlnet_tf.checkpoints.vocabulary import casing_of
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.jobs.options import TrainingOptions
from xlnet_tf.jobs.preparing import fingerprint
from xlnet_tf.jobs.start import Start
from xlnet_tf.options import InMemory, Options, Values, option, resolve
from xlnet_tf.pretraining.options import SPLITS, PretrainingOptions, RecordSettings
from xlnet_tf.pretraining.records.record_set import RecordSet, find_records, list_shards
from xlnet_tf.pretraining.writing.texts import Texts
from xlnet_tf.text.options import TextSettings
from xlnet_tf.text.tokenizer import XLNetTokenizer

_log = logging.getLogger(__name__)

_MOST_FILES_OPENED = 64
_MOST_PASSES = 20
_SHARED_WITH_HELD_OUT = ("seq_len", "reuse_len", *TextSettings.rules())


@dataclass(frozen=True)
class _Sources(Options):
    section = "The data"

    train_file: str | InMemory = option(
        "", "Texts to learn from, in place of records: a file, a table, a folder or a pattern."
    )
    dev_file: str | InMemory = option("", "Held-out texts, scored before and after training.")
    record_info_dir: tuple[str, ...] = option((), "Folders of records, with commas between them.")
    eval_record_info_dir: tuple[str, ...] = option(
        (), "Folders of the held-out records, if not --record_info_dir."
    )


@dataclass(frozen=True)
class PretrainingJobOptions(_Sources, TrainingOptions):
    section = "Scoring and predicting"

    eval_split: str = option("dev", "The split of the held-out records.", choices=SPLITS)
    eval_batch_size: int | None = option(
        None, "Rows in a step of evaluation; by default, no more than in training.", minimum=1
    )
    min_lr_ratio: float = 0.001
    dropout: float = 0.0
    dropatt: float = 0.0

    @property
    def has_texts(self) -> bool:
        return bool(self.train_file or self.dev_file)

    def check_data(self) -> None:
        """Refuses a job that lacks its data, or that has both texts and records."""
        if self.has_texts:
            reason = "is for records, and this job has texts. Give one kind of data"
            self.refuse(["record_info_dir", "eval_record_info_dir", "eval_split"], reason)
            if self.do_train:
                self.require("train_file")
            if self.do_eval or self.validates:
                self.require("dev_file", reason="to score the model")
        elif not self.record_info_dir and (self.do_train or not self.eval_record_info_dir):
            texts = flag("train_file" if self.do_train else "dev_file")
            raise XLNetError(f"Missing {flag('record_info_dir')}, or texts as {texts}.")


class StoredRecords:
    """Records from `create_pretraining_data`, or from the 2019 code.

    Args:
        options: The job's.
        start: Its first model, whose vocabulary they must have been made with.
        wanted: Any settings that they must have, and `num_passes`.
    """

    def __init__(self, options: PretrainingJobOptions, start: Start, wanted: Values) -> None:
        self._options, self._start, self._wanted = options, start, wanted
        self._held_out_folders = options.eval_record_info_dir or options.record_info_dir
        self.num_passes = PretrainingOptions.from_dict(wanted).num_passes
        self.records = self._training() if options.do_train else self._held_out(wanted)
        """Those of an epoch; or the held-out ones, if the job only scores."""
        self.tokenizer = self._find_tokenizer()

    @property
    def has_held_out(self) -> bool:
        shards = list_shards(self._held_out_folders)
        return any(name.split == self._options.eval_split for _, name in shards)

    @functools.cached_property
    def held_out(self) -> RecordSet:
        """Records made like the training ones, or else ones that at least fit."""
        if not self._options.do_train:
            return self.records
        settings = self.records.settings.to_dict()
        try:
            held_out = self._held_out(settings)
        except XLNetError:
            held_out = self._held_out({name: settings[name] for name in _SHARED_WITH_HELD_OUT})
        self.records.check_agrees(held_out)
        return held_out

    def for_training(self, batch_size: int, steps: int) -> RecordSet:
        """Where the same text was written for several batch sizes, this one's is preferred."""
        shards = list_shards(self._options.record_info_dir)
        if len({name.width for _, name in shards if name.split == "train"}) > 1:
            self.records = self._training(batch_size)
        return self.records

    def fingerprint(self, is_held_out: bool) -> Fingerprint:
        """Records may fill terabytes, so a file counts by its name, its size and what it notes."""
        records = self.held_out if is_held_out else self.records
        starts = [
            (os.path.basename(file.path), files.size(file.path), next(file.batches()))
            for file in records.files[:_MOST_FILES_OPENED]
        ]
        folders = ",".join(dict.fromkeys(last_name(shard.folder) for shard in records.shards))
        found = fingerprint(folders, [*starts, records.num_records])
        recorded = read_about(self._start.folder.path).data if self._start.resumed else {}
        # A run of an earlier release recorded no more than that.
        if all(entry.get("sha256") != found["sha256"] for entry in recorded.values()):
            each = [
                (shard.name.records, files.size(shard.file.path), shard.provenance.text_sha256)
                for shard in records.shards
            ]
            found = fingerprint(folders, [found["sha256"], *each])
        return {**found, "examples": records.num_records}

    def _training(self, batch_size: int | None = None) -> RecordSet:
        folders = self._options.record_info_dir
        return find_records(folders, "train", self._wanted, self.num_passes, batch_size)

    def _held_out(self, wanted: Values) -> RecordSet:
        return find_records(self._held_out_folders, self._options.eval_split, wanted)

    def _find_tokenizer(self) -> XLNetTokenizer | None:
        source, path = self._start.source, self._options.spiece_model_file
        if source and (path or source.own_vocabulary_path):
            path = str(source.vocabulary_path)
        tokenizer = self.records.tokenizer(path, self._options.add_tokens)
        if not tokenizer:
            if self._options.add_tokens:
                self._options.require("spiece_model_file", reason="to add tokens to it")
            needed = flag("spiece_model_file")
            _log.warning("No vocabulary lies with the records. Fine-tuning needs %s.", needed)
            return None
        is_undecided = source and not self._start.resumed and "uncased" not in self._wanted
        if is_undecided and tokenizer.uncased and not casing_of(tokenizer.vocabulary)["uncased"]:
            raise XLNetError(
                "The records are lower-cased, and the model's vocabulary is cased. Write them "
                f"anew, or give {flag('uncased', True)} to train a model for lower-cased text."
            )
        return tokenizer


class OwnRecords:
    """Records of the job's texts, with its model's vocabulary and casing, in a local `folder`.

    The other arguments and the members are those of `StoredRecords`.
    """

    def __init__(
        self, options: PretrainingJobOptions, start: Start, wanted: Values, folder: str
    ) -> None:
        if not start.source:
            options.require("spiece_model_file", reason=f"without {flag('init_checkpoint')}")
        self.tokenizer = start.tokenizer(resolve(TextSettings, wanted, derived=start.casing))
        sources = {"train": options.do_train and options.train_file, "dev": options.dev_file}
        named = {split: source for split, source in sources.items() if source}
        self._texts = Texts(named, self.tokenizer, wanted, folder)
        self._seed, self._chooses_passes = options.seed, "num_passes" not in wanted
        self.num_passes = PretrainingOptions.from_dict(wanted).num_passes
        self.has_held_out = bool(options.dev_file)
        trains = options.do_train
        self.records = self._texts.records("train", 1, self._seed) if trains else self.held_out

    @functools.cached_property
    def held_out(self) -> RecordSet:
        return self._texts.records("dev")

    def for_training(self, batch_size: int, steps: int) -> RecordSet:
        """Writes a pass for each epoch, so that the model does not learn the targets by heart."""
        if self._chooses_passes:
            a_step = batch_size / self.records.num_records
            self.num_passes = math.ceil(max(min(steps * a_step, _MOST_PASSES), a_step))
        return self._texts.records("train", self.num_passes, self._seed)

    def fingerprint(self, is_held_out: bool) -> Fingerprint:
        return self._texts.fingerprint("dev" if is_held_out else "train")


Corpus = StoredRecords | OwnRecords


@contextlib.contextmanager
def open_corpus(
    options: PretrainingJobOptions, start: Start, given: Values, run: Values
) -> Iterator[Corpus]:
    """Yields the job's. `run` has the settings of the run that it resumes or scores, if any."""
    settings = start.source.settings if start.source else {}
    resolve(TextSettings, given, settings)  # A model keeps its casing for good.
    wanted = {**settings, **given}
    if run and options.do_train:
        source = f"the run in {flag('model_dir')}"
        resolve(RecordSettings, given, run, source=source, advice=start.advice)
        wanted = {**run, **wanted}
    if not options.has_texts:
        yield StoredRecords(options, start, wanted)
        return
    if not given.keys() & (RecordSettings.rules().keys() - TextSettings.rules().keys()):
        wanted = {**run, **wanted}  # So a model is scored as it was in training.
    with tempfile.TemporaryDirectory(prefix="xlnet-tf-") as folder:
        yield OwnRecords(options, start, wanted, folder)
