import contextlib
import csv
import gzip
import io
import itertools
import json
import tracemalloc
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.damage import damaged
from xlnet_tf import files
from xlnet_tf.data import json_lines, lines
from xlnet_tf.data.columns import Columns
from xlnet_tf.data.options import TableOptions
from xlnet_tf.data.tables import read_table
from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError

FIELDS = ("text", "gold_label")
ROWS = [["Café, at last", "a"], ['He said "no"; twice\non two lines', "b"], ["x\x85y\u2028z", "a"]]
RECORDS = [dict(zip(FIELDS, row, strict=True)) for row in ROWS]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def read(name, content, fields=FIELDS, **options):
    path = f"ram://tables/{name}"
    files.write_bytes(path, content if isinstance(content, bytes) else content.encode())
    warnings = lines.ReadWarnings(path)
    records = list(read_table(path, Columns(fields), TableOptions(**options), warnings))
    warnings.report()
    return [record.cells for record in records]


CSV = table([FIELDS, *ROWS])
JSON_LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
SAVED_AS = {
    "plain.csv": CSV,
    "mark.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "unmarked.csv": CSV.encode("utf-16-le"),
    "utf32.csv": CSV.encode("utf-32"),
    "packed.csv.gz": gzip.compress(CSV.encode("utf-16"), mtime=0),
    "crlf.CSV": table([FIELDS, *ROWS], lineterminator="\r\n"),
    "no-last-newline.csv": CSV.rstrip(),
    "semicolons.csv": table([FIELDS, *ROWS], delimiter=";"),
    "hint.csv": "sep=;\n" + table([FIELDS, *ROWS], delimiter=";"),
    "all-quoted.csv": table([FIELDS, *ROWS], quoting=csv.QUOTE_ALL),
    "quoted.tsv": table([FIELDS, *ROWS], delimiter="\t"),
    "spreadsheet.txt": table([FIELDS, *ROWS], delimiter="\t").encode("utf-16"),
    "header.csv": table([[" TEXT ", "Gold Label"], *ROWS]),
    "empty-rows.csv": table([[], FIELDS, ROWS[0], ["", " "], [], *ROWS[1:], []]),
    "title.csv": table([["Reviews, March", ""], [], FIELDS, *ROWS]),
    "order.csv": table([["", *reversed(row), "note"] for row in [FIELDS, *ROWS]]),
    "trailing-commas.csv": table([FIELDS, *([*row, "", ""] for row in ROWS)]),
    "joined.csv": table([FIELDS, ROWS[0]]) + "\ufeff" + table([FIELDS, *ROWS[1:]]),
    "plain.jsonl": JSON_LINES,
    "windows.jsonl": JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "keys.jsonl": JSON_LINES.replace('"gold_label"', '"Gold label "'),
    "misnamed.txt": JSON_LINES,
    "list.json": json.dumps(RECORDS, indent=2),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(name):
    assert read(name, SAVED_AS[name]) == RECORDS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.csv",
            "text,gold_label\nok,a\nCafé,b\n".encode("cp1252"),
            "line 3: .*0xE9.*encoding='cp1252'",
        ),
        ("a.csv", gzip.compress(CSV.encode(), mtime=0), "line 1: .*gzipped text in .gz"),
        ("a.csv", CSV.encode("utf-16")[:-1], "cut off"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-9], "cut off or damaged"),
        ("a.csv", " \n\n", "is empty"),
        ("a.csv", "text;gold_labl\nx;a\n", "line 1: .*Did you mean 'gold_labl'"),
        ("a.csv", "Text,TEXT,gold_label\n", "several columns are named 'text'"),
        ("a.csv", "text,gold_label\nx,a\nyes, and no,b\n", "line 3: 3 cells for 2 columns"),
        ("a.csv", 'text,gold_label\nx,a\n"open,b\ny,a\n', "line 3: .*quoting=False"),
        ("a.tsv", 'text\tgold_label\n"one\ta\ntwo"\tb\n', "line 2: .*quoting=True"),
        ("a.jsonl", JSON_LINES + '{"text": \n', "line 4: not valid JSON"),
        ("a.jsonl", JSON_LINES + "7\n", "line 4: expected an object"),
        ("a.jsonl", JSON_LINES.replace("}\n", "} ", 1), "line 1: more text follows"),
        ("a.jsonl", '{"text": ' + "[" * 100_000, "line 1: nested too deeply"),
        ("a.json", json.dumps(RECORDS, indent=1)[:-2], "line 10: expected one JSON list"),
        ("a.json", json.dumps({"data": RECORDS}, indent=1), "line 1: an object spans several"),
    ],
    ids=itertools.count(),
)
def test_what_cannot_be_read_for_sure_is_refused(name, content, message):
    with pytest.raises(XLNetError, match=f"ram://tables/{name}.*{message}"):
        read(name, content)


