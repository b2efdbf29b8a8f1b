import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from tests import support
from xlnet_tf.data.rows import Padding
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.tasks.ranking.options import RankingOptions
from xlnet_tf.tasks.ranking.reading import Candidate, Query
from xlnet_tf.tasks.ranking.task import RankingTask
from xlnet_tf.text.tokenizer import XLNetTokenizer


@pytest.fixture(scope="module")
def tokenizer(tiny_vocabulary):
    return XLNetTokenizer.from_file(tiny_vocabulary)


def listwise(tokenizer, size):
    return RankingTask(RankingOptions(ranking_loss="listwise", list_size=size), tokenizer)


def query(grades):
    """Each candidate can be told by its length."""
    return Query("q", "the", [Candidate(str(n), "the " * n, g) for n, g in enumerate(grades)])


@given(st.lists(st.sampled_from([0, 0, 0, 1, 2]), min_size=1, max_size=25), st.integers(2, 8))
def test_lists_hold_every_candidate_and_each_has_a_relevant_one(tokenizer, grades, size):
    task = listwise(tokenizer, size)
    rows = task.encode(query(grades), training=True).rows
    assert bool(rows) == (len(set(grades)) > 1) != bool(task.notes)
    seen = set()
    for row in rows:
        members = row["list_padding_mask"].sum(1) - 4
        assert len(set(members)) == len(members) <= size
        assert row["list_relevance"].tolist() == [grades[member] for member in members]
        assert row["list_relevance"].any()
        seen.update(members)
    assert seen == set(range(len(grades)) if rows else ())


@pytest.mark.parametrize("skip_padding", [False, True])
def test_the_listwise_loss_ignores_the_padding_of_shorter_lists(tokenizer, skip_padding):
    task = listwise(tokenizer, 8)
    padding = Padding(task.axes, 128)
    model = task.build_model(XLNetBackbone(support.TINY, init_std=0.3, skip_padding=skip_padding))
    expected, rows = 0, []
    for grades in ([0, 2, 1, 0], [1, 0]):
        logits = model(padding.collate(task.encode(query(grades)).rows)).numpy()[:, 0]
        expected -= np.dot(grades, log_softmax(logits)) / sum(grades)
        rows += task.encode(query(grades), training=True).rows
    total, count = task.loss(model, padding.collate(rows), None)
    assert (float(total), float(count)) == (pytest.approx(expected, abs=1e-5), 2)
