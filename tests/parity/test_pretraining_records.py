"""Our records beside those that the 2019 code wrote from the same text."""

import numpy as np
import pytest
import scipy.stats

from tests import support
from tests.pretraining_support import create, features, record_bytes
from xlnet_tf.pretraining.records.record_set import find_records

REUSE = 32


@pytest.fixture(scope="module")
def folders(shared, tmp_path_factory):
    original = shared / "golden/records"
    flags = support.read_json(original / "corpus_info.json")
    for name in ("vocab_size", "sp_path", "input_glob"):
        del flags[name]
    text, vocabulary = shared / "data/corpus/books/valid", shared / "golden/release/spiece.model"
    return create(text, vocabulary, tmp_path_factory.mktemp("ours"), **flags), original


@pytest.fixture(scope="module")
def both(folders):
    return [features(folder) for folder in folders]


def labels(records):
    return records["label"].ravel()


def lengths_of_a(records):
    return (records["seg_id"] == 0).sum(-1).ravel() - REUSE - 1


def target_runs(records):
    edges = np.diff(records["is_masked"], prepend=0, append=0).ravel()
    return np.minimum(np.flatnonzero(edges == -1) - np.flatnonzero(edges == 1), 6)


def target_places(records):
    """Tells rows apart, since backward ones are marked from their ends."""
    _, row, place = np.nonzero(records["is_masked"])
    return (row * 64 + place)[::11]  # One mark of a record at most: its marks are not independent.


def test_the_same_files_and_reused_parts(folders, both):
    ours, original = folders
    assert record_bytes(ours).keys() == record_bytes(original).keys()
    infos = [support.read_json(folder / "corpus_info.json") for folder in folders]
    assert {key for key in infos[1] if infos[0][key] != infos[1][key]} == {"sp_path", "input_glob"}
    for name in ("input", "target", "seg_id"):
        np.testing.assert_array_equal(*(records[name][..., :REUSE] for records in both))


@pytest.mark.parametrize("measure", [labels, lengths_of_a, target_runs, target_places])
def test_the_random_parts_agree_within_sampling_error(both, measure):
    samples = [measure(records) for records in both]
    counts = [[np.sum(sample == value) for value in np.union1d(*samples)] for sample in samples]
    assert scipy.stats.chi2_contingency(counts).pvalue > 0.01


def test_directions_are_found_in_records_without_corpus_info(shared):
    records = find_records([str(shared / "data/records")])
    ids = features(shared / "data/records")["input"][..., :256]
    texts = [" ".join(map(str, ids[:, row].ravel())) for row in range(32)]
    backward = records.files[0].backward
    for forward_row, backward_row in zip(*map(np.flatnonzero, (~backward, backward)), strict=True):
        assert " ".join(map(str, ids[15, backward_row, ::-1])) in texts[forward_row]
