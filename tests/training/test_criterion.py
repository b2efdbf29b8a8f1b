"""Smoothing, class weights and a teacher in each task's loss, on logits that stand for a model."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax, rel_entr, softmax
from sklearn.utils.class_weight import compute_class_weight

from xlnet_tf.data.rows import Padding
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.task import ClassificationTask
from xlnet_tf.tasks.ranking.options import RankingOptions
from xlnet_tf.tasks.ranking.reading import Candidate, Query
from xlnet_tf.tasks.ranking.task import RankingTask
from xlnet_tf.tasks.tagging.options import TaggingOptions
from xlnet_tf.tasks.tagging.tags import Sentence
from xlnet_tf.tasks.tagging.task import TaggingTask
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.criterion import Criterion
from xlnet_tf.training.options import LossOptions

LABELS = ("a", "b", "c")
OURS, THEIRS = np.random.default_rng(0).normal(0, 2, (2, 4, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def tokenizer(tiny_vocabulary):
    return XLNetTokenizer.from_file(tiny_vocabulary)


def texts(*labels):
    return [TextExample("a key", label=label) for label in labels]


def loss(task, examples, logits, teacher=None, **learning):
    """Returns the sum and the count. `logits` may be a function of the batch."""
    task = type(task)(dataclasses.replace(task.options, **learning), task.tokenizer)
    task.prepare_loss(examples)
    if teacher is None:
        encoded = [task.encode(example, training=True) for example in examples]
    else:
        encoded = map(task.encode_with_teacher, examples, teacher)
    batch = Padding(task.axes, task.max_length).collate([r for e in encoded for r in e.rows])
    outputs = tf.constant(logits(batch) if callable(logits) else logits)
    return [float(value) for value in task.loss(lambda inputs, seed: outputs, batch, None)]


def test_classes_equal_keras_and_scikit_learn(tokenizer):
    task, gold = ClassificationTask(ClassificationOptions(labels=LABELS), tokenizer), [0, 0, 1, 2]
    smoothed = keras.losses.categorical_crossentropy(np.eye(3)[gold], OURS, True, 0.2).numpy()
    balanced = compute_class_weight("balanced", classes=np.arange(3), y=gold)
    for given, weights in (("balanced", balanced), ("C:4, a=0.5", np.array([0.5, 1, 4]))):
        found = loss(task, texts(*"aabc"), OURS, label_smoothing=0.2, class_weights=given)
        assert found == pytest.approx([smoothed @ weights[gold], 4])


def test_of_several_labels_a_class_weighs_as_much_as_its_absence(tokenizer):
    task = ClassificationTask(ClassificationOptions(labels=LABELS, multi_label=True), tokenizer)
    applies = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]])
    targets = 0.8 * applies + 0.1
    each = np.logaddexp(0, OURS) - targets * OURS
    expected = (each * np.where(applies, [1, 3, 3], 1)).mean(1).sum()
    examples = texts(("a", "b"), ("a",), ("c",), ())
    found = loss(task, examples, OURS, label_smoothing=0.2, class_weights="balanced")
    assert found == pytest.approx([expected, 4])


def test_relevant_candidates_can_weigh_more(tokenizer):
    query = Query("", "name", [Candidate(str(i), "a key", grade) for i, grade in enumerate([2, 0])])
    task, logits = RankingTask(RankingOptions(), tokenizer), OURS[:2, :1]
    expected = -3 * np.log(expit(logits[0, 0])) - np.log(expit(-logits[1, 0]))
    assert loss(task, [query], logits, class_weights="relevant:3") == pytest.approx([expected, 2])


def test_smoothing_gives_padding_nothing():
    padded = np.pad(OURS, [(0, 0), (0, 2)], constant_values=-1e30)
    smoothing, gold = Criterion(smoothing=0.3), [0, 1, 2, 0]
    np.testing.assert_allclose(smoothing.softmax(gold, padded), smoothing.softmax(gold, OURS), 1e-6)


@pytest.mark.parametrize("kind", ["classes", "several", "number"])
def test_a_teacher_has_its_share_and_all_of_an_unlabelled_text(tokenizer, kind):
    labels, label = ((), 0.5) if kind == "number" else (LABELS, "b")
    settings = ClassificationOptions(labels=labels, multi_label=kind == "several")
    task = ClassificationTask(settings, tokenizer)
    ours, theirs = (logits[:2, : len(labels) or 1] for logits in (OURS, THEIRS))
    p, q = expit(theirs / 3), expit(ours / 3)
    distance = {
        "classes": 9 * rel_entr(softmax(theirs / 3, 1), softmax(ours / 3, 1)).sum(1),
        "several": 9 * (rel_entr(p, q) + rel_entr(1 - p, 1 - q)).mean(1),
        "number": np.square(theirs - ours)[:, 0],
    }[kind]
    alone, _ = loss(task, texts(label), ours[:1])
    found = loss(task, texts(label, None), ours, theirs, teacher_weight=0.8, teacher_temperature=3)
    assert found == pytest.approx([0.2 * alone + 0.8 * distance[0] + distance[1], 2], rel=1e-5)


def test_a_word_meets_its_own_weight_and_teacher_in_any_window(tokenizer):
    task = TaggingTask(TaggingOptions(labels=("KEY",), max_seq_length=6), tokenizer)
    words, tags = ["unbelievable", "key", "key", "zigzag"], ["O", "B-KEY", "I-KEY", "O"]
    sentences = [Sentence.of_words(words, tags), Sentence.of_words(words)]
    assert len(task.encode(sentences[0]).rows) > 1

    def same_everywhere(batch):
        return np.broadcast_to(OURS[0], (*batch["tags"].shape, 3))

    own = -log_softmax(OURS[0])[[0, 1, 2, 0]] @ [1, 5, 5, 1]
    distance = rel_entr(softmax(THEIRS, 1), softmax(OURS[0])).sum()
    learning = {"class_weights": "KEY:5", "teacher_temperature": 1}
    found = loss(task, sentences, same_everywhere, [THEIRS, THEIRS], **learning)
    assert found == pytest.approx([0.5 * own + 1.5 * distance, 8], rel=1e-5)


def test_a_label_may_hold_commas_and_colons():
    named = LossOptions(class_weights="a, b:2,c:d:1e-05").class_weights
    assert named == {"a, b": 2, "c:d": 1e-5}
    given = {"10:30, late": 2, 7: np.float32(0.5)}
    assert LossOptions(class_weights=given).class_weights == {"10:30, late": 2, "7": 0.5}


@pytest.mark.parametrize(
    ("labels", "learning", "message"),
    [
        (LABELS, {"class_weights": "even"}, "cannot read 'even'"),
        (LABELS, {"class_weights": "a:-1"}, "from 0 to"),
        (LABELS, {"class_weights": "a:nan"}, "cannot read"),
        (LABELS, {"class_weights": "d:2"}, "Unknown label 'd'"),
        (LABELS, {"class_weights": "a:2,A:3"}, "names 'a' twice"),
        (LABELS, {"class_weights": "a:0,b:0,c:0"}, "every class 0"),
        ((), {"class_weights": "balanced"}, "neither to regression"),
        ((), {"label_smoothing": 0.1}, "not apply to regression"),
    ],
)
def test_what_makes_no_sense_is_refused(tokenizer, labels, learning, message):
    task = ClassificationTask(
        ClassificationOptions(labels=labels, is_regression=not labels), tokenizer
    )
    with pytest.raises(XLNetError, match=message):
        loss(task, [], OURS, **learning)
