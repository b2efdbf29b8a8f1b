import concurrent.futures
import random
import shutil
import zipfile
from pathlib import Path
from unittest import mock

import pytest

from tests.checkpoints.support import LFS_POINTER, assert_same_weights, cut_off, entries
from xlnet_tf.checkpoints import archive
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.errors import XLNetError


def write_zip(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return path


def inside(folder, release):
    return {folder + path.name: path.read_bytes() for path in release.iterdir()}


@pytest.mark.parametrize("folder", ["", "a/", "a/b c/modèle/", "a\\b\\"])
def test_the_topmost_model_is_taken_wherever_it_lies(folder, release, tmp_path):
    clutter = {"__MACOSX/._model.ckpt.index": "", f"{folder}best/model.ckpt-5.index": ""}
    path = write_zip(tmp_path / "Model[1].ZIP", inside(folder, release) | clutter)
    assert_same_weights(path, release)
    assert {file.name for file in Path(locate(path).folder).iterdir()} == set(inside("", release))


def test_a_zip_is_unpacked_once_by_many_and_again_when_it_changes(release_zip, release, cache):
    with mock.patch.object(archive, "unpack", wraps=archive.unpack) as unpack:
        with concurrent.futures.ThreadPoolExecutor(3) as pool:
            [first] = {checkpoint.folder for checkpoint in pool.map(locate, [release_zip] * 3)}
        assert unpack.call_count == 1
    write_zip(release_zip, inside("", release) | {"notes.txt": "new"})
    assert locate(release_zip).folder != first
    assert len(entries(cache)) == 2


def test_what_a_killed_process_left_is_not_used(release_zip, release, cache):
    entry = Path(locate(release_zip).folder)
    left = entry.rename(entry.with_name(f".{entry.name}.1.0123abcd.partial"))
    (left / "model.ckpt-9.index").write_text("half")
    assert_same_weights(release_zip, release)
    assert entries(cache) == [entry.name]


@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "{folder}/out"])
def test_a_name_that_points_outside_is_refused(name, release, tmp_path):
    members = inside("", release) | {name.format(folder=tmp_path): "text"}
    with pytest.raises(XLNetError, match="points outside its folder"):
        locate(write_zip(tmp_path / "model.zip", members))
    assert not list(tmp_path.rglob("out"))


def test_a_link_is_unpacked_as_a_plain_file(release, tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = 0o120777 << 16
    path = write_zip(tmp_path / "model.zip", inside("", release) | {link: str(tmp_path)})
    assert Path(locate(path).folder, "link").read_text() == str(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_FILES"])
def test_a_zip_beyond_a_limit_is_refused(limit, release_zip, cache, monkeypatch):
    monkeypatch.setattr(archive, limit, 3)
    with pytest.raises(XLNetError, match="the limit is"):
        locate(release_zip)
    assert not entries(cache)


def test_a_full_disk_or_an_unusable_cache_names_the_variable(release_zip, cache, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: mock.Mock(free=10))
    with pytest.raises(XLNetError, match=r"more than is free.*XLNET_TF_CACHE"):
        locate(release_zip)
    monkeypatch.setenv("XLNET_TF_CACHE", str(release_zip))
    with pytest.raises(XLNetError, match=r"Cannot write to the cache.*XLNET_TF_CACHE"):
        locate(release_zip)


def test_other_zips_are_named_for_what_they_are(release_zip, release):
    def refusal():
        with pytest.raises(XLNetError) as error:
            locate(release_zip)
        return str(error.value)

    cut_off(release_zip)
    assert "cut off or damaged" in refusal()
    release_zip.write_bytes(LFS_POINTER)
    assert "Git LFS pointer" in refusal()
    write_zip(release_zip, {"train.tsv": "text"})
    assert "no checkpoint in" in refusal()
    write_zip(release_zip, inside("base/", release) | inside("large/", release))
    assert "holds both base and large" in refusal()
    write_zip(release_zip, inside("", release), zipfile.ZIP_BZIP2)
    assert "not compressed by deflate" in refusal()


def test_a_zip_with_changed_bytes_gives_true_content_or_a_plain_error(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)  # The layout of a large zip has more to spoil.
    members = {"m/model.ckpt.index": b"index " * 20, "m/modèle.txt": b"words " * 20}
    whole = write_zip(tmp_path / "whole.zip", members).read_bytes()
    draw, refused = random.Random(0), 0
    for attempt in range(400):
        changed = bytearray(whole)
        for _ in range(draw.randint(1, 3)):
            changed[draw.randrange(len(whole))] = draw.choice([0, 255, draw.randrange(256)])
        (path := tmp_path / f"{attempt}.zip").write_bytes(changed)
        try:
            folder = Path(archive.unpacked(str(path)))
        except XLNetError:
            refused += 1
        else:
            assert {file.read_bytes() for file in folder.iterdir()} <= set(members.values())
    assert 50 < refused < 400