def test_flags_settle_what_the_file_does_not():
    legacy = CSV.replace("\x85y\u2028", "").encode("cp1252")
    assert read("a.csv", legacy, encoding="cp1252")[0] == RECORDS[0]
    assert read("a.csv", table([FIELDS, *ROWS], delimiter="~"), delimiter="~") == RECORDS
    unclear = 'text\tgold_label\n"one\ta\ntwo"\tb\n'
    assert [row["text"] for row in read("a.tsv", unclear, quoting=False)] == ['"one', 'two"']
    assert [row["text"] for row in read("a.tsv", unclear, quoting=True)] == ["one\ta\ntwo"]


@pytest.mark.parametrize("options", [{"encoding": "rot13"}, {"delimiter": ";;"}])
def test_impossible_options_are_refused(options):
    with pytest.raises(XLNetError, match=next(iter(options))):
        TableOptions(**options)


def test_unbalanced_quotes_lose_no_row_of_a_tab_separated_file():
    texts = ['"Open', '" spaced " out', 'shut"', "plain"]
    content = "text\tgold_label\n" + "".join(f"{text}\ta\n" for text in texts)
    assert [row["text"] for row in read("a.tsv", content)] == texts


def test_a_bare_quote_shows_that_no_quote_of_the_file_wraps_a_cell():
    content = 'text\tgold_label\n"Yes."\ta\nHe said "no"\tb\n'
    assert [row["text"] for row in read("a.tsv", content)] == ['"Yes."', 'He said "no"']


def test_the_one_column_of_a_csv_may_have_cells_of_several_lines():
    assert read("a.csv", 'text\n"a\nb"\n', ["text"]) == [{"text": "a\nb"}]


def test_skipped_and_short_rows_are_counted_and_the_first_is_shown(caplog):
    records = read("a.csv", "My title\ntext,gold_label\n\ncut\nwhole,a\n,\ncut too\n")
    assert [row["gold_label"] for row in records] == ["", "a", ""]
    assert caplog.messages == [
        "Lines above the header skipped in ram://tables/a.csv: 1. The first is line 1: 'My title'",
        "Empty rows skipped in ram://tables/a.csv: 2. The first is line 3.",
        "Rows cut short in ram://tables/a.csv: 2. The first is line 4: 'cut'",
    ]


def test_json_values_read_as_cells_do(caplog):
    content = '{"text": 1.50, "gold_label": true}\n{"text": ["a"], "gold_label": null}\n{}\n'
    rows = [list(record.values()) for record in read("a.jsonl", content)]
    assert rows == [["1.50", "true"], [["a"], ""], ["", ""]]
    assert "Objects without 'text' in ram://tables/a.jsonl: 1. The first is line 3." in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", 'Text, and more\r\n\r\n"a\x85b\r\n'),
        ("a.txt", 'Text, and more\r"a\x85b'),
        ("a.txt", 'id,text\n1,"Text, and more"\n2,"""a\x85b"\n'),
        ("a.txt", 'A title\nid\ttext\n1\tText, and more\n2\t"a\x85b\n'),
        ("a.csv", 'text\nText, and more\n"a\x85b\n'),
    ],
)
def test_one_field_comes_from_plain_text_or_from_a_table(name, content):
    assert read(name, content, ["text"]) == [{"text": "Text, and more"}, {"text": '"a\x85b'}]


@pytest.mark.parametrize("line", ["call,text,email me", "Text,"])
def test_a_line_that_looks_like_a_header_leaves_plain_text_plain(line):
    texts = ["first", line, "third, with a comma", "1,000 more", "last"]
    assert [row["text"] for row in read("a.txt", "\n".join(texts), ["text"])] == texts


