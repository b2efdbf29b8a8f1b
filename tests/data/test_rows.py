import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.data import cache
from xlnet_tf.data.batches import ShuffledBatches
from xlnet_tf.data.row_tables import MappedTable, RowTable, in_tables
from xlnet_tf.data.rows import Padding, bucket

AXES = {"ids": "OT", "label": ""}


def rows_of(lengths):
    return [
        {"ids": np.full((1 + n % 3, n), n, np.int32), "label": np.array(index, np.int32)}
        for index, n in enumerate(lengths)
    ]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12))
def test_a_table_gives_its_rows_back(lengths):
    rows = rows_of(lengths)
    np.testing.assert_equal(list(MappedTable(in_tables(rows, 5))), rows)


def test_more_rows_than_a_table_or_a_release_of_pages_come_back_from_the_cache(tmp_path):
    rows = [{"ids": np.arange(n % 7, dtype=np.int32), "label": np.float32(n)} for n in range(5000)]
    cache.write(str(tmp_path / "a"), cache.Features(MappedTable(in_tables(rows)), {}))
    np.testing.assert_equal(list(cache.read(str(tmp_path / "a")).rows), rows)


def test_a_batch_is_as_long_as_its_longest_row_or_its_bucket():
    rows = rows_of([1, 2])
    assert Padding(AXES, 50).collate(rows)["ids"].tolist() == [
        [[1, 0], [1, 0], [0, 0]],
        [[2, 2], [2, 2], [2, 2]],
    ]
    assert Padding(AXES, 50, bucket).collate(rows)["ids"].shape == (2, 3, 32)
    assert Padding(AXES, 50, bucket).collate(rows_of([33]))["ids"].shape == (1, 1, 50)
    assert sorted({bucket(n) for n in range(1, 513)}) == [32, 64, 128, 192, 256, 384, 512]


def test_each_pass_has_every_row_once_whatever_the_padding_or_the_share():
    rows = rows_of(range(1, 11))
    batches = ShuffledBatches(rows, Padding(AXES, 50), 4, seed=1)
    seen = np.concatenate([batches(step, range(4))["label"] for step in range(5)]).tolist()
    assert sorted(seen[:10]) == sorted(seen[10:]) == list(range(10))
    assert seen[:10] != seen[10:]
    padded = ShuffledBatches(rows, Padding(AXES, 50, at_least={"T": 50}), 4, seed=1)
    assert padded(2, range(1, 4))["label"].tolist() == seen[9:12]


@pytest.mark.parametrize("kept", [0, 10, 0.5, -1])
def test_a_cache_that_is_cut_off_is_not_used(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(cache, "ROWS_A_TABLE", 2)
    path, rows = tmp_path / "features", rows_of([3, 1, 4])
    cache.write(str(path), cache.Features(RowTable.of(rows), {"cut": 1}))
    features = cache.read(str(path))
    np.testing.assert_equal(list(features.rows), rows)
    assert features.notes == {"cut": 1}
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2 if kept == 0.5 else kept])
    assert cache.read(str(path)) is None
