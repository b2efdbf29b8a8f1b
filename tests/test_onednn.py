import os
import sys

import pytest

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
    assert onednn.is_on() == expected
