import contextlib
import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tests import support
from tests.pretraining_support import create, features, write_corpus
from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.pretraining.records import tfrecord
from xlnet_tf.pretraining.records.reader import TrainingSource
from xlnet_tf.pretraining.records.record_set import find_records

SAMPLE = support.ROOT / "tests" / "samples" / "records_v1"


@pytest.fixture
def copy(id_records, tmp_path):
    return shutil.copytree(id_records, tmp_path / "copy")


def edit_infos(folder, edit):
    for path in folder.glob("tfrecords/record_info-*"):
        path.write_text(json.dumps(edit(support.read_json(path))))


def find(folder, **options):
    return find_records([str(folder)], **options)


def test_format_version_1_is_read():
    records = find(SAMPLE)
    assert records.settings == RecordSettings(seq_len=12, reuse_len=6, num_predict=2)
    batch = TrainingSource(records, 2, 500, None, 0)(1, range(2))
    assert batch["token_ids"][:, :6].tolist() == [
        [16, 17, 18, 19, 20, 21],
        [33, 32, 31, 30, 29, 28],
    ]
    assert batch["backward"].tolist() == [False, True]
    assert np.sort(batch["ranks"].reshape(4, 6)).tolist() == [list(range(6))] * 4


def test_settings_and_vocabulary_are_found_from_either_folder(id_records, tiny_vocabulary):
    for folder in (id_records, id_records / "tfrecords", f"{id_records}/tfrecords/"):
        records = find(folder)
        assert records.settings == RecordSettings(seq_len=24, reuse_len=12, num_predict=5)
        assert records.tokenizer().vocabulary == tiny_vocabulary.read_bytes()
        assert len(records.files) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wanted": {"uncased": True}}, "made with uncased=False, and uncased=True is asked"),
        ({"wanted": {"seq_len": 64}}, "made with seq_len=24, and seq_len=64 is asked"),
        ({"wanted": {"keep_accents": True}}, "keep_accents=True contradicts .*keep_accents=False"),
        ({"split": "dev"}, "no dev records in .*, only train"),
    ],
)
def test_a_mismatch_names_both_values(id_records, options, message):
    with pytest.raises(XLNetError, match=message):
        find(id_records, **options)


def test_an_empty_or_missing_folder_is_named(tmp_path):
    with pytest.raises(XLNetError, match=f"no records in {tmp_path}"):
        find(tmp_path)
    with pytest.raises(XLNetError, match="no folder"):
        find(tmp_path / "missing")


def test_choosing_among_settings_batch_sizes_and_passes(tmp_path, tiny_vocabulary, caplog):
    corpus = write_corpus(tmp_path / "text")
    for flags in ({}, {"bsz_per_host": 4}, {"pass_id": 1}, {"bi_data": False}):
        create(corpus, tiny_vocabulary, tmp_path, **flags)
    with pytest.raises(XLNetError, match=r"bi_data=False and with True\. Choose by bi_data"):
        find(tmp_path)

    def chosen(**options):
        shards = find(tmp_path, wanted={"bi_data": True}, **options).shards
        return [(shard.name.pass_id, shard.name.width) for shard in shards]

    assert chosen() == [(0, 8), (1, 8)]
    assert chosen(num_passes=1, batch_size=4) == [(0, 4)]
    assert "num_passes=2 takes them all" in caplog.text


def test_tasks_may_lie_in_several_folders_but_none_may_be_missing(copy, tmp_path):
    (other := tmp_path / "other").mkdir()
    for path in copy.glob("tfrecords/*train-1-*"):
        path.rename(other / path.name)
    assert len(find_records([str(copy), str(other)]).files) == 2
    with pytest.raises(XLNetError, match=r"lacks 1 of its tasks.* task=1"):
        find(copy)
    for path in other.glob("record_info-*"):  # As the 2019 code writes it.
        info = support.read_json(path)
        path.write_text(json.dumps({key: info[key] for key in ("filenames", "num_batch")}))
    with pytest.raises(XLNetError, match="task=0"):
        find(other)


