import tempfile
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.data.damage import damaged
from tests.data.test_rows import rows_of
from xlnet_tf.data.row_files import RowFiles


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12))
def test_rows_come_back_as_they_were_written(lengths):
    with tempfile.TemporaryDirectory() as folder:
        np.testing.assert_equal(
            list(RowFiles.write(Path(folder), rows_of(lengths))), rows_of(lengths)
        )


def test_they_do_after_their_pages_were_released(tmp_path):
    rows = [{"ids": np.arange(n % 7, dtype=np.int32), "label": np.float32(n)} for n in range(500)]
    RowFiles.write(tmp_path, rows)
    np.testing.assert_equal(list(RowFiles.open(tmp_path)), rows)


@given(st.data())
def test_a_damaged_cache_is_read_right_or_made_again(data):
    with tempfile.TemporaryDirectory() as name:
        RowFiles.write(folder := Path(name), [{"ids": np.arange(5)}], lambda: {"Cut": 1})
        path = data.draw(st.sampled_from(sorted(folder.iterdir())))
        path.write_bytes(data.draw(damaged(path.read_bytes())))
        if rows := RowFiles.open(folder):
            assert [row["ids"].tolist() for row in rows] == [[0, 1, 2, 3, 4]]
            assert rows.notes == {"Cut": 1}
