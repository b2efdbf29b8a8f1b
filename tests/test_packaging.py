"""What the source imports is what `setup.py` declares."""

import ast
import importlib.metadata
import runpy
import sys
from unittest import mock

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import xlnet_tf
from tests.support import ROOT

OURS = ("xlnet_tf", "run_scripts", "tfrecord_tools")
DISTRIBUTIONS = {"apache_beam": ["apache-beam"], "google": ["protobuf"], "keras_hub": ["keras-nlp"]}


def imported_modules():
    for path in (path for folder in OURS for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def declarations(monkeypatch):
    monkeypatch.setitem(sys.modules, "setuptools", setuptools := mock.Mock())
    runpy.run_path(str(ROOT / "setup.py"))
    return setuptools.setup.call_args.kwargs


def test_the_install_for_tpus_has_one_tensorflow_and_what_finds_a_pod(monkeypatch):
    monkeypatch.setenv("XLNET_TF_TENSORFLOW", "tensorflow-tpu")
    required = declarations(monkeypatch)["install_requires"]
    assert [line for line in required if "tensorflow" in line] == ["tensorflow-tpu==2.19.1"]
    assert {"google-api-python-client", "oauth2client"} < set(required)


def test_every_import_is_declared(monkeypatch):
    declared = declarations(monkeypatch)
    assert declared["version"] == xlnet_tf.__version__
    lists = [declared["install_requires"], *declared["extras_require"].values()]
    names = {canonicalize_name(Requirement(line).name) for lines in lists for line in lines}
    providers = {**importlib.metadata.packages_distributions(), **DISTRIBUTIONS}
    for module in set(imported_modules()) - {*sys.stdlib_module_names, *OURS}:
        assert names & set(map(canonicalize_name, providers.get(module, [module]))), module
