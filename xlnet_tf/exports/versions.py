"""An export's numbered versions. Each appears whole or not at all, and says what it was made of.

An export is made to be handed on, so it holds names and hashes, and no path.
"""

import contextlib
import dataclasses
import errno
import logging
import os
from collections.abc import Callable, Iterator, Mapping

import tensorflow as tf
from sentencepiece import sentencepiece_model_pb2

from xlnet_tf import files
from xlnet_tf.checkpoints.about import last_name, read_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, fingerprint_of
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.inference import export_folder
from xlnet_tf.inference.export_folder import MODEL_FILES, SAVED_MODEL, Signature, format_of
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.version import __version__


def publish(
    export_dir: files.Path, write: Callable[[str], None], format_name: str = SAVED_MODEL
) -> str:
    """Has `write` fill a hidden folder, makes that the next version, and returns its path."""
    if format_of(export_dir):
        raise XLNetError(f"{export_dir} is a version. Give its parent as {flag('export_dir')}.")
    newest = export_folder.exported_version(export_dir)
    if newest and (format_of(newest) == SAVED_MODEL) != (format_name == SAVED_MODEL):
        raise XLNetError(  # The server would try to load the newest version, whatever it is.
            f"{export_dir} holds versions in {format_of(newest)}. Give a new {flag('export_dir')}."
        )
    with (
        _root_logger_left_alone(),
        files.draft_folder(files.join(export_dir, "version")) as draft,
        files.reporting("write to", export_dir, only_about=os.fspath(export_dir)),
    ):
        write(draft)
        return (_move_by_file if files.is_remote(export_dir) else _rename)(draft, export_dir)


def describe(
    draft: str,
    endpoint: Endpoint,
    settings: Mapping[str, object],
    limits: Mapping[str, int],
    signatures: Mapping[str, Signature],
    check: Mapping[str, object] | None = None,
    with_vocabulary: bool = True,
) -> None:
    """Writes `assets.extra`. `settings` are the format's own, which join the model's."""
    checkpoint = endpoint.source.checkpoint
    trained = dataclasses.asdict(read_about(checkpoint.folder).without_paths())
    scores = trained.pop("scores")
    description = export_folder.ExportDescription(
        format=endpoint.options.format,
        version=__version__,
        task=endpoint.task.kind if endpoint.task else None,
        labels=list(endpoint.labels),
        settings={**endpoint.settings, **settings},
        limits=dict(limits),
        signatures=dict(signatures),
        config=endpoint.source.config.to_dict(),
        source={
            "name": last_name(checkpoint.prefix),
            "sha256": fingerprint_of(checkpoint),
            GLOBAL_STEP: checkpoint.step,
        },
        trained=trained,
        scores={split: s for split, s in scores.items() if s.get(GLOBAL_STEP) == checkpoint.step},
        check=dict(check or {}),
    )
    export_folder.write_description(draft, description)
    if with_vocabulary:
        vocabulary = without_paths(endpoint.tokenizer).vocabulary
        files.write_bytes(files.join(draft, export_folder.VOCABULARY_FILE), vocabulary)


def without_paths(tokenizer: XLNetTokenizer) -> XLNetTokenizer:
    """SentencePiece's trainer records the files that it read and wrote in its vocabulary."""
    model = sentencepiece_model_pb2.ModelProto.FromString(tokenizer.vocabulary)
    for spec in (model.trainer_spec, model.normalizer_spec, model.denormalizer_spec):
        for field, _ in spec.ListFields():
            if field.name in ("input", "model_prefix", "normalization_rule_tsv"):
                spec.ClearField(field.name)
    return XLNetTokenizer(model.SerializeToString(), tokenizer.uncased, tokenizer.keep_accents)


@contextlib.contextmanager
def _root_logger_left_alone() -> Iterator[None]:
    """TensorFlow's savers log through absl, which gives a root logger without handlers one.

    So it is lent the handler that Python falls back on anyway.
    """
    with contextlib.ExitStack() as stack:
        if not logging.root.handlers and (fallback := logging.lastResort):
            logging.root.addHandler(fallback)
            stack.callback(logging.root.removeHandler, fallback)
        yield


def _next_version(export_dir: files.Path) -> str:
    numbers = map(int, export_folder.version_numbers(export_dir))
    return files.join(export_dir, str(max(numbers, default=0) + 1))


def _rename(draft: str, export_dir: files.Path) -> str:
    while True:
        version = _next_version(export_dir)
        try:
            os.rename(draft, version)
            return version
        except OSError as error:
            if error.errno not in (errno.EEXIST, errno.ENOTEMPTY):  # Another export came first.
                raise


def _move_by_file(draft: str, export_dir: files.Path) -> str:
    """A bucket cannot rename a folder. The model goes last, since nothing loads without it."""
    version = _next_version(export_dir)
    try:
        for name in sorted(_files_under(draft), key=lambda name: name in MODEL_FILES.values()):
            target = files.join(version, name)
            files.make_folder(os.path.dirname(target))
            tf.io.gfile.rename(files.join(draft, name), target)
    except tf.errors.AlreadyExistsError:
        raise XLNetError(f"Another export is writing {version}. Try again.") from None
    except BaseException:
        files.remove_tree(version)
        raise
    return version


def _files_under(folder: str) -> list[str]:
    """Returns the files at any depth, by their paths from `folder`."""
    found = []
    for name in files.list_folder(folder):
        path = files.join(folder, name)
        if files.is_folder(path):
            found += [f"{name}/{inner}" for inner in _files_under(path)]
        elif files.exists(path):  # A listing by prefix shows `assets.extra` inside `assets`.
            found.append(name)
    return found
