"""Writes a SavedModel, and checks it as TensorFlow Serving would use it."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence

from xlnet_tf import files
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports import signatures, versions
from xlnet_tf.exports.checks import Check, checks, graph_faults
from xlnet_tf.exports.client import load_export, write_warm_up
from xlnet_tf.exports.endpoint import Endpoint

_log = logging.getLogger(__name__)

_BATCHING_FILE = "batching_params.pbtxt"
_WAIT_MICROSECONDS = 1000
_ROWS_AFTER_SPLITTING = 32
_FULL_REQUESTS_QUEUED = 16


def export(endpoint: Endpoint) -> str:
    """Adds the next version to the endpoint's `export_dir`, and returns its path."""
    options, takes_text = endpoint.options, bool(endpoint.inputs)
    if options.pad_requests and any(spec.shape.rank > 1 for spec in endpoint.inputs.values()):
        raise XLNetError(
            f"With {flag('pad_requests', True)}, the server would fill a request's lists with "
            f"copies of its first string. Leave it out, or add {flag('ids_only', True)}."
        )
    _log.info("Exporting a SavedModel, and checking the result.")
    if not takes_text:
        _log.info(
            "The export takes encoded rows, and gives the model's plain outputs. Its clients find "
            "the vocabulary and the task's settings, such as a temperature, in assets.extra."
        )

    def write(draft: str) -> None:
        chosen = {n: getattr(options, n) for n in ("fixed_widths", "pad_requests", "max_windows")}
        versions.describe(
            draft,
            endpoint,
            settings={"ids_only": not takes_text, **chosen},
            limits=dataclasses.asdict(endpoint.limits),
            signatures=signatures.save(endpoint, draft),
            with_vocabulary=not takes_text,
        )
        with files.writing_text(files.join(draft, _BATCHING_FILE)) as text:
            text.writelines(f"{line}\n" for line in _batching(endpoint))
        one_row = checks(endpoint, slice(1))
        write_warm_up(draft, [check.request for check in one_row])
        if fault := next(
            _faults(draft, [*one_row, *checks(endpoint)], endpoint.output_scale), None
        ):
            raise XLNetError(f"The export failed its check, and was not published: {fault}.")

    return versions.publish(options.export_dir, write)


def _faults(version: files.Path, to_run: Sequence[Check], unit: float) -> Iterator[str]:
    """Yields each rule of the server that an export breaks, and each answer that it gets wrong."""
    with load_export(version) as loaded:
        yield from graph_faults(loaded.meta_graph)
        for check in to_run:
            yield from check.faults(loaded(check.request), unit)


def _batching(endpoint: Endpoint) -> Iterator[str]:
    """Yields the lines that tell a server which batches how it may join and split requests."""
    options = endpoint.options
    # The server refuses a larger request, and no batch that it joins is beyond the export's limits.
    rows = run_together = endpoint.limits.rows_that_fit(endpoint.most_values_a_row)
    yield f"max_batch_size {{ value: {rows} }}"
    yield f"batch_timeout_micros {{ value: {_WAIT_MICROSECONDS} }}"
    # It pads before the graph can check a request, and aborts on one of another rank.
    yield f"pad_variable_length_inputs: {str(options.pad_requests).lower()}"
    # It joins the outputs of a split request unchecked, so they must be of one width.
    yield f"enable_large_batch_splitting {{ value: {str(options.fixed_widths).lower()} }}"
    if options.fixed_widths:
        # Requests that are not padded would fail each other, so their rows then run one by one.
        run_together = min(rows, _ROWS_AFTER_SPLITTING) if options.pad_requests else 1
        yield f"max_execution_batch_size {{ value: {run_together} }}"
    yield f"max_enqueued_batches {{ value: {_FULL_REQUESTS_QUEUED * rows // run_together} }}"
