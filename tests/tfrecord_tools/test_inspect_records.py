import re
import shutil
from unittest import mock

import matplotlib.image
import pytest
import tensorflow as tf

from tests import support
from tests.pretraining_support import create, features, write_corpus
from tfrecord_tools.inspect_records import main
from xlnet_tf.pretraining.records.display import check_replaceable_picture, show_record
from xlnet_tf.pretraining.records.record_set import find_records
from xlnet_tf.text.symbols import CLS_ID, SEP_ID


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_vocabulary):
    folder = tmp_path_factory.mktemp("records")
    return create(write_corpus(folder / "text"), tiny_vocabulary, folder)


def test_settings_statistics_text_and_picture(folder, tmp_path, capsys):
    support.run(main, record_info_dir=folder, record=9, picture=tmp_path / "masks.png")
    shown = capsys.readouterr().out
    table = dict(re.findall(r"^(\S.*?)  +(\S+)$", shown, re.MULTILINE))
    labels = features(folder)["label"]
    assert table["seq_len"] == "24"
    assert table["records"] == table["records checked"] == str(labels.size)
    assert float(table["share with label 1"]) == pytest.approx(labels.mean(), abs=1e-4)
    assert "Record 9 (batch 1, row 1, forward" in shown
    assert shown.count("<sep> <cls>\n") == 2
    assert matplotlib.image.imread(tmp_path / "masks.png").shape[:2] == (720, 1300)


@pytest.mark.parametrize("name", ["a.png", "a.svg", "a.pdf"])
def test_only_our_own_picture_is_replaced(folder, tmp_path, capsys, name):
    (picture := tmp_path / name).write_bytes(b"a photograph")
    flags = {"record_info_dir": folder, "picture": picture, "max_batches": 1}
    assert "pass --overwrite" in support.refusal(main, capsys, **flags)
    support.run(main, **flags, overwrite=True)
    check_replaceable_picture(str(picture), overwrite=False)
    assert picture.stat().st_size > 1000


def test_no_gpu_is_taken(folder):
    with mock.patch.object(tf.config, "set_visible_devices") as choose:
        support.run(main, record_info_dir=folder, max_batches=1)
    choose.assert_called_once_with([], "GPU")


def test_the_brackets_hold_the_targets(folder):
    stored = {name: values[2, 5] for name, values in features(folder).items()}
    text = show_record(find_records([str(folder)]), 21, tokenizer=None).text()
    expected = [i for i in stored["input"][stored["is_masked"] == 1] if i not in (SEP_ID, CLS_ID)]
    assert " ".join(re.findall(r"\[(.*?)\]", text)) == " ".join(map(str, expected))


def test_shuffled_records_are_found(folder, tmp_path, capsys):
    copy = shutil.copytree(folder, tmp_path / "copy")
    [file] = find_records([str(copy)]).files
    sizes = [sum(len(record) + 16 for record in batch) for batch in file.batches()]
    [path] = copy.glob("tfrecords/*.tfrecords")
    content = path.read_bytes()
    path.write_bytes(content[sizes[0] :] + content[: sizes[0]])
    assert "must never be shuffled" in support.refusal(main, capsys, record_info_dir=copy)


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"record": 10**6}, "no record 1000000"), ({"picture": "a.doc"}, "must end in one of .png")],
)
def test_refusals(folder, capsys, flags, message):
    assert message in support.refusal(main, capsys, record_info_dir=folder, **flags)
