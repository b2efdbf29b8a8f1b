"""Making exports, calling them, and comparing their answers with `predict`."""

import pickle
import subprocess
from pathlib import Path

import numpy as np

import xlnet_tf
from run_scripts import export_model
from tests import support
from xlnet_tf.exports.checks import Check
from xlnet_tf.exports.client import Request, load_export, text_inputs
from xlnet_tf.exports.signatures import DEFAULT


def assert_exports(model_dir, export_dir, inputs, **settings):
    """Runs `export_model`, and holds the export to `predict` on `inputs`, in any form of its."""
    support.run(export_model.main, model_dir=model_dir, export_dir=export_dir, **settings)
    model = xlnet_tf.load(model_dir, **settings)
    fields = model.task.input_fields
    samples = [dict(zip(fields, model.task.fields_of(value), strict=True)) for value in inputs]
    request = text_request(samples)
    with load_export(max(Path(export_dir).iterdir(), key=lambda path: int(path.name))) as loaded:
        outputs = loaded(request)
    expected = [{k: v for k, v in row.items() if k in outputs} for row in model.predict(inputs)]
    assert expected[0].keys() == outputs.keys()
    assert_passes(Check(request, expected), outputs)


def text_request(samples):
    return Request(DEFAULT, text_inputs(samples))


def assert_passes(check, outputs):
    """Numbers must be within 1e-4, whatever their scale, and all else equal."""
    for where, found, wanted in check.pairs(outputs):
        if found.dtype.kind == "f":
            np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-4, err_msg=where)
        else:
            assert found.tolist() == wanted.tolist(), where


def ask_in_fresh_process(python, jobs, folder):
    """Returns TensorFlow's version there, and the answers to `session_loader.py`'s `jobs`."""
    plain = [(str(path), text, [tuple(r) for r in requests]) for path, text, requests in jobs]
    (folder / "requests").write_bytes(pickle.dumps(plain))
    script = Path(__file__).with_name("session_loader.py")
    command = [python, script, "requests", "answers"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-3000:]
    return pickle.loads((folder / "answers").read_bytes())
