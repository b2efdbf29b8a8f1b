"""A corpus: finding its files, and reading their lines in bounded memory."""

import itertools
import re
from collections.abc import Iterable, Iterator

from xlnet_tf import files
from xlnet_tf.config.pretraining import CorpusOptions
from xlnet_tf.data.lines import read_lines
from xlnet_tf.errors import XLNetError

_SENTENCE_END = re.compile(
    r"""
    (?: (?<!\b[A-Z]) (?<!\b(?:Mr|Ms|Dr|St)) (?<!\bMrs) \. | [!?] ) ["'”’)\]]* \s+ (?=[^\sa-z])
    | [。！？]+ [”」』）]*
    """,
    re.VERBOSE,
)
_LONGEST_ENDING = 8  # A full stop, and the quotes and brackets that close after it.
_LONGEST_JOINED = 10_000


def find_files(input_glob: str) -> list[str]:
    """Returns the sorted files that folders or patterns, with commas between them, name."""
    paths: set[str] = set()
    for pattern in [input_glob] if files.exists(input_glob) else input_glob.split(","):
        matches = [pattern] if files.exists(pattern) else files.glob(pattern)
        if not (found := [path for match in matches for path in _files_under(match)]):
            raise XLNetError(f"No files match --input_glob={pattern}.")
        paths.update(found)
    return sorted(paths)


def read_sentences(path: str, options: CorpusOptions) -> Iterator[str]:
    """Yields a file's sentences, stripped, and "" for each blank line."""
    lines = map(str.strip, read_lines(path, options.encoding))
    return _rejoined(lines) if options.join_lines else lines


def _files_under(path: str) -> Iterator[str]:
    if not files.is_folder(path):
        yield path
    for name in files.list_folder(path):
        if not name.startswith("."):
            yield from _files_under(files.join(path, name))


def _rejoined(lines: Iterable[str]) -> Iterator[str]:
    """Undoes hard wrapping: a sentence ends at its punctuation, or with its paragraph."""
    for is_text, run in itertools.groupby(lines, bool):
        handle = _paragraph_sentences if is_text else iter
        yield from handle(run)


def _paragraph_sentences(lines: Iterable[str]) -> Iterator[str]:
    unfinished = ""
    for line in lines:
        text, start = f"{unfinished} {line}".lstrip(), 0
        for end in _SENTENCE_END.finditer(text, max(0, len(unfinished) - _LONGEST_ENDING)):
            yield text[start : end.end()].strip()
            start = end.end()
        unfinished = text[start:]
        if len(unfinished) > _LONGEST_JOINED:  # Such as a table, or a script with no full stop.
            yield unfinished
            unfinished = ""
    if unfinished:
        yield unfinished
