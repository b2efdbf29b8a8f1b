import fnmatch
import json
import shutil
import sys

import huggingface_hub
import numpy as np
import pytest

from tests import support
from tests.checkpoints.support import assert_same_weights, change_config, change_tensors, entries
from xlnet_tf.checkpoints.huggingface import hub
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.errors import XLNetError
from xlnet_tf.text.tokenizer import XLNetTokenizer

NAME = "someone/tiny"


@pytest.fixture
def requests(hf_folder, tmp_path, monkeypatch):
    """Stands in for the hub, where NAME is `hf_folder`, and others lie in the folder `hub`.

    Lists each file sent, with its revision.
    """
    sent = []

    def snapshot_download(repo_id, revision, allow_patterns):
        repository = hf_folder if repo_id == NAME else tmp_path / "hub" / repo_id
        if not repository.exists():
            raise OSError("404 Client Error.\nMore lines.")
        snapshot = tmp_path / "snapshots" / repo_id / (revision or "main")
        snapshot.mkdir(parents=True, exist_ok=True)
        for path in repository.iterdir():
            wanted = any(fnmatch.fnmatch(path.name, pattern) for pattern in allow_patterns)
            if wanted and not (snapshot / path.name).exists():
                (snapshot / path.name).symlink_to(path)
                sent.append((path.name, revision))
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.chdir(tmp_path)
    hub.snapshot.cache_clear()
    yield sent
    hub.snapshot.cache_clear()


@pytest.mark.parametrize(
    ("name", "revision"), [(NAME, None), (f"hf://{NAME}", None), (f"{NAME}@v1.0", "v1.0")]
)
def test_a_name_loads_with_only_the_files_that_it_needs(
    name, revision, requests, hf_folder, square_release, cache
):
    for unwanted in ("pytorch_model.bin", "tf_model.h5", "modeling.py"):
        (hf_folder / unwanted).write_text("never read")
    assert_same_weights(name, square_release)
    assert XLNetTokenizer.from_checkpoint(name).vocabulary_size == 500
    needed = ["config.json", "model.safetensors", "spiece.model"]
    needed += ["tokenizer.json", "tokenizer_config.json"]
    assert sorted(requests) == [(file, revision) for file in needed]
    assert len(entries(cache)) == 1


def test_added_tokens_come_along_where_there_is_no_tokenizer_json(requests, hf_folder):
    table = np.zeros((501, 32), np.float32)
    change_tensors(hf_folder, {"transformer.word_embedding.weight": table, "lm_loss.bias": None})
    change_config(hf_folder, vocab_size=501)
    (hf_folder / "tokenizer.json").unlink()
    (hf_folder / "added_tokens.json").write_text(json.dumps({"[E1]": 500}))
    assert XLNetTokenizer.from_checkpoint(NAME).encode("[E1]") == [500]


@pytest.mark.parametrize("base", ["someone/base", "xlnet-base-cased"])
def test_an_adapter_s_base_is_fetched_too(requests, tmp_path, base):
    case, names = support.ROOT / "tests/cases/hf-peft-adapter", tmp_path / "hub"
    shutil.copytree(case / "base", names / (base if "/" in base else f"xlnet/{base}"))
    config = shutil.copytree(case / "adapter", names / "someone/adapter") / "adapter_config.json"
    change = {"base_model_name_or_path": base, "revision": "v2"}
    config.write_text(json.dumps(support.read_json(config) | change))
    assert_same_weights("someone/adapter", case / "adapter")
    assert {("adapter_model.safetensors", None), ("model.safetensors", "v2")} < set(requests)


def test_the_pickle_is_fetched_where_there_is_nothing_else(requests, hf_folder):
    pytest.importorskip("torch")
    shutil.move(hf_folder / "model.safetensors", hf_folder / "pytorch_model.bin")
    hub.snapshot(NAME)
    assert requests[-1] == ("pytorch_model.bin", None)


@pytest.mark.parametrize("version", [None, "2.9.1"])
def test_pytorch_is_asked_for_before_a_pickle_is_fetched(requests, hf_folder, monkeypatch, version):
    if version:
        torch = pytest.importorskip("torch")
        monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    else:
        monkeypatch.setitem(sys.modules, "torch", None)
    shutil.move(hf_folder / "model.safetensors", hf_folder / "pytorch_model.bin")
    with pytest.raises(XLNetError, match=r"PyTorch 2\.10 or later"):
        locate(NAME)
    assert ("pytorch_model.bin", None) not in requests


def test_the_prefix_reaches_the_hub_past_a_local_folder(requests, square_release, tmp_path):
    (tmp_path / "someone").mkdir()
    with pytest.raises(XLNetError, match=f"write hf://{NAME}"):
        locate(NAME)
    assert not requests
    assert_same_weights(f"hf://{NAME}", square_release)


def test_another_architecture_is_refused_before_its_weights_are_fetched(requests, hf_folder):
    (hf_folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(XLNetError, match=f"{NAME} has model_type 'bert'"):
        locate(NAME)
    assert requests == [("config.json", None)]


@pytest.mark.parametrize("missing", ["config.json", "model.safetensors"])
def test_a_missing_file_is_named(requests, hf_folder, monkeypatch, missing):
    monkeypatch.setattr(hub, "require_torch", lambda to_read: None)
    (hf_folder / missing).unlink()
    with pytest.raises(XLNetError, match=f"{NAME} on Hugging Face has (no|neither) {missing}"):
        locate(NAME)


def test_a_name_that_is_nowhere_reads_as_a_missing_path(requests):
    with pytest.raises(XLNetError, match=r"^There is no checkpoint at runs/sst2, ") as error:
        locate("runs/sst2")
    assert "404" not in str(error.value)
    with pytest.raises(XLNetError, match=r"Cannot download hf://runs/sst2 .*404 Client Error\.$"):
        locate("hf://runs/sst2")
    with pytest.raises(XLNetError, match="not of the form hf://OWNER/NAME"):
        locate("hf://tiny")
