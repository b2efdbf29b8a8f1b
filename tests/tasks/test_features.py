import logging

from xlnet_tf.config.classification import ClassificationSettings
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.task import ClassificationTask
from xlnet_tf.tasks.features import training_rows
from xlnet_tf.text.tokenizer import XLNetTokenizer

EXAMPLES = [TextExample("A Name " * 9, label="a"), TextExample("a key", label="b")]


def test_a_cache_serves_only_what_made_it(tiny_vocabulary, tmp_path, caplog):
    caplog.set_level(logging.INFO, "xlnet_tf")

    def was_cached(examples=EXAMPLES, read=True, **changed):
        settings = ClassificationSettings(**{"labels": ("a", "b"), "max_seq_length": 8} | changed)
        task = ClassificationTask(settings, XLNetTokenizer.from_file(tiny_vocabulary))
        caplog.clear()
        assert len(training_rows(task, examples, str(tmp_path), read)) == 2
        assert "truncated" in caplog.text  # Said again when the rows come from the cache.
        return "Using the features" in caplog.text

    assert [was_cached(), was_cached(), was_cached(read=False)] == [False, True, False]
    assert not was_cached([EXAMPLES[0], EXAMPLES[1]._replace(label="a")])
    for changed in ({"uncased": True}, {"max_seq_length": 9}, {"labels": ("b", "a")}):
        assert not was_cached(**changed)


def test_features_of_the_2019_code_are_said_to_be_unread(tiny_vocabulary, tmp_path, caplog):
    caplog.set_level(logging.INFO, "xlnet_tf")
    (tmp_path / "spiece.model.len-128.train.tf_record").touch()
    settings = ClassificationSettings(labels=("a", "b"))
    training_rows(
        ClassificationTask(settings, XLNetTokenizer.from_file(tiny_vocabulary)),
        EXAMPLES,
        str(tmp_path),
    )
    assert "features of the 2019 code" in caplog.text
