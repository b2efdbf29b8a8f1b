"""Training neither goes ahead on data that it would misread, nor reorders listed classes."""

import pytest

import xlnet_tf
from tests.pretraining_support import create, write_corpus
from tests.support import ROOT
from xlnet_tf import XLNetError

CASES = ROOT / "tests/cases"


@pytest.mark.slow
def test_listed_labels_keep_their_order_and_second_texts_are_learned(quick, tmp_path):
    (train := tmp_path / "a.csv").write_text("text,Text_Pair,label\na,b,1\nc,d,None\ne,f,0\n")
    options = quick | {"model_dir": tmp_path / "run", "labels": ["None", 1, 0, "rare"]}
    model = xlnet_tf.fine_tune("classification", train, **options).load()
    assert list(map(str, model.labels)) == ["None", "1", "0", "rare"]
    first, second = model.predict([("a", "b"), ("a", "a list")])
    assert first["logits"] != second["logits"]


def test_text_that_is_mostly_unknown_is_refused(quick, tmp_path):
    options = quick | {"model_dir": tmp_path, "text_column": "text_a"}
    with pytest.raises(XLNetError, match="lacks 100% of the words"):
        xlnet_tf.fine_tune("classification", CASES / "unknown-script.tsv", **options)


def test_records_of_another_vocabulary_of_the_same_size_are_refused(tmp_path):
    case = CASES / "same-size-vocabulary"
    records = create(case / "corpus.txt", case / "new.model", tmp_path / "records")
    options = {"init_checkpoint": case / "model", "model_dir": tmp_path / "run", "train_steps": 1}
    with pytest.raises(XLNetError, match="47 ids mean other pieces"):
        xlnet_tf.pretrain(record_info_dir=records, spiece_model_file=case / "new.model", **options)
    with pytest.raises(XLNetError, match="not the vocabulary"):
        xlnet_tf.pretrain(record_info_dir=records, **options)


def test_records_of_two_of_three_tasks_are_refused(quick, tiny_vocabulary, tmp_path):
    corpus = write_corpus(tmp_path / "text", *["A list of names.\n" * 100] * 3)
    for task in (0, 2):
        records = create(corpus, tiny_vocabulary, tmp_path / "records", num_task=3, task=task)
    options = {"init_checkpoint": quick["init_checkpoint"], "train_steps": 1}
    with pytest.raises(XLNetError, match=r"some text is missing.* task=1"):
        xlnet_tf.pretrain(record_info_dir=records, model_dir=tmp_path / "run", **options)
