import numpy as np
import pytest

from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.request import MultiTaskOptions
from xlnet_tf.jobs.task_list import TaskList
from xlnet_tf.task import Encoded
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.task import ClassificationTask
from xlnet_tf.text.tokenizer import XLNetTokenizer


@pytest.fixture(scope="module")
def task(tiny_vocabulary):
    tokenizer = XLNetTokenizer.from_file(tiny_vocabulary)
    return lambda **settings: ClassificationTask(ClassificationOptions(**settings), tokenizer)


def test_a_model_that_does_not_say_takes_one_text_or_two(task):
    inputs = ["a", ("a", "b"), {"text": "a"}, {"text": "a", "text_pair": "b"}]
    assert [task().example(value).text_pair for value in inputs] == [None, "b", None, "b"]
    with pytest.raises(XLNetError, match="needs text,"):
        task(pair=False).example(("a", "b"))


@pytest.mark.parametrize(
    ("multi_label", "threshold", "label"),
    [(False, 0.5, "b"), (False, 1, "a"), (True, 0, ["a", "b"]), (True, 1.5, ["b"]), (True, 2, [])],
)
def test_the_threshold_decides(task, multi_label, threshold, label):
    chooser = task(labels=("a", "b"), multi_label=multi_label, predict_threshold=threshold)
    answer = chooser.decode(None, Encoded([]), [{"logits": np.array([1.0, 2.0])}])
    assert answer["label"] == label
    by_label = dict(zip("ab", answer["probabilities"], strict=True))
    assert np.ravel(answer["score"]).tolist() == [by_label[name] for name in label]


@pytest.mark.parametrize(
    ("metric", "is_lower_better"),
    [("eval_loss", True), ("eval_f1/card_loss", False), ("eval_recall/eval_loss", False)],
)
def test_only_the_loss_is_minimised(tiny_vocabulary, metric, is_lower_better):
    task = ClassificationTask(ClassificationOptions(), XLNetTokenizer.from_file(tiny_vocabulary))
    several = TaskList({"loss": task}, MultiTaskOptions())
    assert TaskList({"": task}).goal(metric).lower_is_better == is_lower_better
    assert several.goal(f"loss/{metric}").lower_is_better == is_lower_better
    assert not several.goal(None).lower_is_better
