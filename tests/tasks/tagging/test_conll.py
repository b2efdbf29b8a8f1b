import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.damage import damaged
from xlnet_tf import files
from xlnet_tf.data.options import TaggedOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.tagging.conll import read_conll, write_conll
from xlnet_tf.tasks.tagging.reading import read_tagged

PATH = "ram://conll/a.conll"
SENTENCES = [
    (["José", "Lee", "said", '"', ";", "#"], ("B-PER", "I-PER", "O", "O", "O", "O")),
    (["#Paris", ",", "I", "7"], ("B-LOC", "O", "O", "O")),
]


def written(line="{word}\t{tag}\n", between="\n"):
    return between.join(
        "".join(
            line.format(word=word, tag=tag, number=number, quoted=word.replace('"', '""'))
            for number, (word, tag) in enumerate(zip(*sentence, strict=True), 1)
        )
        for sentence in SENTENCES
    )


def read(content, labels=None, tagged=True, **options):
    files.write_bytes(PATH, content if isinstance(content, bytes) else content.encode())
    sentences, *_ = read_tagged(PATH, TaggedOptions(**options), labels, tagged)
    return [(sentence.words, sentence.tags) for sentence in sentences]


SAVED_AS = {
    "tabs": written(),
    "spaces": written("  {word}   {tag} \n", "\n\n\n"),
    "lone tab": written(between="\t\n"),
    "windows": written("{word}\t{tag}\r\n", "\r\n").encode("utf-8-sig"),
    "utf-16": written().encode("utf-16"),
    "2003": "-DOCSTART- -X- O O\n\n" + written("{word} NN B-NP {tag}\n"),
    "numbered": written("{number}\t{word}\t{tag}\n"),
    "tag first": written("{tag}\t{word}\n"),
    "semicolons": written('"{quoted}";{tag}\n', ";\n"),
    "commas": written('"{quoted}",{tag}\n', ",\n"),
    "spreadsheet": written().replace('"', '""""'),
    "all quoted": written('"{quoted}"\t"{tag}"\n', '""\t""\n'),
    "empty column": written(',"{quoted}",{tag}\n', ",,\n"),
    "title": "My own corpus\nword\ttag\n" + written(),
    "comments": "# id = 1\n# text = Plan B\n" + written(between="\n# two\n# text = So do I\n"),
    "letter case": written().replace("I-PER", "i-per ").replace("\tO", "\to", 1),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(name):
    assert read(SAVED_AS[name]) == SENTENCES


def test_skipped_lines_are_counted(caplog):
    read(SAVED_AS["title"])
    assert f"skipped in {PATH}: 2. The first is line 1: 'My own corpus'" in caplog.text


def test_a_missing_word_and_missing_empty_lines_are_reported(caplog):
    assert read("a\tO\n\tO\n" + "b\tO\n" * 1000) == [(["a"] + ["b"] * 1000, ("O",) * 1001)]
    assert f"without a word skipped in {PATH}: 1. The first is line 2" in caplog.text
    assert "Very long sentences" in caplog.text


def test_other_letters_for_tags_are_understood():
    [(words, tags)] = read("New York\tU-LOC\na\tB_LOC\nb\tL-LOC\nc\tB\n")
    assert (words[0], tags) == ("New York", ("S-LOC", "B-LOC", "E-LOC", "B-ENTITY"))


def test_columns_can_be_chosen():
    content = written("x {word} {tag} O\n")
    assert read(content, word_column=2, tag_column=3) == SENTENCES


def test_words_alone_can_be_predicted():
    untagged = [(words, None) for words, _ in SENTENCES]
    assert read(written("{word}\n"), tagged=False) == untagged
    assert read(written("{word} NN\n"), tagged=False, word_column=1) == untagged


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (written().replace("said\tO", "said\t0"), "line 3: '0' is not a tag"),
        (written().replace("said\tO", "said"), "line 3: 'said' does not have .* 2 columns"),
        (written().replace("B-LOC", "B-LOK"), "line 8: Unknown label 'LOK'. Did you mean 'LOC'"),
        (written("{word}\n"), "no column of tags"),
        (written().encode("cp1252"), "line 1: .*encoding="),
        ("\n", "is empty"),
    ],
    ids=range(6),
)
def test_mistakes_are_named(content, message):
    with pytest.raises(XLNetError, match=f"{PATH}.*{message}"):
        read(content, labels=["LOC", "PER"])


WORDS = st.text("aé#,;'1-\xa0", min_size=1, max_size=4)
TAGGED = st.tuples(WORDS, st.sampled_from(["O", "B-a-b", "I-a-b", "E-X", "S-X"]))


@given(st.lists(st.lists(TAGGED, min_size=1, max_size=4), min_size=1, max_size=4))
def test_what_is_written_is_read_back(sentences):
    write_conll(PATH, sentences)
    found = read(files.read_bytes(PATH))
    assert [list(zip(*sentence, strict=True)) for sentence in found] == sentences


@given(st.sampled_from(sorted(SAVED_AS)), st.data())
def test_a_damaged_file_is_read_or_refused_plainly(name, data):
    with contextlib.suppress(XLNetError):
        for words, tags in read(data.draw(damaged(SAVED_AS[name]))):
            assert len(words) == len(tags)
            assert all(words)
            assert all(re.fullmatch(r"O|[BIES]-.+", tag) for tag in tags)


@pytest.mark.parametrize(
    ("split", "sizes"), [("train", (3394, 62730)), ("dev", (1009, 15733)), ("test", (1287, 23394))]
)
def test_wnut17_loses_no_word(shared, split, sizes):
    sentences, labels = read_conll(shared / f"data/ner/emerging.{split}.conll")
    assert (len(sentences), sum(len(sentence.spans) for sentence in sentences)) == sizes
    assert len(labels) == 6


def test_a_word_never_breaks_the_lines_that_are_written():
    write_conll(PATH, [[("a\tb", "O"), ("\n", "B-X"), (" ", "O"), ("c\u2028", "O")]])
    [(words, tags)] = read(files.read_bytes(PATH))
    assert (words, tags) == ([r"a\tb", r"\n", r"\x20", r"c\u2028"], ("O", "B-X", "O", "O"))
