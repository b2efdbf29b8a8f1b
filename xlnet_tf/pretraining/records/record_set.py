"""Finding the records of a split, and their settings, in the folders that a user names."""

import collections
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from xlnet_tf import files
from xlnet_tf.checkpoints.source import check_same_pieces
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import NOTHING, Values, resolve
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records.names import RECORDS_FOLDER, ShardName
from xlnet_tf.pretraining.records.record_file import RecordFile
from xlnet_tf.pretraining.records.shard import Provenance, Shard, read_shard, sha256
from xlnet_tf.text.tokenizer import ORIGINAL_VOCABULARY_SIZE, XLNetTokenizer

_log = logging.getLogger(__name__)

Found = tuple[str, ShardName]
"""A folder, and the name of a shard in it."""


@dataclass(frozen=True)
class RecordSet:
    """Shards that agree in their settings and their vocabulary."""

    shards: tuple[Shard, ...]

    @property
    def settings(self) -> RecordSettings:
        return self.shards[0].settings

    @property
    def files(self) -> list[RecordFile]:
        return [shard.file for shard in self.shards if shard.file.num_batch]

    @property
    def num_records(self) -> int:
        return sum(file.width * file.num_batch for file in self.files)

    def tokenizer(
        self, path: str | None = None, added: Sequence[str] = ()
    ) -> XLNetTokenizer | None:
        """Reads the vocabulary at `path`, or else any that lies with the records.

        With the `added` tokens, it must be the one that the records were made with.
        """
        own = next(filter(None, (shard.vocabulary for shard in self.shards)), None)
        if not (path := path or own):
            return None
        settings = self.settings
        tokenizer = XLNetTokenizer.from_file(path, settings.uncased, settings.keep_accents)
        tokenizer = tokenizer.with_tokens(added)
        size, digest = self.provenance.vocab_size, self.provenance.vocabulary_sha256
        if own and not digest:  # The 2019 code stores no hash.
            check_same_pieces(path, own, "the records'")
        if self._has_nominal_size and tokenizer.vocabulary_size < ORIGINAL_VOCABULARY_SIZE:
            _log.warning(
                "%s has %d pieces, and the records say %d, as the 2019 code writes for any "
                "vocabulary. Make sure that they were made with it.",
                *(path, tokenizer.vocabulary_size, size),
            )
        elif size not in (None, tokenizer.vocabulary_size) or digest not in (
            None,
            sha256(tokenizer),
        ):
            raise XLNetError(
                f"{path} ({tokenizer.vocabulary_size} pieces) is not the vocabulary that the "
                f"records were made with ({size} pieces)."
            )
        return tokenizer

    @property
    def provenance(self) -> Provenance:
        """Has each field from the first shard that knows it."""
        known: dict[str, object] = {}
        for shard in sorted(self.shards, key=lambda shard: shard.provenance.has_nominal_size):
            known = {k: v for k, v in shard.provenance.to_dict().items() if v} | known
        return Provenance.from_dict(known)

    def check_agrees(self, other: "RecordSet") -> None:
        """Refuses two sets that were made with different vocabularies."""
        _check_one_vocabulary([*self.shards, *other.shards])

    def check_whole(self) -> None:
        """Refuses a pass that lacks some of the tasks among which its files were dealt."""
        runs, in_folder = collections.defaultdict(list), dict[tuple[str, int], Shard]()
        for shard in self.shards:
            num_task, pass_id = shard.provenance.num_task, shard.name.pass_id
            runs[pass_id, num_task].append(shard)
            other = in_folder.setdefault((shard.folder, pass_id), shard)
            if other.provenance.num_task != num_task:
                raise XLNetError(
                    f"{other.file.path} and {shard.file.path} differ in {flag('num_task')}, so "
                    "some text may be there twice. Delete the files of the older run."
                )
        for (pass_id, num_task), own in runs.items():
            counts = collections.Counter(shard.name.task for shard in own)
            # The 2019 code does not say how many tasks there were, so only a gap shows.
            expected = max(counts.values()) if num_task else 1
            if lacking := [n for n in range(num_task or max(counts)) if counts[n] < expected]:
                raise XLNetError(
                    f"Pass {pass_id} of the {own[0].name.split} records in {own[0].folder} lacks "
                    f"{len(lacking)} of its tasks, so some text is missing. Write the first "
                    f"as the others were written, with {flag('task', lacking[0])}."
                )

    @property
    def _has_nominal_size(self) -> bool:
        sized = [shard.provenance for shard in self.shards if shard.provenance.vocab_size]
        return bool(sized) and all(provenance.has_nominal_size for provenance in sized)


def holds_records(path: str) -> bool:
    return bool(files.is_folder(path) and _shards_in(path))


