"""A language model's ONNX export fills in, scores and continues text as the model does."""

import collections
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

import xlnet_tf
from tests import support
from tests.exports.portable.test_answers import assert_same
from xlnet_tf import XLNetError, XLNetGenerator
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.text.symbols import EOD_ID, MASK_ID

PROMPTS = [[20, 31, 42, 53, 64, 75, 86], [97], [108, 119, 130], "", "The name of a"]
GAPS = ["The <mask> of a <mask>.", "<mask>"]


@pytest.fixture(scope="module")
def release(tmp_path_factory, tiny_release):
    """Its tokens depend on what it has read, and it sometimes ends a document."""
    folder = shutil.copytree(tiny_release, tmp_path_factory.mktemp("generator") / "release")
    checkpoint = locate(folder)
    weights = {name: checkpoint.read(name).copy() for name in checkpoint.shapes}
    for name, values in weights.items():
        values *= 4 if "rel_attn" in name and "kernel" in name else 1
    weights["model/lm_loss/bias"][EOD_ID] += 2
    Checkpoint.write(checkpoint.prefix, weights)
    return folder


@pytest.fixture(scope="module")
def model(release):
    return XLNetGenerator.from_checkpoint(release, batch_size=3)


@pytest.fixture(scope="module")
def version(release):
    return xlnet_tf.export(release, release.parent / "float", format="onnx")


@pytest.fixture(scope="module")
def export(version):
    return XLNetGenerator.from_checkpoint(version, batch_size=3)


def test_it_fills_in_and_scores_as_its_model(export, model):
    assert_same(export.fill_in(GAPS), model.fill_in(GAPS))
    for found, expected in zip(export.score(PROMPTS), model.score(PROMPTS), strict=True):
        assert_same(found["token_log_probs"], expected["token_log_probs"])


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": "greedy"},
        {"sampler": "beam", "num_beams": 3, "temperature": 0.5},
        {"top_k": 3, "seed": 1},
    ],
)
def test_it_continues_as_its_model(export, model, options):
    expected = model.generate(PROMPTS, max_new_tokens=8, **options)
    assert export.generate(PROMPTS, max_new_tokens=8, **options) == expected
    assert len({tuple(answer["ids"]) for answer in expected}) > 2
    assert (
        pickle.loads(pickle.dumps(export)).generate(PROMPTS, max_new_tokens=8, **options)
        == expected
    )


@pytest.mark.parametrize("sampler", ["top_k", "top_p"])
def test_draws_follow_the_probabilities_and_the_seed(version, sampler):
    export, prompt = XLNetGenerator.from_checkpoint(version, batch_size=500), PROMPTS[0]
    [[best]] = [a["candidates"] for a in export.fill_in([[*prompt, MASK_ID]], num_candidates=3)]
    shares = np.array([candidate["probability"] for candidate in best])
    limit = 3 if sampler == "top_k" else shares[:2].sum() + shares[2] / 2
    options = {"sampler": sampler, sampler: limit, "max_new_tokens": 1}
    answers = export.generate([prompt] * 2000, seed=1, **options)
    counts = collections.Counter([*answer["ids"], EOD_ID][0] for answer in answers)
    assert counts.keys() == {candidate["id"] for candidate in best}
    found = [counts[candidate["id"]] / 2000 for candidate in best]
    assert found == pytest.approx(shares / shares.sum(), abs=0.04)
    assert export.generate([prompt] * 2000, seed=1, **options) == answers
    assert export.generate([prompt] * 2000, seed=2, **options) != answers


def test_int8_is_measured_and_runs_without_tensorflow(tiny_release, portable):
    version = portable("backbone", "onnx", quantize="int8")
    assert 0 < xlnet_tf.describe(version)["export"]["check"]["generator_output_error"] < 0.1
    program = """
import sys
sys.modules.update(dict.fromkeys(["tensorflow", "keras", "scipy", "sklearn", "pyarrow"]))
from run_scripts import generate
for mode, text in {"continue": "The name", "fill": "A <mask>.", "score": "A key"}.items():
    assert generate.main([f"--model_dir={sys.argv[1]}", f"--mode={mode}", f"--text={text}"]) == 0
"""
    environment = os.environ | {"PYTHONPATH": str(support.ROOT)}
    command = [sys.executable, "-c", program, version]
    ran = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith("The name")
    [expected] = XLNetGenerator.from_checkpoint(tiny_release).score(["A key"])
    log_prob = float(ran.stdout.partition("log-probability ")[2].partition(",")[0])
    assert log_prob == pytest.approx(expected["log_prob"], rel=0.02)


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_an_export_without_a_language_model_is_refused(portable, format):
    with pytest.raises(XLNetError, match=r"holds no language model\. Export .* format=.?onnx"):
        XLNetGenerator.from_checkpoint(portable("wide", format))
