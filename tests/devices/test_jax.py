"""The second road to a TPU: Keras's own `fit` on JAX, here over two CPU devices."""

import os
import subprocess
import sys

import numpy as np
import pytest

import xlnet_tf
from tests import support
from tests.docs.pages import DOCS, blocks
from tests.job_support import largest_difference, stored_arrays

_AFTERWARDS = """
import numpy as np
assert keras.backend.backend() == "jax"
assert all(len(weight.value.devices()) == 2 for weight in classifier.trainable_weights)
np.save("logits.npy", classifier.predict(inputs))
np.save("texts.npy", texts)
"""


def test_the_manuals_program_gives_a_model_folder(quick_jobs, tmp_path):
    pytest.importorskip("jax")
    release = quick_jobs["classification"].flags["init_checkpoint"]
    (tmp_path / "xlnet-base-cased").symlink_to(release)  # A local path wins over a name.
    [program] = [
        b.code for b in blocks(DOCS / "guide/gpus-and-tpus.md") if "DataParallel" in b.code
    ]
    variables = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": support.ROOT}
    variables["KERAS_BACKEND"] = "jax"
    command = [sys.executable, "-c", program + _AFTERWARDS]
    subprocess.run(command, cwd=tmp_path, env=os.environ | variables, check=True)

    answers = xlnet_tf.load(tmp_path / "reviews").predict(np.load(tmp_path / "texts.npy").tolist())
    logits = [answer["logits"] for answer in answers]
    np.testing.assert_allclose(logits, np.load(tmp_path / "logits.npy"), atol=1e-5)
    first, trained = stored_arrays(release), stored_arrays(tmp_path / "reviews")
    assert largest_difference({k: v for k, v in trained.items() if k in first}, first) > 1e-5
