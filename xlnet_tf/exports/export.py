"""Writes an export, checks it as the server would use it, and only then publishes it."""

import contextlib
import dataclasses
import logging
from collections.abc import Iterator, Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports import rules, signatures, versions
from xlnet_tf.exports.batching import write_batching
from xlnet_tf.exports.description import describe_export, without_paths
from xlnet_tf.exports.endpoint import Endpoint
from xlnet_tf.exports.request import write_warm_up
from xlnet_tf.exports.session import load_export
from xlnet_tf.exports.trials import Trial, trials
from xlnet_tf.inference import export_folder

_log = logging.getLogger(__name__)


def export(endpoint: Endpoint, source: ModelSource) -> str:
    """Adds the next version to the endpoint's `export_dir`, and returns its path."""
    options, has_lists = endpoint.options, any(s.shape.rank > 1 for s in endpoint.inputs.values())
    if options.pad_requests and has_lists and not options.ids_only:
        raise XLNetError(
            f"With {flag('pad_requests', True)}, the server would fill a request's lists with "
            f"copies of its first string. Leave it out, or add {flag('ids_only', True)}."
        )

    def write(draft: str) -> None:
        one_row = trials(endpoint, slice(1))
        _describe(draft, endpoint, source, signatures.save(endpoint, draft))
        write_batching(draft, endpoint)
        write_warm_up(draft, [trial.request for trial in one_row])
        if found := list(faults(draft, endpoint, [*one_row, *trials(endpoint)])):
            raise XLNetError(f"The export failed its check, and was not published: {found[0]}.")

    _log.info(
        "Exporting %s parameters, and checking the result.", f"{endpoint.model.count_params():,}"
    )
    with _without_warnings():
        return versions.publish(endpoint.options.export_dir, write)


def faults(version: files.Path, endpoint: Endpoint, to_try: Sequence[Trial]) -> Iterator[str]:
    """Yields each rule of the server that an export breaks, and each answer that it gets wrong."""
    yield from rules.weight_faults(version, endpoint.model.count_params())
    with load_export(version) as loaded:
        yield from rules.graph_faults(loaded.meta_graph)
        yield from rules.signature_faults(loaded.meta_graph)
        if endpoint.options.fixed_widths:
            yield from rules.width_faults(loaded.meta_graph)
        for trial in to_try:
            outputs = loaded(trial.request)
            yield from rules.answer_faults(trial.request, outputs)
            yield from trial.differences(outputs)


def _describe(
    version: str, endpoint: Endpoint, source: ModelSource, signatures: dict[str, Any]
) -> None:
    """Also writes the vocabulary where clients must tokenize for themselves."""
    options = endpoint.options
    names = ("ids_only", "fixed_widths", "pad_requests", "max_windows")
    chosen = {name: getattr(options, name) for name in names}
    description = describe_export(
        source,
        format=export_folder.SAVED_MODEL,
        task=endpoint.kind,
        labels=list(endpoint.labels),
        settings={**endpoint.settings, **chosen},
        limits=dataclasses.asdict(endpoint.limits),
        signatures=signatures,
    )
    export_folder.write_description(version, description)
    if options.ids_only:
        vocabulary = files.join(version, export_folder.VOCABULARY_FILE)
        files.write_bytes(vocabulary, without_paths(endpoint.tokenizer.vocabulary))


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """`predict` would report that it truncates the long sample, which is no text of the user's."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(before)
