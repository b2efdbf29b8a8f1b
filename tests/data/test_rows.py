import numpy as np

from xlnet_tf.data.batches import ShuffledBatches
from xlnet_tf.data.rows import Padding, bucket

AXES = {"ids": "OT", "label": ""}


def rows_of(lengths):
    return [
        {"ids": np.full((1 + n % 3, n), n, np.int32), "label": np.array(index, np.int32)}
        for index, n in enumerate(lengths)
    ]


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
