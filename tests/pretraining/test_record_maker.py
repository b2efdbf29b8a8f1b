"""The stream here is 10, 11, 12, ..., so that each id tells where it came from."""

import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.pretraining.options import ShardOptions
from xlnet_tf.pretraining.writing.record_maker import RecordMaker
from xlnet_tf.pretraining.writing.targets import draw_targets
from xlnet_tf.pretraining.writing.token_stream import TokenStream
from xlnet_tf.text.symbols import CLS_ID, SEP_ID

FIRST_ID = 10


@st.composite
def settings(draw):
    reuse_len, pair_len = draw(st.integers(1, 12)), draw(st.integers(5, 14))
    return ShardOptions(
        seq_len=reuse_len + pair_len,
        reuse_len=reuse_len,
        num_predict=draw(st.integers(1, 2 * min(reuse_len, pair_len))),
        bi_data=draw(st.booleans()),
        bsz_per_host=4,
        num_core_per_host=draw(st.sampled_from([1, 2])),
        seed=draw(st.integers(0, 100)),
    )


@given(settings(), st.integers(104, 200), st.sampled_from([0, 0.05, 0.3, 1]))
def test_every_record_is_cut_from_its_row_as_specified(options, length, boundary_rate):
    is_boundary = np.random.default_rng(options.seed).random(length + 1) < boundary_rate
    is_boundary[[0, -1]] = True
    with tempfile.TemporaryDirectory() as folder:
        np.arange(FIRST_ID, FIRST_ID + length, dtype=np.int32).tofile(Path(folder, "ids"))
        np.flatnonzero(is_boundary).tofile(Path(folder, "boundaries"))
        maker = RecordMaker(TokenStream(folder, length), options, np.ones(FIRST_ID + length, bool))
        features = maker.features(first_batch=0)

    rows = np.arange(maker.num_rows * maker.row_length).reshape(maker.num_rows, -1) + FIRST_ID
    if options.bi_data:
        rows = np.vstack([[*part, *part[:, ::-1]] for part in np.split(rows, options.cores)])
    assert len(features["input"]) == 4 * maker.num_batch > 0
    for number in range(len(features["input"])):
        record = {name: values[number].tolist() for name, values in features.items()}
        check_record(record, rows[number % 4].tolist(), number // 4, is_boundary, options)


def check_record(record, row, batch, is_boundary, options):
    ids, reuse_len, backward = record["input"], options.reuse_len, row[0] > row[1]
    start, first_sep = batch * reuse_len, ids.index(SEP_ID)
    b_start, b_length = row.index(ids[first_sep + 1]), len(ids) - first_sep - 3
    assert first_sep > reuse_len
    assert ids == [*row[start:][:first_sep], SEP_ID, *row[b_start:][:b_length], SEP_ID, CLS_ID]
    after = [*row[start + 1 :][:first_sep], *row[b_start:][: b_length + 1], CLS_ID, CLS_ID]
    assert record["target"] == after
    assert record["seg_id"] == [0] * (first_sep + 1) + [1] * (b_length + 1) + [2]
    assert record["backward"] == [backward]
    assert b_start == 0 or is_boundary[row[b_start] - FIRST_ID + backward]
    if record["label"] == [1]:
        assert start + first_sep <= b_start < start + len(ids) - 3
    marks = record["is_masked"]
    assert (sum(marks[:reuse_len]), sum(marks[reuse_len:])) == options.part_targets


def test_spans_begin_at_words_and_are_short_more_often_than_long():
    starts_word = np.tile(np.arange(400) % 7 == 0, (2000, 1))
    marks = draw_targets(np.random.default_rng(0), starts_word, 12, alpha=6, beta=1)
    assert starts_word[np.diff(marks.astype(int), prepend=0) == 1].all()
    first_spans = [row[row.argmax() :].argmin() for row in marks]
    odds = 1 / np.arange(1, 6)
    np.testing.assert_allclose(np.bincount(first_spans)[1:] / 2000, odds / odds.sum(), atol=0.03)
