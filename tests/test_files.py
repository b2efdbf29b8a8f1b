import json
import os
from unittest import mock

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf import files
from xlnet_tf.errors import XLNetError


@pytest.mark.parametrize(
    ("verb", "failing", "call"),
    [
        ("read", "exists", files.read_bytes),
        ("read", "GFile.read", files.read_bytes),
        ("read", "GFile.tell", files.read_json),
        ("read", "stat", files.size),
        ("read", "glob", files.glob),
        ("read", "listdir", lambda path: files.list_folder("ram://denied")),
        ("create", "makedirs", files.make_folder),
        ("remove", "remove", files.remove),
    ],
)
def test_an_error_of_a_remote_file_system_is_one_plain_line(verb, failing, call):
    files.write_json(path := "ram://denied/a.json", 1)
    *owner, name = failing.split(".")
    error = tf.errors.PermissionDeniedError(None, None, f"{path}; Permission denied")
    with (
        mock.patch.object(tf.io.gfile.GFile if owner else tf.io.gfile, name, side_effect=error),
        pytest.raises(XLNetError, match=rf"^Cannot {verb} ram:\S*: Permission denied\.$"),
    ):
        call(path)


def test_an_error_of_the_local_file_system_is_one_plain_line(tmp_path):
    (tmp_path / "a").touch()
    with pytest.raises(XLNetError, match=r"^Cannot create \S*a/b: Not a directory\.$"):
        files.make_folder(tmp_path / "a/b")
    with pytest.raises(FileNotFoundError), files.writing(tmp_path / "b"):
        (tmp_path / "another").read_text()


def test_a_pipe_is_copied_to_be_read_twice():
    source, sink = os.pipe()
    os.write(sink, b"once")
    os.close(sink)
    with pytest.raises(XLNetError, match="is a pipe"):
        files.read_bytes(f"/dev/fd/{source}")
    copy = files.rereadable(f"/dev/fd/{source}")
    os.close(source)
    assert [files.read_bytes(copy), files.read_bytes(copy)] == [b"once"] * 2
    assert str(copy) == f"/dev/fd/{source}"


def test_another_error_while_writing_is_not_blamed_on_the_file(tmp_path):
    with pytest.raises(tf.errors.ResourceExhaustedError), files.writing(tmp_path / "a"):
        raise tf.errors.ResourceExhaustedError(None, None, "Out of memory")
    assert not os.listdir(tmp_path)


def test_a_wrong_kind_of_path_is_named(tmp_path):
    (file := tmp_path / "a").write_text("")
    for call, message in [
        (lambda: files.read_bytes(tmp_path / "b"), "b does not exist"),
        (lambda: files.read_bytes(tmp_path), "is a folder, and a file is needed"),
        (lambda: files.write_bytes(tmp_path, b""), "is a folder, and a file is needed"),
        (lambda: files.write_bytes(file / "b", b""), "is a file, and a folder is needed"),
        (lambda: files.read_bytes("unknown://a"), "Cannot read unknown://a: .*not implemented"),
    ]:
        with pytest.raises(XLNetError, match=message):
            call()


def test_a_name_in_a_legacy_encoding_is_named(tmp_path):
    try:
        (tmp_path / os.fsdecode("café.txt".encode("cp1252"))).touch()
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    with pytest.raises(XLNetError, match=r"caf\ufffd.txt in .* is not UTF-8"):
        files.list_folder(tmp_path)


def test_a_device_is_written_to_and_never_replaced(tmp_path):
    (link := tmp_path / "out").symlink_to(os.devnull)
    files.write_json(link, [1])
    assert link.is_symlink()


def test_a_descriptor_keeps_what_it_was_given_before(tmp_path):
    (path := tmp_path / "all.txt").write_text("before ")
    with path.open("a") as stream:
        files.write_bytes(f"/dev/fd/{stream.fileno()}", b"after")
    assert path.read_text() == "before after"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \r\n", "is empty"),
        ('{\n"a": "é"}'.encode("cp1252"), "line 2: the byte 0xE9 is not utf-8 text"),
        (b'{\n"a": 1,\n}', r"is not valid JSON: .* line \d"),
        (b"[" * 100_000, "nested too deeply"),
        (b"[]", "must hold a JSON object"),
    ],
    ids=range(5),
)
def test_json_that_cannot_be_read_is_named(content, message):
    files.write_bytes("ram://files/a.json", content)
    with pytest.raises(XLNetError, match=f"a.json.*{message}"):
        files.read_json_object("ram://files/a.json")


@given(st.dictionaries(st.text(), st.text()), st.sampled_from(["utf-8-sig", "utf-16", "utf-32-be"]))
def test_json_is_read_back_in_any_unicode_encoding(value, encoding):
    files.write_json("ram://files/a.json", value)
    assert files.read_json("ram://files/a.json") == value
    files.write_bytes("ram://files/a.json", json.dumps(value, ensure_ascii=False).encode(encoding))
    assert files.read_json("ram://files/a.json") == value
