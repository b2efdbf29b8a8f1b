"""Readers of GLUE, IMDB and the sets of Zhang et al., in the forms in which they are published."""

import gzip
import os
import re
import tarfile
import zlib
from collections.abc import Iterator

from xlnet_tf import files
from xlnet_tf.data.cells import ClassName
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.delimited import has_bare_quotes, read_delimited, unquoted
from xlnet_tf.data.folders import class_folders, parts_in, splits_in, texts_in
from xlnet_tf.data.json_fields import checked
from xlnet_tf.data.labels import LabelSet
from xlnet_tf.data.lines import MAX_LINE_LENGTH, ReadWarnings, error_at, is_text
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.sources import DataSet, Source
from xlnet_tf.data.splits import split_of
from xlnet_tf.data.tables import first_row, read_whole_table
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.options import InMemory
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS, Benchmark
from xlnet_tf.tasks.classification.reading import TextExample

_IMDB_FOLDER = "aclImdb"
_IMDB_ARCHIVE = re.compile(r"aclImdb[^/\\]*\.tar\.gz$")
_IMDB_MEMBER = re.compile(r"(?:^|/)(train|test)/(neg|pos)/([^./][^/]*\.(?i:txt))$")


def is_benchmark(name: str, source: Source) -> bool:
    """Whether `source` is the data set `name`, and not a user's own table for such a model."""
    if name not in BENCHMARKS:
        return False
    if isinstance(source, DataSet):
        return True
    if not isinstance(source, InMemory):
        if files.is_folder(source) or os.fspath(source).endswith(".tar.gz"):
            return True
        if is_text(source):
            return False
    benchmark = BENCHMARKS[name]
    columns = Columns([*benchmark.hub_columns, "idx"])
    return benchmark.layout == "glue" and first_row(source, columns, TableOptions()) is not None


def read_benchmark(
    name: str, data_dir: Source, split: str, encoding: str = "utf-8"
) -> list[TextExample]:
    """Returns the examples of a data set's train, dev or test split, in the files' order.

    GLUE may also be Hugging Face's copy: all of it or one split, in memory or in files.
    """
    if name not in BENCHMARKS:
        raise unknown("task", name, BENCHMARKS)
    benchmark = BENCHMARKS[name]
    if split not in benchmark.splits:
        raise XLNetError(f"{name} has no {split} split, only {', '.join(benchmark.splits)}.")
    part = benchmark.splits[split]
    if isinstance(data_dir, InMemory) or (benchmark.layout == "glue" and _is_hubs(data_dir, part)):
        return _read_hubs(benchmark, data_dir, split)
    if benchmark.layout == "imdb":
        examples = [
            TextExample(text.replace("<br />", " "), label=label)
            for label, _, text in sorted(_imdb_reviews(data_dir, part, encoding))
        ]
    else:
        examples = list(_read_table(benchmark, files.join(data_dir, part), split, encoding))
    if not examples:
        raise XLNetError(f"{files.join(data_dir, part)} holds no examples of {name}.")
    return examples


def _is_hubs(path: files.Path, own_file: str) -> bool:
    if not files.is_folder(path):
        return files.exists(path)
    return not files.exists(files.join(path, own_file)) and bool(splits_in(path) or parts_in(path))


def _read_hubs(benchmark: Benchmark, source: Source, split: str) -> list[TextExample]:
    """Its columns have other names, its classes go by number, and -1 is no label."""
    if benchmark.layout != "glue":
        raise XLNetError(f"Give this data set's folder, or drop {flag('task_name')}.")
    source = split_of(source, split, benchmark.hub_split(split))
    known, warnings, examples = LabelSet(benchmark.labels), ReadWarnings(source), []
    wanted = Columns(benchmark.hub_columns, ["label", "idx"], every_row=True)
    rows = read_whole_table(source, wanted, TableOptions(), warnings)
    if split == "test":  # GLUE's server knows a row by its place.
        rows.sort(key=lambda row: parse_number(str(row.cells.get("idx")), ".") or 0)
    for line, cells in rows:
        label = cells.get("label", "")
        if isinstance(label, ClassName) and label not in known.names:
            label = str(label.names.index(label))
        if parse_number(label, ".") == -1:
            label = ""
        elif label.isdecimal() and int(label) < len(benchmark.hub_order):
            label = benchmark.hub_order[int(label)]
        try:
            texts = (checked(cells[name], str, name) for name in benchmark.hub_columns)
            examples.append(TextExample(*texts)._replace(label=_label(known, label)))
        except XLNetError as error:
            raise error_at(source, line, error) from None
    warnings.report()
    return examples


