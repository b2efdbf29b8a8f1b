import dataclasses
import re

import pytest

import xlnet_tf
from tests import support
from tests.pretraining_support import create, prose, write_corpus
from tfrecord_tools.train_vocabulary import main
from xlnet_tf import files
from xlnet_tf.pretraining.records.record_set import find_records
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
    assert tokenizer.pieces(tokenizer.encode("Żubr")) == ["▁Żubr"]
    assert EOP_ID in tokenizer.encode("the end<eop>")
    assert {SEP_ID, CLS_ID}.isdisjoint(tokenizer.encode("<sep> <cls>"))


def test_a_sample_is_seeded_and_uncased_text_has_no_capitals(corpus, tmp_path):
    flags = {"input_glob": corpus, "vocab_size": 200, "input_sentence_size": 120, "uncased": True}
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        support.run(main, sp_path=tmp_path / name, seed=seed, **flags)
    first, again, other = (files.read_bytes(tmp_path / name) for name in "abc")
    assert first == again != other
    assert UNK_ID in XLNetTokenizer(first, uncased=False).encode("T")
    assert XLNetTokenizer(first).encode("The") == XLNetTokenizer(first).encode("the")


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


VIETNAMESE = "ma má mà mả mã mạ ba bá bà bả bã bạ la lá là lả lạ"


@pytest.mark.parametrize(("flags", "words"), [({}, 17), ({"keep_accents": False}, 3)])
def test_records_and_models_follow_the_marks_that_a_vocabulary_kept(tmp_path, flags, words):
    def distinct(tokenizer):
        return len({tuple(tokenizer.encode(word)) for word in VIETNAMESE.split()})

    corpus, path = write_corpus(tmp_path / "text", f"{VIETNAMESE}\n" * 20 + prose()), tmp_path / "v"
    support.run(main, input_glob=corpus, sp_path=path, vocab_size=200, **flags)
    assert distinct(XLNetTokenizer.from_file(path)) == words
    records = create(corpus, path, tmp_path / "records")
    assert distinct(find_records([records]).tokenizer()) == words
    config = dataclasses.replace(support.TINY, n_layer=1, n_token=200)
    release = support.write_release(tmp_path / "release", path, config)
    assert distinct(XLNetTokenizer.from_checkpoint(release)) == words
    if not flags:
        rows = [{"text": word, "label": word[0]} for word in VIETNAMESE.split()]
        new = {"model_config_path": release / "xlnet_config.json", "spiece_model_file": path}
        run = xlnet_tf.fine_tune(
            "classification", rows, model_dir=tmp_path / "run", train_steps=1, **new
        )
        assert distinct(XLNetTokenizer.from_checkpoint(run.model_dir)) == words


def test_japanese_keeps_its_voicing_marks(tmp_path):
    text = support.ROOT / "tests/cases/marks-dropped.txt"
    support.run(main, input_glob=text, sp_path=tmp_path / "v", vocab_size=45)
    tokenizer = XLNetTokenizer.from_file(tmp_path / "v")
    assert tokenizer.decode(tokenizer.encode("ガラスとカラス")) == "ガラスとカラス"
