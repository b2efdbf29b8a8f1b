import itertools

import tensorflow as tf

from xlnet_tf.tasks.tagging.endpoint import _in_iob2
from xlnet_tf.tasks.tagging.options import TaggingOptions
from xlnet_tf.tasks.tagging.scores import to_iob2


def test_an_export_starts_entities_as_predict_does():
    names = TaggingOptions(labels=("X", "Y")).logit_names
    sentences = list(itertools.product(range(len(names)), repeat=3))
    rows = tf.repeat(tf.range(len(sentences)), 3)
    found = _in_iob2(tf.reshape(sentences, [-1]), rows).numpy()
    expected = [tag for sentence in sentences for tag in to_iob2([names[i] for i in sentence])]
    assert [names[index] for index in found] == expected
