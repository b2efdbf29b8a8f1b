import collections
import dataclasses

import numpy as np
import pytest

from tests.pretraining_support import SMALL, create, prose, write_corpus
from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.records.reader import TrainingSource, evaluation_batches
from xlnet_tf.pretraining.records.record_file import BATCHES_PER_OFFSET
from xlnet_tf.pretraining.records.record_set import find_records

REUSE = SMALL["reuse_len"]


@pytest.fixture
def records(id_records):
    return find_records([str(id_records)])


def source(records, batch_size, perm_size=REUSE, seed=0):
    return TrainingSource(records, batch_size, 500, perm_size, seed)


def assert_same(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def every_record(records, name="token_ids"):
    return {row.tobytes() for b in evaluation_batches(records, 8, 500, REUSE) for row in b[name]}


@pytest.mark.parametrize("batch_size", [1, 3, 4, 8, 12, 16, 40])
def test_at_any_batch_size_an_epoch_has_every_record_and_rows_go_on(records, batch_size):
    read = source(records, batch_size)
    batches = [read(step, range(batch_size)) for step in range(read.steps_per_epoch)]
    seen = [row.tobytes() for batch in batches for row in batch["token_ids"]]
    assert set(seen) == every_record(records)
    assert len(seen) - records.num_records < batch_size

    ids, continues = (np.stack([b[name] for b in batches]) for name in ("token_ids", "continues"))
    goes_on = ids[1:, :, 0] == ids[:-1, :, REUSE]
    assert goes_on[continues[1:]].all()
    assert not continues[0].any()
    assert np.count_nonzero(~continues[1:]) <= 2 * 8  # Once for each column of each file.


def test_a_smaller_batch_has_both_directions(records):
    assert source(records, 2)(0, range(2))["backward"].tolist() == [False, True]


def test_rows_depend_only_on_seed_step_and_row(records):
    whole = source(records, 12)
    steps = 2 * whole.steps_per_epoch + 2
    expected = [whole(step, range(12)) for step in range(steps)]
    for rows in (range(3), range(3, 9), range(11, 12)):
        resumed = source(records, 12)
        for step in range(7, steps):
            assert_same(resumed(step, rows), {k: v[rows] for k, v in expected[step].items()})
    assert {str(value.dtype) for value in expected[0].values()} == {"int32", "bool"}


def test_permutations_are_fresh_unless_the_stored_ones_are_asked_for(records):
    def ranks(read):
        steps = range(2 * read.steps_per_epoch)
        return {row.tobytes() for step in steps for row in read(step, range(8))["ranks"]}

    assert ranks(source(records, 8, perm_size=None)) == every_record(records, "ranks")
    fresh = ranks(source(records, 8))
    assert len(fresh) == 2 * records.num_records
    assert fresh.isdisjoint(ranks(source(records, 8, seed=1)))


@pytest.mark.parametrize("has_ranks", [True, False])
def test_evaluation_sees_the_same_at_any_batch_size(records, has_ranks):
    shards = [
        dataclasses.replace(shard, file=dataclasses.replace(shard.file, has_ranks=has_ranks))
        for shard in records.shards
    ]

    def seen(batch_size):
        batches = evaluation_batches(type(records)(tuple(shards)), batch_size, 500, REUSE)
        return collections.Counter(
            tuple(batch[name][row].tobytes() for name in batch)
            for batch in batches
            for row in np.flatnonzero(batch["is_masked"].any(axis=1))
        )

    assert seen(3) == seen(8) == seen(11)
    assert seen(3).total() == records.num_records


def test_resuming_starts_at_a_stored_offset_also_in_a_bucket(tiny_vocabulary, tmp_path):
    files.write_bytes("ram://reader/text/0.txt", prose(count=400).encode())
    files.write_bytes("ram://reader/spiece.model", tiny_vocabulary.read_bytes())
    create("ram://reader/text", "ram://reader/spiece.model", "ram://reader/out", bsz_per_host=2)
    local = create(
        write_corpus(tmp_path, prose(count=400)), tiny_vocabulary, tmp_path / "out", bsz_per_host=2
    )
    [path] = local.glob("tfrecords/*.tfrecords")
    path.write_bytes(b"damage" + path.read_bytes()[6:])  # Seen only by one who reads from the top.

    step = BATCHES_PER_OFFSET + 3
    remote = source(find_records(["ram://reader/out"]), 2)
    *_, expected = (remote(earlier, range(2)) for earlier in range(step + 1))
    assert_same(source(find_records([str(local)]), 2)(step, range(2)), expected)


def test_ids_beyond_the_model_and_too_large_a_batch_are_refused(records):
    with pytest.raises(XLNetError, match=r"\.tfrecords .* the id 4\d\d, and there are only 100"):
        TrainingSource(records, 8, 100, REUSE, 0)(0, range(8))
    with pytest.raises(XLNetError, match="A batch of 9000 needs more"):
        source(records, 9000)
