import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.text.packing import pack
from xlnet_tf.text.segments import cut_segments, uncut_length
from xlnet_tf.text.symbols import CLS_ID, SEP_ID


@given(st.lists(st.integers(9, 499), max_size=60), st.integers(5, 12))
def test_segments_hold_every_token_once_and_only_the_last_is_short(ids, max_seq_length):
    rows = [row["token_ids"].tolist() for row in cut_segments(ids, max_seq_length)]
    assert [token for row in rows for token in row[:-2]] == ids
    assert all(row[-2:] == [SEP_ID, CLS_ID] for row in rows)
    assert all(len(row) == max_seq_length for row in rows[:-1])
    assert len(rows[-1]) <= max_seq_length


@pytest.mark.parametrize("count", [1, 2, 5])
def test_one_token_more_than_the_uncut_length_needs_another_segment(count):
    ids = [9] * (uncut_length(8, count) - len(pack([])["token_ids"]))
    assert len(list(cut_segments(ids, 8))) == count
    assert len(list(cut_segments([*ids, 9], 8))) == count + 1
