"""A corpus: finding its files, and reading their lines in bounded memory."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator

from xlnet_tf import files
from xlnet_tf.data import folders, formats
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.delimited import looks_like_a_table, unquoted
from xlnet_tf.data.lines import (
    DELIMITER_OF_SUFFIX,
    ReadWarnings,
    error_at,
    first_lines,
    is_text,
    read_lines,
    suffix_of,
)
from xlnet_tf.data.sources import Source
from xlnet_tf.data.tables import first_row, read_table
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.pretraining.options import CorpusOptions

_DOC_START = re.compile(r"\s*<doc id=.*>\s*")
_LINES_SAMPLED = 50
_SENTENCE_END = re.compile(
    r"""
    (?: (?<!\b[A-Z]) (?<!\b(?:Mr|Ms|Dr|St)) (?<!\bMrs) \. | [!?] ) ["'”’)\]]* \s+ (?=[^\sa-z])
    | [。！？]+ [”」』）]*
    """,
    re.VERBOSE,
)
_LONGEST_ENDING = 8  # A full stop, and the quotes and brackets that close after it.
_LONGEST_JOINED = 10_000


def find_files(input_glob: str, option: str = "input_glob") -> list[str]:
    """Returns the sorted files that folders or patterns, with commas between them, name."""
    paths: set[str] = set()
    for pattern in [input_glob] if files.exists(input_glob) else input_glob.split(","):
        matches = [pattern] if files.exists(pattern) else files.glob(pattern)
        if not (found := [path for match in matches for path in _files_under(match)]):
            raise XLNetError(f"No files match {flag(option, pattern)}.")
        paths.update(found)
    return sorted(paths)


def read_sentences(path: Source, options: CorpusOptions) -> Iterator[str]:
    """Yields a file's sentences, stripped, and "" at each end of a document."""

    def sentences(lines: Iterable[str]) -> Iterator[str]:
        stripped = map(str.strip, lines)
        return _rejoined(stripped) if options.join_lines else stripped

    if not is_text(path):
        documents = _rows(path, options)
    elif _DOC_START.fullmatch(first := next(filter(str.strip, _lines(path, options)), "")):
        documents = _marked_documents(_lines(path, options))
    elif first and _is_table(path, options):
        documents = _rows(path, options)
    else:
        yield from sentences(_lines(path, options))
        return
    for lines in documents:  # Here, a blank line only ends a paragraph.
        found = filter(None, sentences(lines))
        if (opening := next(found, None)) is not None:
            yield from itertools.chain([opening], found, [""])


def _is_table(path: files.Path, options: CorpusOptions) -> bool:
    """A .csv or .tsv of one column needs no header: without the text's, it is plain text."""
    columns = Columns([options.text_column])
    if suffix_of(path) not in DELIMITER_OF_SUFFIX or options.delimiter:
        return formats.text_format(path, columns, options) != formats.PLAIN
    has_columns = looks_like_a_table(first_lines(path, options.encoding, _LINES_SAMPLED), columns)
    return has_columns or first_row(path, columns, options) is not None


def _lines(path: files.Path, options: CorpusOptions) -> Iterator[str]:
    lines = read_lines(path, options.encoding)
    is_column = suffix_of(path) in DELIMITER_OF_SUFFIX and not options.delimiter
    return map(unquoted, map(str.strip, lines)) if is_column else lines


def _rows(path: Source, options: CorpusOptions) -> Iterator[Iterable[str]]:
    name, warnings = options.text_column, ReadWarnings(path)
    columns = Columns([name], hints={name: f"Set {flag('text_column')}."})
    for line, cells in read_table(path, columns, options, warnings):
        if not isinstance(text := cells[name], str):
            raise error_at(path, line, f"expected a text, not {text!r:.60}.")
        yield io.StringIO(text, newline="")
    warnings.report()


def _marked_documents(lines: Iterable[str]) -> Iterator[Iterable[str]]:
    """Yields the lines between each of WikiExtractor's `<doc ...>` and `</doc>`."""

    def is_mark(line: str) -> bool:
        return line.strip() == "</doc>" or bool(_DOC_START.fullmatch(line))

    return (run for marks, run in itertools.groupby(lines, is_mark) if not marks)


def _files_under(path: str) -> Iterator[str]:
    if not files.is_folder(path):
        yield path
    elif shards := folders.saved_shards(path):
        yield from shards
    else:
        folders.check_shards(path, names := folders.visible(path))
        yield from (found for name in names for found in _files_under(files.join(path, name)))


def _rejoined(lines: Iterable[str]) -> Iterator[str]:
    """Undoes hard wrapping: a sentence ends at its punctuation, or with its paragraph."""
    for is_filled, run in itertools.groupby(lines, bool):
        handle = _paragraph_sentences if is_filled else iter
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
