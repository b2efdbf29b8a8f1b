import re

import pytest

from tests import support
from tests.pretraining_support import prose, write_corpus
from tfrecord_tools.train_vocabulary import main
from xlnet_tf import files
from xlnet_tf.text.symbols import CLS_ID, EOP_ID, SEP_ID, SPECIAL_SYMBOLS, UNK_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    one_long_line = "Żubr " * 1500
    return write_corpus(tmp_path_factory.mktemp("text"), prose(), one_long_line)


def test_the_vocabulary_is_xlnets_and_covers_long_lines(corpus):
    support.run(main, input_glob=corpus, sp_path="ram://learned/spiece.model", vocab_size=300)
    tokenizer = XLNetTokenizer.from_file("ram://learned/spiece.model")
    assert tokenizer.vocabulary_size == 300
    assert tokenizer.pieces(range(11)) == [*SPECIAL_SYMBOLS, ".", "("]
    assert tokenizer.pieces(tokenizer.encode("Żubr")) == ["▁Zubr"]
    assert EOP_ID in tokenizer.encode("the end<eop>")
    assert {SEP_ID, CLS_ID}.isdisjoint(tokenizer.encode("<sep> <cls>"))


def test_a_sample_is_seeded_and_uncased_text_has_no_capitals(corpus, tmp_path):
    flags = {"input_glob": corpus, "vocab_size": 200, "input_sentence_size": 120, "uncased": True}
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        support.run(main, sp_path=tmp_path / name, seed=seed, **flags)
    first, again, other = (files.read_bytes(tmp_path / name) for name in "abc")
    assert first == again != other
    assert UNK_ID in XLNetTokenizer(first).encode("T")


@pytest.mark.parametrize(("size", "bound"), [(32000, "at most"), (32, "at least")])
def test_a_size_that_does_not_suit_the_text_names_one_that_does(
    corpus, tmp_path, capsys, size, bound
):
    flags = {"input_glob": corpus, "sp_path": tmp_path / "spiece.model"}
    message = support.refusal(main, capsys, vocab_size=size, **flags)
    support.run(main, vocab_size=re.search(rf"{bound} (\d+)", message)[1], **flags)


def test_no_text_and_an_existing_file_are_refused(corpus, tmp_path, capsys):
    blank = write_corpus(tmp_path, "\n \n")
    assert "no text" in support.refusal(main, capsys, input_glob=blank, sp_path=tmp_path / "new")
    assert "exists" in support.refusal(main, capsys, input_glob=corpus, sp_path=blank / "0.txt")
    support.run(main, input_glob=corpus, sp_path=blank / "0.txt", vocab_size=200, overwrite=True)
    assert XLNetTokenizer.from_file(blank / "0.txt").vocabulary_size == 200


def test_dropping_the_marks_of_another_script_must_be_asked_for(tmp_path, capsys):
    flags = {"input_glob": support.ROOT / "tests/cases/marks-dropped.txt", "vocab_size": 45}
    message = support.refusal(main, capsys, sp_path=tmp_path / "a", **flags)
    assert "pass --keep_accents, " in message
    assert "pass --keep_accents=false" in message
    for keep in (True, False):
        support.run(main, sp_path=tmp_path / str(keep), keep_accents=keep, **flags)
    assert files.read_bytes(tmp_path / "True") != files.read_bytes(tmp_path / "False")
