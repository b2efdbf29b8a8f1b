"""Every loaded model can be shared by threads, pickled, and sent to other processes."""

import copy
import functools
import json
import math
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

import xlnet_tf
from tests import support
from tests.job_support import sentences
from xlnet_tf.checkpoints.folder import write_tuned
from xlnet_tf.checkpoints.locate import locate

TEXTS = [" ".join(words * (1 + number % 3)) for number, words in enumerate(sentences(40))]
SAMPLES = support.ROOT / "tests/samples"


def logits(model, text):
    return model.predict([(text, text[::-1])])[0]["logits"]


def vectors(model, text):
    return model.pooled([text])[0] if len(text) % 2 else model.words([text])[0]["vectors"]


def generated(model, text):
    if len(text) % 2:
        return model.generate([text], max_new_tokens=3, seed=len(text))[0]["ids"]
    return model.score([text])[0]["token_log_probs"]


@pytest.fixture(params=["folder", "onnx", "litert", "vectors", "litert vectors", "generator"])
def loader(request, model_folder, portable, tiny_release):
    """Returns what loads a model, and what asks it about one text."""
    if request.param == "generator":
        return functools.partial(xlnet_tf.XLNetGenerator.from_checkpoint, tiny_release), generated
    if request.param == "vectors":
        open_model = xlnet_tf.XLNetVectorizer.from_checkpoint
        return functools.partial(open_model, tiny_release, max_seq_length=16, mem_len=8), vectors
    if request.param == "litert vectors":
        version = portable("backbone", "litert", max_seq_length=32)
        return functools.partial(xlnet_tf.load, version), vectors
    path = model_folder("pairs") if request.param == "folder" else portable("wide", request.param)
    return functools.partial(xlnet_tf.load, path, max_seq_length=40), logits


def test_threads_and_pickles_get_the_answers_of_one_caller(loader):
    load, ask = loader
    model = load()
    with ThreadPoolExecutor(4) as pool:  # From its first call on.
        together = list(pool.map(functools.partial(ask, model), TEXTS))
    for text, answer in zip(TEXTS, together, strict=True):
        np.testing.assert_allclose(answer, ask(model, text), atol=1e-6)

    pickled = pickle.dumps(model)
    assert len(pickled) < 10_000
    unpickled = copy.deepcopy(pickle.loads(pickled))
    assert type(unpickled) is type(model)
    np.testing.assert_allclose(ask(unpickled, TEXTS[2]), together[2], atol=1e-6)


@pytest.mark.parametrize(("cores", "rows", "shares"), [(1, 7, 1), (2, 2, 1), (2, 7, 2), (8, 7, 4)])
def test_onnx_gives_each_core_rows_of_its_own(portable, monkeypatch, cores, rows, shares):
    monkeypatch.setattr("joblib.cpu_count", lambda **_: cores)
    runner = xlnet_tf.load(portable("wide", "onnx")).runner
    ids = np.random.default_rng(0).integers(9, 500, (rows, 60), np.int32)
    batch = {"token_ids": ids, "segment_ids": ids % 2, "padding_mask": ids > 20}
    expected = runner.run(batch)["logits"]
    with mock.patch.object(runner, "run", wraps=runner.run) as in_this_thread:
        np.testing.assert_allclose(runner.run_batch(batch)["logits"], expected, atol=1e-6)
    [call] = in_this_thread.call_args_list
    assert len(call.args[0]["token_ids"]) == math.ceil(rows / shares)

    with ThreadPoolExecutor(3) as pool:
        for outputs in pool.map(runner.run_batch, [batch] * 12):
            np.testing.assert_allclose(outputs["logits"], expected, atol=1e-6)
    ids[-1], batch["padding_mask"][-1] = 10**6, True
    with pytest.raises(Exception, match="out of data bounds"):
        runner.run_batch(batch)


def test_a_pickle_stands_for_one_model(trained_classifier, tmp_path, monkeypatch):
    folder = shutil.copytree(trained_classifier, tmp_path / "run")
    monkeypatch.chdir(tmp_path)
    older, newer = (pickle.dumps(xlnet_tf.load(f"run/model.ckpt-{step}")) for step in (5, 10))
    assert pickle.dumps(xlnet_tf.load("run")) == newer != older
    monkeypatch.undo()

    write_tuned(locate(folder), {"predict_threshold": 9.0})
    assert pickle.dumps(xlnet_tf.load(folder)) != newer  # Or `datasets` would reuse its results.
    predict = pickle.loads(newer).predict
    with pytest.raises(xlnet_tf.XLNetError, match="has changed since it was loaded"):
        predict(["a key"])


WORKERS = """
import json, multiprocessing, os, sys
import datasets, multiprocess
import xlnet_tf

TEXTS = ["a key and a name " * count for count in range(1, 5)]


def logits(answers):
    return [answer["logits"] for answer in answers]


def inherited(text):
    return model.predict([text])[0]


def loaded_anew(path):
    return xlnet_tf.load(path).labels


def in_a_pool(method, function, items):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.map(function, items)


def mapped(model):
    rows = datasets.Dataset.from_dict({"text": TEXTS})
    add = lambda batch: {"logits": logits(model.predict(batch["text"]))}
    return list(rows.map(add, batched=True, num_proc=2)["logits"])


def after_a_plain_fork():
    sys.stdout.flush()
    if not (child := os.fork()):
        sys.exit()  # This frees the model that it inherited.
    return os.waitpid(child, 0)[1]


def report(name, work):
    try:
        print(json.dumps([name, work()]))
    except xlnet_tf.XLNetError as error:
        print(json.dumps([name, str(error)]))


if __name__ == "__main__":
    for path in sys.argv[1:]:
        model, name = xlnet_tf.load(path), os.path.basename(path)
        report(f"{name} alone", lambda: logits(model.predict(TEXTS)))
        report(f"{name} fork", lambda: logits(in_a_pool("fork", inherited, TEXTS)))
        report(f"{name} sent", lambda: logits(*in_a_pool("fork", model.predict, [TEXTS])))
        report(f"{name} map", lambda: mapped(model))
        if name == "model_v1":
            report(f"{name} load", lambda: in_a_pool("fork", loaded_anew, [path]))
            multiprocess.set_start_method("spawn", force=True)
            report(f"{name} spawned map", lambda: mapped(model))
        else:
            report(f"{name} spawn", lambda: logits(*in_a_pool("spawn", model.predict, [TEXTS])))
            report(f"{name} exit", after_a_plain_fork)
"""


def test_workers_answer_or_refuse_with_advice_that_works(tmp_path):
    pytest.importorskip("datasets")
    (tmp_path / "workers.py").write_text(WORKERS)
    paths = [SAMPLES / name for name in ("portable_v1/onnx", "portable_v1/litert", "model_v1")]
    ran = subprocess.run(
        [sys.executable, tmp_path / "workers.py", *paths],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"PYTHONPATH": str(support.ROOT), "HF_HOME": str(tmp_path)},
    )
    assert ran.returncode == 0, ran.stderr[-3000:]
    found = dict(map(json.loads, ran.stdout.splitlines()))
    for name in ("onnx", "litert"):
        for way in ("fork", "sent", "map", "spawn"):
            np.testing.assert_allclose(found[f"{name} {way}"], found[f"{name} alone"], atol=1e-6)
        assert found[f"{name} exit"] == 0
    for way in ("fork", "sent", "map", "load"):
        assert 'set_start_method("spawn", force=True)' in found[f"model_v1 {way}"]
    np.testing.assert_allclose(found["model_v1 spawned map"], found["model_v1 alone"], atol=1e-6)