def list_shards(folders: Sequence[str]) -> list[Found]:
    """Lists the finished shards in each folder, which may be a `save_dir` or its `tfrecords`."""
    found = []
    for folder in dict.fromkeys(folders):
        if not files.is_folder(folder):
            raise XLNetError(f"There is no folder {folder}.")
        if not (here := _shards_in(folder)):
            raise XLNetError(
                f"There are no records in {folder}: it has no record_info-*.json. "
                "`xlnet-tf create_pretraining_data` writes them."
            )
        found += here
    return found


def find_records(
    folders: Sequence[str],
    split: str = "train",
    wanted: Values = NOTHING,
    num_passes: int | None = None,
    batch_size: int | None = None,
) -> RecordSet:
    """Returns a split's records.

    Args:
        folders: Where to look.
        split: train, dev or test.
        wanted: Any fields of `RecordSettings` that the records must have. Other keys are ignored.
        num_passes: If given, only the passes below it are kept.
        batch_size: Preferred where the same shard was written for several.
    """
    found = _with_settings(_in_split(folders, split), wanted)
    records = _read(_one_width_each(_in_passes(found, num_passes), batch_size), wanted)
    records.check_whole()
    return records


def find_all_records(folders: Sequence[str], split: str) -> list[RecordSet]:
    """Returns all of a split's records: a set for each choice of settings that there is."""
    groups = collections.defaultdict(list)
    for folder, name in _in_split(folders, split):
        groups[(name.width, *name.settings.values())].append((folder, name))
    return [_read(found, {}) for found in groups.values()]


def _shards_in(folder: str) -> list[Found]:
    return [
        (place, name)
        for place in (folder, files.join(folder, RECORDS_FOLDER))
        for name in filter(None, map(ShardName.parse, files.list_folder(place)))
    ]


def _in_split(folders: Sequence[str], split: str) -> list[Found]:
    everything = list_shards(folders)
    found = [(folder, name) for folder, name in everything if name.split == split]
    if not found:
        present = " and ".join(sorted({name.split for _, name in everything}))
        raise XLNetError(
            f"There are no {split} records in {' or '.join(folders)}, only {present}. "
            f"`xlnet-tf create_pretraining_data --split={split}` writes them."
        )
    return found


def _read(found: list[Found], wanted: Values) -> RecordSet:
    records = RecordSet(tuple(read_shard(folder, name) for folder, name in found))
    for shard in records.shards:
        given = {**records.settings.to_dict(), **wanted}
        resolve(RecordSettings, given, shard.settings.to_dict(), source=shard.file.path)
    _check_one_vocabulary(records.shards)
    if not records.files:
        raise XLNetError(f"{records.shards[0].file.path} has no batches.")
    return records


def _with_settings(found: list[Found], wanted: Values) -> list[Found]:
    """Keeps the shards with the wanted settings, which must leave one choice."""
    keys = list(found[0][1].settings)
    for key in (key for key in keys if key in wanted):
        kept = [(folder, name) for folder, name in found if name.settings[key] == wanted[key]]
        for folder, name in found:
            if all(folder != kept_folder for kept_folder, _ in kept):
                raise XLNetError(
                    f"The {name.split} records in {folder} were made with "
                    f"{key}={name.settings[key]}, and {key}={wanted[key]} is asked for."
                )
        found = kept
    for key in keys:
        if len(values := sorted({str(name.settings[key]) for _, name in found})) > 1:
            raise XLNetError(
                f"There are records with {key}={' and with '.join(values)}. Choose by {flag(key)}."
            )
    return found


def _in_passes(found: list[Found], num_passes: int | None) -> list[Found]:
    if num_passes is None:
        return found
    kept = [(folder, name) for folder, name in found if name.pass_id < num_passes]
    remedy = f"{flag('num_passes', max(name.pass_id for _, name in found) + 1)} takes them all."
    if not kept:
        raise XLNetError(
            f"No records are of a pass below {flag('num_passes', num_passes)}. {remedy}"
        )
    if len(kept) < len(found):
        _log.warning("Left out %d files of later passes. %s", len(found) - len(kept), remedy)
    return kept


def _one_width_each(found: list[Found], batch_size: int | None) -> list[Found]:
    """Keeps one of each shard that was written for several batch sizes: they hold the same text."""
    versions = collections.defaultdict(list)
    for folder, name in found:
        versions[folder, name.pass_id, name.task].append(name)
    kept = []
    for (folder, *_), names in versions.items():
        best = max(names, key=lambda name: (name.width == batch_size, name.width))
        if any(name.width != best.width for name in names):
            _log.info("Of the batch sizes that it was written for, taking %s.", best.records)
        kept.append((folder, best))
    return kept


def _check_one_vocabulary(shards: Sequence[Shard]) -> None:
    shards = [shard for shard in shards if not shard.provenance.has_nominal_size]
    for key in ("vocab_size", "vocabulary_sha256"):
        paths = {getattr(shard.provenance, key): shard.file.path for shard in shards}
        paths.pop(None, None)
        if len(paths) > 1:
            first, second, *_ = paths.values()
            raise XLNetError(f"{first} and {second} were made with different vocabularies.")
