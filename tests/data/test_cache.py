import io
import json

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests.data.damage import ANY_JSON, damaged
from xlnet_tf import files
from xlnet_tf.data import cache
from xlnet_tf.data.row_tables import RowTable

PATH = "ram://features/a.tfrecord"


def write(*records):
    with files.staged(PATH) as temporary, tf.io.TFRecordWriter(temporary) as writer:
        for record in records:
            writer.write(record)


@given(st.data())
def test_a_damaged_cache_is_read_right_or_made_again(data):
    cache.write(PATH, cache.Features(RowTable.of([{"ids": np.arange(5)}]), {"Cut": 1}))
    files.write_bytes(PATH, data.draw(damaged(files.read_bytes(PATH))))
    if features := cache.read(PATH):
        [row] = features.rows
        assert row["ids"].tolist() == [0, 1, 2, 3, 4]
        assert features.notes == {"Cut": 1}


@given(ANY_JSON.map(json.dumps) | st.binary(max_size=4), st.lists(st.binary(max_size=4)))
def test_a_file_of_other_records_is_made_again(header, records):
    write(header, *records)
    assert cache.read(PATH) is None


def test_a_pickle_in_a_cache_is_never_loaded():
    npy, example = io.BytesIO(), tf.train.Example()
    np.save(npy, np.array([{}]), allow_pickle=True)
    example.features.feature["ids"].bytes_list.value.extend([npy.getvalue()] * 2)
    write(json.dumps({"tables": 1, "notes": {}}), example.SerializeToString())
    assert cache.read(PATH) is None
