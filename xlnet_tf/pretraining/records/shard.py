"""A shard's `record_info` file: written last, and read for all that is known of the records."""

import hashlib
import ntpath
import os
from collections.abc import Sequence
from dataclasses import dataclass

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE, read_versioned
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Options, Values
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records.names import CORPUS_INFO, RECORDS_FOLDER, ShardName
from xlnet_tf.pretraining.records.record_file import RecordFile
from xlnet_tf.text.tokenizer import ORIGINAL_VOCABULARY_SIZE, XLNetTokenizer

INFO_FORMAT = 1


@dataclass(frozen=True)
class Provenance(Options):
    """What a file's name leaves unsaid. Of the original's records, little or none is known."""

    keep_accents: bool = False
    vocab_size: int | None = None
    vocabulary_sha256: str | None = None
    num_core_per_host: int | None = None
    perm_size: int | None = None
    num_task: int | None = None
    text_sha256: str | None = None
    """Of the ids of the shard's text. It tells a rerun from another corpus."""

    @property
    def has_nominal_size(self) -> bool:
        """Whether `vocab_size` is only what the 2019 code writes for every vocabulary."""
        return self.vocab_size == ORIGINAL_VOCABULARY_SIZE and self.vocabulary_sha256 is None


@dataclass(frozen=True)
class Shard:
    folder: str
    name: ShardName
    provenance: Provenance
    settings: RecordSettings
    file: RecordFile

    @property
    def vocabulary(self) -> str | None:
        """The path of the `spiece.model` that lies with the records, or that the original named."""
        if beside := _beside(self.folder, VOCABULARY_FILE):
            return beside
        named = _corpus_info(self.folder, self.name).get("sp_path")
        if not isinstance(named, str) or files.is_remote(named) or files.is_remote(self.folder):
            return None
        # It is relative to where the writer ran: most often here, or the folder above `save_dir`.
        places = (named, os.path.normpath(os.path.join(self.folder, os.pardir, os.pardir, named)))
        return next((p for p in places if files.exists(p) and not files.is_folder(p)), None)


def sha256(tokenizer: XLNetTokenizer) -> str:
    return hashlib.sha256(tokenizer.vocabulary).hexdigest()


def write_info(
    path: str,
    name: ShardName,
    provenance: Provenance,
    num_batch: int,
    num_bytes: int,
    offsets: Sequence[int],
) -> None:
    info = {
        "filenames": [name.records],
        "num_batch": num_batch,
        "format_version": INFO_FORMAT,
        **provenance.to_dict(),
        "num_bytes": num_bytes,
        "offsets": list(offsets),
    }
    files.write_json(path, info, indent=None)


def read_shard(folder: str, name: ShardName) -> Shard:
    path = files.join(folder, name.info)
    info = files.read_json_object(path)
    if is_ours := "format_version" in info:
        read_versioned(path, INFO_FORMAT)
    if not _is_valid(info):
        raise XLNetError(
            f'{path} is damaged: it needs "filenames", with one name, and "num_batch".'
        )
    known = info if is_ours else _corpus_info(folder, name)
    try:
        provenance = Provenance.from_dict(known)
        settings = RecordSettings.from_dict({**provenance.to_dict(), **name.settings})
        cores = provenance.num_core_per_host
        if settings.bi_data and cores is not None and (cores < 1 or name.width % (2 * cores)):
            raise XLNetError(f"{name.width} rows cannot have been dealt among {cores} cores.")
    except XLNetError as error:
        raise XLNetError(f"{path}: {error}") from None
    # The stored path is the writer's, perhaps on Windows: only its last part counts.
    records = files.join(folder, ntpath.basename(info["filenames"][0]))
    if not files.exists(records):
        raise XLNetError(f"{records} is missing, though {name.info} lists it.")
    if "num_bytes" in info and (size := files.size(records)) != info["num_bytes"]:
        raise XLNetError(
            f"{records} is cut off or changed: it has {size:,} bytes, not {info['num_bytes']}."
        )
    offsets = tuple(info.get("offsets", [0]))
    file = RecordFile(records, settings, name.width, info["num_batch"], cores, is_ours, offsets)
    return Shard(folder, name, provenance, settings, file)


def _is_valid(info: object) -> bool:
    match info:
        case {"filenames": [str()], "num_batch": int(num_batch), **rest} if num_batch >= 0:
            offsets = rest.get("offsets", [0])
            return isinstance(offsets, list) and offsets[:1] == [0] and all(map(_is_count, offsets))
    return False


def _is_count(value: object) -> bool:
    return isinstance(value, int) and 0 <= value < 2**63


def _corpus_info(folder: str, name: ShardName) -> Values:
    """Returns what the original noted of its records, unless that is of other ones."""
    path = _beside(folder, CORPUS_INFO)
    stored = files.read_json(path) if path else {}
    expected = {**name.settings, "bsz_per_host": name.width}
    if not isinstance(stored, dict) or any(stored.get(k) != v for k, v in expected.items()):
        return {}
    return stored


def _beside(folder: str, name: str) -> str | None:
    """Finds a file in the records' folder, or in the `save_dir` above it."""
    places = [folder]
    whole = folder.rstrip("/") if files.is_remote(folder) else os.path.abspath(folder)
    if os.path.basename(whole) == RECORDS_FOLDER:
        places.append(os.path.dirname(whole))
    return next(filter(files.exists, (files.join(place, name) for place in places)), None)