def test_two_vocabularies_do_not_mix(id_records, copy):
    edit_infos(copy, lambda info: info | {"vocabulary_sha256": "0"})
    with pytest.raises(XLNetError, match="different vocabularies"):
        find_records([str(id_records), str(copy)])
    with pytest.raises(XLNetError, match="is not the vocabulary that the records were made with"):
        find(copy).tokenizer()


def test_a_newer_format_is_refused(copy):
    edit_infos(copy, lambda info: info | {"format_version": 2})
    with pytest.raises(XLNetError, match="format version 2"):
        find(copy)


def test_a_cut_or_missing_file_is_found_before_reading(copy):
    path = next(copy.glob("tfrecords/*.tfrecords"))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(XLNetError, match="is cut off"):
        find(copy)
    path.unlink()
    with pytest.raises(XLNetError, match="is missing"):
        find(copy)


@pytest.mark.parametrize("cores", [1, 2, 4])
def test_the_originals_layout_is_found_without_corpus_info(tmp_path, tiny_vocabulary, cores):
    create(write_corpus(tmp_path / "text"), tiny_vocabulary, tmp_path, num_core_per_host=cores)
    expected = features(tmp_path)["backward"][0, :, 0].tolist()
    edit_infos(
        tmp_path,
        lambda info: {"filenames": ["C:\\" + info["filenames"][0]], "num_batch": info["num_batch"]},
    )
    assert find(tmp_path).files[0].backward.tolist() == expected
    (tmp_path / "corpus_info.json").unlink()
    assert find(tmp_path).files[0].backward.tolist() == expected


def test_tensorflow_reads_our_files_and_we_read_its(id_records, tmp_path):
    path = str(next(id_records.glob("tfrecords/*.tfrecords")))
    contents = list(tf.data.TFRecordDataset(path).as_numpy_iterator())
    lengths = {"input": 24, "target": 24, "seg_id": 24, "is_masked": 24, "label": 1}
    original = {name: tf.io.FixedLenFeature([n], tf.int64) for name, n in lengths.items()}
    for name, values in tf.io.parse_single_example(contents[5], original).items():
        np.testing.assert_array_equal(tfrecord.decode(contents[5], lengths)[name], values)
    with tf.io.TFRecordWriter(str(tmp_path / "theirs")) as writer:
        for content in contents:
            writer.write(content)
    assert list(tfrecord.read(tmp_path / "theirs")) == contents


@given(st.data())
def test_any_damage_to_a_file_is_an_error(data):
    [file] = find(SAMPLE).files
    content = bytearray(files.read_bytes(file.path))
    place = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans()):
        del content[place:]
    else:
        content[place] ^= data.draw(st.integers(1, 255))
    files.write_bytes("ram://damaged/records", bytes(content))
    damaged = type(file)("ram://damaged/records", file.settings, file.width, file.num_batch)
    with pytest.raises(XLNetError, match="cut off"):
        list(damaged.batches())


@given(
    st.sampled_from(sorted(support.read_json(next(SAMPLE.glob("record_info-*"))))),
    st.recursive(
        st.none() | st.booleans() | st.integers(-2, 4) | st.floats() | st.text("a/", max_size=3),
        lambda inner: st.lists(inner, max_size=2),
    ),
)
def test_any_value_in_record_info_is_read_right_or_refused(key, value):
    for path in SAMPLE.iterdir():
        files.write_bytes(f"ram://fuzzed/{path.name}", path.read_bytes())
        if path.suffix == ".json":
            files.write_json(f"ram://fuzzed/{path.name}", support.read_json(path) | {key: value})
    with contextlib.suppress(XLNetError):
        batch = TrainingSource(find("ram://fuzzed"), 2, 500, None, 0)(0, range(2))
        assert batch["token_ids"][:, 0].tolist() == [10, 39]
