import gzip
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.options import CorpusOptions
from xlnet_tf.pretraining.writing import corpus

TEXT = "\nCafé one.\n  Two\x85still two. \n\n \t\nLast"
SENTENCES = ["", "Café one.", "Two\x85still two.", "", "", "Last"]


def read(content, **options):
    path = "ram://text/corpus.txt" + ".gz" * content.startswith(b"\x1f\x8b")
    files.write_bytes(path, content)
    return list(corpus.read_sentences(path, CorpusOptions(**options)))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_however_it_was_saved_the_lines_are_the_same(encoding, newline, pack):
    assert read(pack(TEXT.replace("\n", newline).encode(encoding))) == SENTENCES


def test_a_legacy_encoding_is_refused_until_it_is_named():
    with pytest.raises(XLNetError, match=r"corpus.txt, line 2: .*encoding="):
        read(TEXT.encode("latin-1"))
    assert read(TEXT.encode("latin-1"), encoding="latin-1") == SENTENCES


@pytest.mark.parametrize("kept", [5, -5])
def test_a_cut_gzip_file_is_refused(kept):
    with pytest.raises(XLNetError, match="cut off"):
        read(gzip.compress(TEXT.encode())[:kept])


def test_joining_lines_gives_back_the_sentences():
    first = [
        "Mr. Brown met J. Smith at 5 p.m. on the 3.5 km road.",
        '"Is it far?" he asked.',
        "No!",
    ]
    text = f"{textwrap.fill(' '.join(first), 17)}\n\n\nA title\n\n今天下雨。明天呢？\n"
    expected = [*first, "", "", "A title", "", "今天下雨。", "明天呢？"]
    assert read(text.encode(), join_lines=True) == expected


@given(st.text('aB.?" \n。'))
def test_joining_lines_loses_no_text_and_no_blank_line(text):
    plain, joined = read(text.encode()), read(text.encode(), join_lines=True)
    assert "".join(joined).replace(" ", "") == "".join(plain).replace(" ", "")
    assert joined.count("") == plain.count("")


def test_a_paragraph_without_full_stops_is_not_held_whole():
    assert max(map(len, read(b"and so on\n" * 5000, join_lines=True))) < 11_000


def test_finding_files(tmp_path):
    for name in ("b.txt", "a.txt", "deep/c.gz", "deep/.hidden", "odd, [1].md"):
        files.write_bytes(tmp_path / name, b"")

    def found(pattern):
        return [path.removeprefix(f"{tmp_path}/") for path in corpus.find_files(str(pattern))]

    assert found(tmp_path) == ["a.txt", "b.txt", "deep/c.gz", "odd, [1].md"]
    assert found(f"{tmp_path}/deep,{tmp_path}/*.txt") == ["a.txt", "b.txt", "deep/c.gz"]
    assert found(tmp_path / "odd, [1].md") == ["odd, [1].md"]
    with pytest.raises(XLNetError, match=r"No files match .*missing/\*"):
        found(f"{tmp_path}/*.txt,{tmp_path}/missing/*")


PROSE = ["Well, it rained.", "Still, 1,000 came; few left.", '"So," he said, "go."']


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.tsv"])
def test_prose_is_no_table_under_any_name(tmp_path, name):
    (path := tmp_path / name).write_text("\n".join(PROSE))
    assert list(corpus.read_sentences(str(path), CorpusOptions())) == PROSE


def test_one_column_needs_no_header(tmp_path):
    (path := tmp_path / "a.csv").write_text('"Well,it rained."\nFew came.\n"Go,""now""."\n')
    found = list(corpus.read_sentences(str(path), CorpusOptions()))
    assert found == ["Well,it rained.", "Few came.", 'Go,"now".']


@pytest.mark.parametrize("name", ["a.txt", "a.csv"])
@pytest.mark.parametrize("mark", [",", "\t", ";", ", "])
def test_a_table_is_never_read_as_whole_lines(tmp_path, name, mark):
    (path := tmp_path / name).write_text("id|body\n1|It rained.\n2|Few came.\n".replace("|", mark))

    def sentences(**options):
        return list(corpus.read_sentences(str(path), CorpusOptions(**options)))

    with pytest.raises(
        XLNetError, match=r"Choose from: id, body. Set text_column.*delimiter='none'"
    ):
        sentences()
    assert sentences(text_column="body") == ["It rained.", "", "Few came.", ""]
    assert sentences(delimiter="none") == path.read_text().splitlines()
