"""The one zip that GLUE's server takes, made of several runs' test predictions."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass

from xlnet_tf import files
from xlnet_tf.data.options import OutputOptions
from xlnet_tf.data.replacing import check_replaceable
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import option

TEST_ROWS = {
    "CoLA.tsv": 1063,
    "SST-2.tsv": 1821,
    "MRPC.tsv": 1725,
    "STS-B.tsv": 1379,
    "QQP.tsv": 390_965,
    "MNLI-m.tsv": 9796,
    "MNLI-mm.tsv": 9847,
    "QNLI.tsv": 5463,
    "RTE.tsv": 3000,
    "WNLI.tsv": 146,
    "AX.tsv": 1104,
}
"""The files of a whole submission, with the size of each one's test set."""


@dataclass(frozen=True)
class SubmissionOptions(OutputOptions):
    predict_dir: tuple[str, ...] = option(
        (), "The folders that hold a `submission/`. They may also stand by themselves."
    )
    output_file: str = option("", "The zip to write.")
    partial: bool = option(False, "Write the zip even if it lacks tasks, or rows of a test set.")


def pack_submission(options: SubmissionOptions) -> list[str]:
    """Writes the zip, and returns the names of the files in it."""
    options.require("predict_dir", "output_file")
    check_replaceable(target := options.output_file, options.overwrite, lambda: _is_ours(target))
    paths: dict[str, str] = {}
    for folder in options.predict_dir:
        own = {name: files.join(folder, "submission", name) for name in TEST_ROWS}
        if not (own := {name: path for name, path in own.items() if files.exists(path)}):
            raise XLNetError(
                f"{folder} has no predictions for GLUE's server. run_classifier writes them with "
                f"{flag('do_predict', True)} and {flag('eval_split', 'test')}."
            )
        for name in sorted(own.keys() & paths.keys()):
            raise XLNetError(f"{paths[name]} and {own[name]} are for one task. Leave one run out.")
        paths |= own
    contents = {name: files.read_bytes(paths[name]) for name in TEST_ROWS if name in paths}
    if not options.partial:
        _check_whole(contents)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    files.write_bytes(target, packed.getvalue())
    return list(contents)


def _check_whole(contents: Mapping[str, bytes]) -> None:
    problems = []
    for name, wanted in TEST_ROWS.items():
        if name not in contents:
            problems.append(f"{name} is missing")
        elif (rows := len(contents[name].splitlines()) - 1) != wanted:
            problems.append(f"{name} has {rows:,} rows and not {wanted:,}")
    if problems:
        raise XLNetError(
            f"This is no whole submission: {', '.join(problems)}. To write it all the same, pass "
            f"{flag('partial', True)}."
        )


def _is_ours(path: str) -> bool:
    content = io.BytesIO(files.read_bytes(path))
    return zipfile.is_zipfile(content) and {*zipfile.ZipFile(content).namelist()} <= {*TEST_ROWS}
