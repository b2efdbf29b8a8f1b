import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.model.masks import Permutation
from xlnet_tf.pretraining.records.ranks import draw_ranks

SPECIAL_IDS = (3, 4)


@st.composite
def rows(draw):
    parts = draw(st.tuples(st.integers(1, 14), st.integers(1, 14)))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    ids = random.integers(3, 12, sum(parts), dtype=np.int32)
    is_masked = random.random(sum(parts)) < draw(st.sampled_from([0, 0.3, 1]))
    ranks = draw_ranks(random, parts, draw(st.integers(1, min(parts)))).astype(np.int32)
    return ids, is_masked, ranks, parts[0]


def permutation(ids, is_masked, ranks, reuse_len):
    return Permutation(ids[None], is_masked[None], ranks[None], reuse_len, SPECIAL_IDS)


@given(rows())
def test_at_any_depth_a_target_learns_all_before_it_and_nothing_else(row):
    ids, is_masked, ranks, reuse_len = row
    mask = np.asarray(permutation(*row).mask()[0])
    reaches = mask | np.eye(len(ids), dtype=bool)
    for _ in range(5):  # 32 layers of the content stream.
        reaches = reaches @ reaches
    known = mask @ reaches

    is_special = np.isin(ids, SPECIAL_IDS)
    part = np.arange(len(ids)) >= reuse_len
    for target in np.flatnonzero(is_masked & ~is_special):
        is_earlier = ~(is_masked | is_special) | (ranks < ranks[target])
        expected = np.where(part == part[target], is_earlier, part < part[target])
        assert not known[target, target]
        assert known[target].tolist() == expected.tolist()
    assert not reaches[:reuse_len, reuse_len:].any()


@given(rows(), st.integers(1, 30))
def test_targets_are_the_marked_ordinary_tokens_in_order(row, count):
    ids, is_masked, *_ = row
    expected = np.flatnonzero(is_masked & ~np.isin(ids, SPECIAL_IDS))[:count]
    padding = [0] * (count - len(expected))
    targets = permutation(*row).targets(count)
    assert np.asarray(targets.positions[0]).tolist() == [*expected, *padding]
    assert np.asarray(targets.ids[0]).tolist() == [*ids[expected], *padding]
    assert np.asarray(targets.weights[0]).tolist() == [1] * len(expected) + padding


def test_one_order_serves_every_block_of_a_part_and_earlier_blocks_come_first():
    first, second = np.split(draw_ranks(np.random.default_rng(0), (16, 24), 8), [16])
    for part in (first, second):
        blocks = part.reshape(-1, 8)
        assert sorted(blocks[0]) == list(range(8))
        assert (np.diff(blocks, axis=0) == 8).all()
    assert first[:8].tolist() != second[:8].tolist()
