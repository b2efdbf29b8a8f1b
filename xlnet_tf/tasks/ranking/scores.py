"""MAP, MRR and NDCG, as trec_eval and ir-measures compute them."""

from collections.abc import Mapping, Sequence

import numpy as np


def ranked(scores: Mapping[str, float]) -> list[str]:
    """Returns candidates' ids, best first. As in trec_eval, the greater id wins a tie."""
    return sorted(scores, key=lambda candidate: (scores[candidate], candidate), reverse=True)


def ranking_scores(rankings: Sequence[Sequence[int]], cutoff: int) -> dict[str, float]:
    """Returns means over the queries, in which one with no relevant candidate counts as 0.

    Args:
        rankings: For each query, its candidates' relevance in ranked order. From 1 up is relevant.
        cutoff: How many ranks NDCG reads.
    """
    means = np.mean([_query_scores(np.maximum(grades, 0), cutoff) for grades in rankings], axis=0)
    return dict(zip(("eval_map", "eval_mrr", f"eval_ndcg@{cutoff}"), means.tolist(), strict=True))


def _query_scores(gains: np.ndarray, cutoff: int) -> tuple[float, float, float]:
    relevant_ranks = np.flatnonzero(gains) + 1
    if not relevant_ranks.size:
        return 0.0, 0.0, 0.0
    precisions = np.arange(1, relevant_ranks.size + 1) / relevant_ranks
    discounts = 1 / np.log2(np.arange(min(cutoff, len(gains))) + 2)
    ideal = np.sort(gains)[::-1]
    ndcg = (gains[:cutoff] @ discounts) / (ideal[:cutoff] @ discounts)
    return precisions.mean(), precisions[0], ndcg