def test_a_cell_may_be_long_but_a_line_has_a_limit():
    assert len(read("a.csv", f'text\n"{"x" * 1_000_000}"\n', ["text"])[0]["text"]) == 1_000_000
    with pytest.raises(XLNetError, match="line 2: longer than the limit"):
        read("a.txt", "ok\n" + "x" * (lines.MAX_LINE_LENGTH + 1), ["text"])


@pytest.mark.parametrize("name", ["a.tsv", "a.jsonl", "a.json"])
def test_reading_and_writing_hold_no_more_memory_for_more_rows(tmp_path, monkeypatch, name):
    monkeypatch.setattr(json_lines, "MAX_LINE_LENGTH", 100_000)

    def peak(count):
        tracemalloc.start()
        write_records(tmp_path / name, ({"text": f"{n:5000}"} for n in range(count)))
        rows = read_table(
            tmp_path / name, Columns(["text"]), TableOptions(), lines.ReadWarnings(name)
        )
        assert sum(1 for _ in rows) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(2_000) < 1.5 * peak(400)


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.tsv", "\t")])
def test_written_text_stays_one_cell_and_is_no_formula(tmp_path, name, delimiter):
    risky = ["=1+1", "+x", "-2+3", "@SUM(A1)", "\t=1", " =1"]
    safe = ["a;=1", 'a,"b"\tc\rd\ne', "-1"]
    write_records(tmp_path / name, ({"text": text, "logits": [-0.5]} for text in risky + safe))
    with open(tmp_path / name, newline="", encoding="utf-8") as text:
        rows = list(csv.DictReader(text, delimiter=delimiter))
    assert [row["text"] for row in rows] == [f"'{text}" for text in risky] + safe
    assert json.loads(rows[0]["logits"]) == [-0.5]
    assert '"a;=1"' in (tmp_path / name).read_text()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.XLSX"])
def test_text_is_not_written_under_the_name_of_another_format(tmp_path, name):
    with pytest.raises(XLNetError, match="would hold plain text"):
        write_records(tmp_path / name, RECORDS)


def test_a_failure_halfway_leaves_the_old_file(tmp_path):
    write_records(tmp_path / "a.json", RECORDS)
    with pytest.raises(ZeroDivisionError):
        write_records(tmp_path / "a.json", ({"text": 1 / n} for n in (1, 0)))
    assert json.loads((tmp_path / "a.json").read_bytes()) == RECORDS


CELLS = st.text('ab é,;|\t"\n\r\\#\x85', max_size=8).map(lambda text: f"x{text}")


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_is_read_exactly_or_a_flag_is_named(rows, delimiter, quoting, encoding):
    text = table([FIELDS, *rows], delimiter=delimiter, quoting=quoting, lineterminator="\r\n")
    try:
        records = read("a.csv", text.encode(encoding))
    except XLNetError as error:
        if "quoting=True" not in str(error):
            raise
        records = read("a.csv", text.encode(encoding), quoting=True)
    assert [tuple(record.values()) for record in records] == rows


@given(
    st.lists(st.text(max_size=3).filter(r"\N".__ne__), min_size=1), st.sampled_from([None, 0, 1])
)
def test_a_json_list_may_be_one_line_beyond_the_limit(texts, indent):
    records = [{"text": text} for text in texts]
    with (
        mock.patch.object(lines, "MAX_LINE_LENGTH", 60),
        mock.patch.object(json_lines, "MAX_LINE_LENGTH", 60),
    ):
        content = json.dumps(records, indent=indent)
        assert read("a.json", content, ["text"]) == records
        last_line = content.count("\n") + 1
        with pytest.raises(XLNetError, match=f"line {last_line}: not valid JSON"):
            read("a.json", content[:-1] + ", ?]", ["text"])
        with pytest.raises(XLNetError, match="longer than the limit"):
            read("a.json", json.dumps([*records, {"text": "x" * 500}]), ["text"])


@given(st.sampled_from(sorted(SAVED_AS)), st.sampled_from([FIELDS, FIELDS[:1]]), st.data())
def test_a_damaged_file_is_read_or_refused_plainly(name, fields, data):
    with contextlib.suppress(XLNetError):
        records = read(name, data.draw(damaged(SAVED_AS[name])), fields)
        assert all(record.keys() == set(fields) for record in records)
