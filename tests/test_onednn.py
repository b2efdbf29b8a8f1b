import os
import sys

import pytest

import xlnet_tf
from tests.jobs.records import TOPICS
from xlnet_tf import onednn


@pytest.mark.parametrize(
    ("machine", "loaded", "environment", "expected"),
    [
        ("x86_64", False, {}, True),
        ("x86_64", False, {"TF_ENABLE_ONEDNN_OPTS": "0"}, False),
        ("x86_64", True, {}, False),
        ("arm64", False, {}, False),
    ],
)
def test_it_is_turned_on_only_where_nobody_has_decided(
    monkeypatch, machine, loaded, environment, expected
):
    monkeypatch.setattr(os, "environ", dict(environment))
    monkeypatch.setattr("platform.machine", lambda: machine)
    if not loaded:
        monkeypatch.delitem(sys.modules, "tensorflow")
    onednn.turn_on()
    assert (os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "1") == expected


@pytest.mark.parametrize(
    ("flags", "options", "is_named"),
    [("avx512_bf16", {}, True), ("avx2", {}, False), ("amx_bf16", {"use_bfloat16": True}, False)],
)
def test_the_log_names_bfloat16_where_it_trains_quicker(
    tiny_release, tmp_path, monkeypatch, caplog, flags, options, is_named
):
    (tmp_path / "cpuinfo").write_text(f"flags\t: fpu {flags} fma\n")
    monkeypatch.setattr(onednn, "_CPU_INFO", tmp_path / "cpuinfo")
    with caplog.at_level("INFO", "xlnet_tf"):
        paths = {"init_checkpoint": tiny_release, "model_dir": tmp_path / "run"}
        xlnet_tf.fine_tune("classification", TOPICS, train_steps=1, **paths, **options)
    assert ("use_bfloat16=True" in caplog.text) == is_named
