"""The file that tells the server how it may join and split a version's requests."""

from xlnet_tf import files
from xlnet_tf.exports.endpoint import Endpoint

BATCHING_FILE = "batching_params.pbtxt"

_WAIT_MICROSECONDS = 1000
_ROWS_AFTER_SPLITTING = 32
_FULL_REQUESTS_QUEUED = 16


def write_batching(version: files.Path, endpoint: Endpoint) -> None:
    with files.writing_text(files.join(version, BATCHING_FILE)) as text:
        text.write("\n".join(_lines(endpoint)) + "\n")


def _lines(endpoint: Endpoint) -> list[str]:
    options = endpoint.options
    # The server refuses a larger request, and no batch that it joins is beyond the export's limits.
    rows = endpoint.limits.rows_that_fit(endpoint.most_values_a_row)
    lines = [
        f"max_batch_size {{ value: {rows} }}",
        f"batch_timeout_micros {{ value: {_WAIT_MICROSECONDS} }}",
    ]
    # The server pads before the graph checks a request, and aborts on one of another rank.
    lines.append(f"pad_variable_length_inputs: {str(options.pad_requests).lower()}")

    if not options.fixed_widths:
        return [
            *lines,
            "# This is safe only for an export with fixed_widths.",
            "enable_large_batch_splitting { value: false }",
            f"max_enqueued_batches {{ value: {_FULL_REQUESTS_QUEUED} }}",
        ]
    # Requests that cannot be padded would fail each other, so their rows then run one by one.
    split = min(rows, _ROWS_AFTER_SPLITTING) if options.pad_requests else 1
    return [
        *lines,
        "enable_large_batch_splitting { value: true }",
        f"max_execution_batch_size {{ value: {split} }}",
        f"max_enqueued_batches {{ value: {_FULL_REQUESTS_QUEUED * rows // split} }}",
    ]
