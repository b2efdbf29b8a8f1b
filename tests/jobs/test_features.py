import logging

from xlnet_tf.jobs import features
from xlnet_tf.jobs.features import training_rows
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.task import ClassificationTask
from xlnet_tf.text.tokenizer import XLNetTokenizer

EXAMPLES = [TextExample("A Name " * 9, label="a"), TextExample("a key", label="b")]


def test_a_cache_serves_only_what_made_it(tiny_vocabulary, tmp_path, caplog):
    caplog.set_level(logging.INFO, "xlnet_tf")

    def was_cached(examples=EXAMPLES, read=True, **changed):
        settings = ClassificationOptions(**{"labels": ("a", "b"), "max_seq_length": 8} | changed)
        task = ClassificationTask(settings, XLNetTokenizer.from_file(tiny_vocabulary))
        caplog.clear()
        assert len(training_rows(task, examples, str(tmp_path), read)) == 2
        assert "truncated" in caplog.text  # Said again when the rows come from the cache.
        return "Using the features" in caplog.text

    assert [was_cached(), was_cached(), was_cached(read=False)] == [False, True, False]
    assert not was_cached([EXAMPLES[0], EXAMPLES[1]._replace(label="a")])
    for changed in ({"uncased": True}, {"max_seq_length": 9}, {"labels": ("b", "a")}):
        assert not was_cached(**changed)


def test_the_cache_is_bounded_and_keeps_what_was_used_last(tiny_vocabulary, tmp_path, monkeypatch):
    def entries_after(length):
        options = ClassificationOptions(labels=("a", "b"), max_seq_length=length)
        task = ClassificationTask(options, XLNetTokenizer.from_file(tiny_vocabulary))
        training_rows(task, EXAMPLES, str(tmp_path))
        return {path.name for path in tmp_path.iterdir()} - {"a user's file"}

    (tmp_path / "a user's file").touch()
    monkeypatch.setattr(features, "MOST_ENTRIES", 2)
    first = entries_after(8)
    entries_after(9)
    entries_after(8)
    assert len(kept := entries_after(10)) == 2
    assert first < kept
    monkeypatch.setattr(features, "MOST_BYTES", 1)
    assert len(entries_after(11)) == 1
    assert (tmp_path / "a user's file").exists()
