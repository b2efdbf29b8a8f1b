import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.tasks.ranking.scores import ranked, ranking_scores

CANDIDATES = st.tuples(st.integers(0, 3), st.sampled_from([-1.0, 0.0, 0.25, 2.0]))
QUERIES = st.lists(st.lists(CANDIDATES, min_size=1, max_size=12), min_size=1, max_size=4)


def test_a_query_with_nothing_relevant_counts_as_zero():
    scores = ranking_scores([[0, 2, -1, 1], [0, 0]], cutoff=2)
    ndcg = (2 / math.log2(3)) / (2 + 1 / math.log2(3))
    assert scores == pytest.approx({"eval_map": 0.25, "eval_mrr": 0.25, "eval_ndcg@2": ndcg / 2})


@given(QUERIES, st.integers(1, 10))
def test_scores_equal_ir_measures_with_ties(queries, cutoff):
    ir = pytest.importorskip("ir_measures")
    qrels, run = (
        {f"q{q}": {f"d{d}": pair[side] for d, pair in enumerate(c)} for q, c in enumerate(queries)}
        for side in (0, 1)
    )
    measures = [ir.AP, ir.RR, ir.nDCG @ cutoff]
    expected = ir.calc_aggregate(measures, qrels, run)
    scores = ranking_scores([[qrels[q][d] for d in ranked(run[q])] for q in run], cutoff)
    assert list(scores.values()) == pytest.approx([expected[m] for m in measures], abs=1e-12)