def _read_table(
    benchmark: Benchmark, path: str, split: str, encoding: str
) -> Iterator[TextExample]:
    is_zhangs, label_column = benchmark.layout == "zhang", benchmark.label_column
    # In most of GLUE, quotes are ordinary text. Saved again by a spreadsheet, they wrap cells.
    options = TableOptions(encoding, quoting=is_zhangs or not has_bare_quotes(path, encoding))
    if split == "test":
        columns = Columns(benchmark.text_columns, [label_column])
    else:
        columns = Columns([*benchmark.text_columns, label_column])
    names = benchmark.header if is_zhangs or split != "test" else ()
    warnings, known = ReadWarnings(path), LabelSet(benchmark.labels)
    for line, row in read_delimited(path, columns, options, warnings, names):
        cells = columns.pick(row)
        texts = [cells[column] for column in benchmark.text_columns]
        if is_zhangs:
            texts = [text.replace('""', '"').replace('\\"', '"') for text in texts]
        elif not options.quoting:  # QQP wraps its cells, but its full file has broken ones too.
            texts = [unquoted(text) if '""' in text else text for text in texts]
        label = cells.get(label_column, "").strip()
        if split != "test" and not (label and any(texts)):
            warnings.add("Rows without a label or a text skipped", line, texts[0])
            continue
        try:
            yield TextExample(*texts)._replace(label=_label(known, label))
        except XLNetError as error:
            raise error_at(path, line, error) from None
    warnings.report()


def _label(known: LabelSet, written: str) -> str | float | None:
    if not written:
        return None
    if known.names:
        return known.spell(written)
    if (score := parse_number(written.replace(",", "."), ".")) is None:
        raise XLNetError(f"the score {written[:40]!r} is not a number.")
    return score


def _imdb_reviews(data_dir: files.Path, part: str, encoding: str) -> Iterator[tuple[str, str, str]]:
    """Yields each review's label, file name and text, from the folders or from their archive."""
    for root in (data_dir, files.join(data_dir, _IMDB_FOLDER)):
        if files.is_folder(files.join(root, part)):
            yield from _unpacked_reviews(files.join(root, part), encoding)
            return
    nearby = (files.join(data_dir, name) for name in files.list_folder(data_dir))
    archive = next(filter(_IMDB_ARCHIVE.search, (str(data_dir), *nearby)), None)
    if archive is None:
        raise XLNetError(f"{data_dir} has neither {part}/neg and {part}/pos nor aclImdb_v1.tar.gz.")
    yield from _archived_reviews(archive, part)


def _unpacked_reviews(folder: str, encoding: str) -> Iterator[tuple[str, str, str]]:
    labels = BENCHMARKS["imdb"].labels
    if others := sorted({*class_folders(folder)} - {*labels, "unsup"}):
        raise XLNetError(
            f"{folder} also has the class {others[0]}, and imdb has only neg and pos. To read "
            f"each folder as a class, give it as your own data, without {flag('task_name')}."
        )
    for label in labels:
        files.require(own := files.join(folder, label))
        yield from ((label, name, text) for name, text in texts_in(own, encoding))


def _archived_reviews(path: str, part: str) -> Iterator[tuple[str, str, str]]:
    try:
        with files.reading(path) as stream, gzip.GzipFile(fileobj=stream) as unpacked:
            with tarfile.open(fileobj=unpacked, mode="r:") as archive:
                for member in archive:
                    match = _IMDB_MEMBER.search(member.name)
                    if match and match[1] == part and member.isfile():
                        content = archive.extractfile(member)
                        if content is None or member.size > MAX_LINE_LENGTH:
                            raise XLNetError(f"{path}: {member.name} is too large for a review.")
                        yield match[2], match[3], content.read().decode("utf-8-sig")
            unpacked.seek(0, os.SEEK_END)  # tarfile stops short of gzip's checksum.
    except (tarfile.TarError, EOFError, OSError, UnicodeError, zlib.error) as error:
        raise XLNetError(f"{path} is cut off or damaged; copy it again. ({error})") from None
