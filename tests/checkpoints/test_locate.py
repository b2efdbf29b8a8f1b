import os
import uuid

import huggingface_hub
import pytest

from tests import support
from tests.checkpoints.support import LFS_POINTER, assert_same_weights, cut_off, weights_of
from xlnet_tf import files
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.cache import cache_folder
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError
from xlnet_tf.text.tokenizer import XLNetTokenizer

INDEX, DATA = "xlnet_model.ckpt.index", "xlnet_model.ckpt.data-00000-of-00001"
FORMS = [
    "xlnet_tiny",
    "xlnet_tiny/",
    "xlnet_tiny/xlnet_model.ckpt",
    f"xlnet_tiny/{INDEX}",
    f"xlnet_tiny/{DATA}",
    "xlnet_tiny/xlnet_model.ckpt.meta",
    "xlnet_tiny/latest",
    "tiny.zip",
]


@pytest.fixture(autouse=True)
def _no_hub(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("hub"))


def assert_is_the_release(path, release):
    assert_same_weights(path, release)
    assert ModelSource.open(path).config == support.TINY
    assert XLNetTokenizer.from_checkpoint(path).vocabulary_size == support.TINY.n_token


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("start", ["", "~/", "{home}/"])
def test_every_form_loads(form, start, release, release_zip, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_is_the_release(start.format(home=tmp_path) + form, release)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_loads_from_a_remote_path(form, release, release_zip, tmp_path):
    remote = f"ram://{uuid.uuid4().hex}"
    for path in [release_zip, *release.iterdir()]:
        files.write_bytes(f"{remote}/{path.relative_to(tmp_path)}", path.read_bytes())
    assert_is_the_release(f"{remote}/{form}", release)


def test_a_training_folder_means_its_highest_step(tmp_path):
    for step in (9, 100, 20):
        Checkpoint.write(f"run/model.ckpt-{step}", {"global_step": step})
    (tmp_path / "run/checkpoint").write_text('model_checkpoint_path: "/gone/model.ckpt-9"')
    assert [locate(f"run/{name}").step for name in ("", "latest", "checkpoint")] == [100] * 3
    assert locate("run/model.ckpt-20").step == 20


@pytest.mark.parametrize("name", [INDEX, DATA])
def test_a_pointer_or_a_cut_off_file_is_named_as_such(release, name):
    cut_off(release / name)
    with pytest.raises(XLNetError, match="cut off"):
        weights_of(release)
    (release / name).write_bytes(LFS_POINTER)
    with pytest.raises(XLNetError, match=f"{name} is a Git LFS pointer"):
        weights_of(release)


@pytest.mark.parametrize(("missing", "given"), [(INDEX, DATA), (DATA, INDEX)])
def test_a_missing_half_is_named(release, missing, given):
    (release / missing).unlink()
    with pytest.raises(XLNetError, match=rf"{missing[:21]}\S* is missing"):
        weights_of(release / given)


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("", "is empty"),
        ("nothing", r"no checkpoint at nothing\.$"),
        ("xlnet_tini", r"Did you mean xlnet_tiny\?"),
        ("xlnet_base_cased", r"Did you mean xlnet-base-cased\?"),
        ("xlnet_tiny/xlnet_model.ckp", r"Did you mean xlnet_tiny/xlnet_model.ckpt\?"),
        ("rnus/sst2", r"Did you mean runs/sst2\?"),
        ("runs/other", "no checkpoint at runs/other.*hf://runs/other"),
        ("runs/sst2", "no checkpoint in runs/sst2: it has no .index"),
        ("gone/model.ckpt-300", r"no checkpoint at gone/model.ckpt-300\.$"),
        ("gone/release.zip", r"no checkpoint at gone/release.zip\.$"),
        ("gone/latest", r"no checkpoint at gone/latest\.$"),
        ("./gone/model", r"no checkpoint at ./gone/model\.$"),
        ("gone/for/good", r"no checkpoint at gone/for/good\.$"),
        ("ram://gone/model", r"no checkpoint at ram://gone/model\.$"),
        (".", r"Did you mean ./xlnet_tiny\?"),
        ("xlnet_tiny/spiece.model", "not a checkpoint, a .zip or a .keras file"),
        ("http://127.0.0.1/release.zip", "is a web address"),
    ],
)
def test_a_wrong_path_gets_a_plain_error_without_the_network(release, path, message):
    os.makedirs("runs/sst2")
    with pytest.raises(XLNetError, match=message):
        locate(path)


def test_brackets_in_a_path_are_not_taken_for_damage(release):
    with pytest.raises(XLNetError, match="for a pattern"):
        weights_of(release.rename("model[1]"))


def test_a_local_folder_wins_over_a_release_of_its_name(release):
    release.rename("xlnet-base-cased")
    assert locate("xlnet-base-cased").folder == "xlnet-base-cased"


def test_where_the_cache_is(monkeypatch, tmp_path, cache):
    assert cache_folder() == str(cache)
    monkeypatch.setenv("XLNET_TF_CACHE", "ram://cache")
    with pytest.raises(XLNetError, match="must be a folder of this machine"):
        cache_folder()
    monkeypatch.delenv("XLNET_TF_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert cache_folder() == str(tmp_path / "xdg/xlnet-tf")
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert cache_folder() == str(tmp_path / ".cache/xlnet-tf")
