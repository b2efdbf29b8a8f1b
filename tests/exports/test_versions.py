import multiprocessing
import os
import signal
import time
import uuid

import pytest
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.exports import versions

NAMES = ["saved_model.pb", "assets.extra/warm_up", "variables/variables.index", "z"]


@pytest.fixture
def bucket():
    return f"ram://{uuid.uuid4().hex}/export"


@pytest.fixture(params=["disk", "bucket"])
def export_dir(request, tmp_path, bucket):
    return bucket if request.param == "bucket" else str(tmp_path / "export")


def write(folder):
    files.make_folder(files.join(folder, "assets"))
    for name in NAMES:
        files.write_bytes(files.join(folder, name), name.encode())


def is_whole(version):
    return all(files.read_bytes(files.join(version, name)) == name.encode() for name in NAMES)


def test_versions_count_up_from_the_highest_number(export_dir):
    assert versions.publish(export_dir, write) == f"{export_dir}/1"
    for name in ("009", "notes"):
        write(files.join(export_dir, name))
    assert is_whole(versions.publish(export_dir, write))
    assert files.list_folder(export_dir) == ["009", "1", "10", "notes"]


def test_no_number_shows_while_writing_and_a_failure_leaves_nothing(export_dir):
    def fail(folder):
        write(folder)
        assert not any(map(str.isdecimal, files.list_folder(export_dir)))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        versions.publish(export_dir, fail)
    assert files.list_folder(export_dir) == []


def test_on_a_bucket_the_graph_arrives_last(bucket, monkeypatch):
    rename, has_graph = tf.io.gfile.rename, []

    def watched(source, target, **options):
        rename(source, target, **options)
        if target.startswith(f"{bucket}/1/"):
            has_graph.append(files.exists(f"{bucket}/1/saved_model.pb"))

    monkeypatch.setattr(tf.io.gfile, "rename", watched)
    assert is_whole(versions.publish(bucket, write))
    assert has_graph == [False, False, False, True]


def test_a_move_that_breaks_off_leaves_no_version(bucket, monkeypatch):
    rename = tf.io.gfile.rename

    def failing(source, target, **options):
        if target.endswith("/1/z"):
            raise tf.errors.UnavailableError(None, None, f"{target}; Connection lost")
        rename(source, target, **options)

    monkeypatch.setattr(tf.io.gfile, "rename", failing)
    with pytest.raises(XLNetError, match=r"Cannot write to .*: Connection lost"):
        versions.publish(bucket, write)
    assert files.list_folder(bucket) == []


def test_an_export_that_loses_its_number_takes_the_next(tmp_path, monkeypatch):
    rename = os.rename

    def overtaken(source, target):
        monkeypatch.undo()
        write(target)
        rename(source, target)

    monkeypatch.setattr(os, "rename", overtaken)
    assert versions.publish(tmp_path, write) == str(tmp_path / "2")


def test_a_version_or_a_file_is_refused_as_the_folder(export_dir):
    version = versions.publish(export_dir, write)
    with pytest.raises(XLNetError, match="Give its parent"):
        versions.publish(version, write)
    with pytest.raises(XLNetError, match=r"is a file|Cannot create"):
        versions.publish(files.join(version, "z"), write)


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_next_export_removes_what_a_killed_one_left(tmp_path, stop):
    def killed(folder):
        write(folder)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), stop)

    fork = multiprocessing.get_context("fork")
    process = fork.Process(target=versions.publish, args=(tmp_path, killed))
    process.start()
    process.join()
    assert process.exitcode == -stop
    assert len(list(tmp_path.glob(".*.partial"))) == 1
    versions.publish(tmp_path, write)
    assert files.list_folder(tmp_path) == ["1"]


def test_an_export_under_way_is_not_harmed_by_another(export_dir):
    def overtaken(folder):
        write(folder)
        versions.publish(export_dir, write)

    assert is_whole(versions.publish(export_dir, overtaken))
    assert files.list_folder(export_dir) == ["1", "2"]


def test_on_a_bucket_a_draft_is_removed_after_a_day(bucket):
    def leave(hours_ago):
        name = f".version.{int(time.time()) - 3600 * hours_ago}.0123abcd.partial"
        write(files.join(bucket, name))
        return name

    leave(25)
    recent = leave(23)
    write(files.join(bucket, ".mine.partial"))
    versions.publish(bucket, write)
    assert files.list_folder(bucket) == [".mine.partial", recent, "1"]
