"""Loads a classifier in each runtime. Each function imports its own, and no other."""

import functools
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import xlnet_tf
from run_scripts.benchmarking.ways import SHAPES, WorkOfShape
from run_scripts.benchmarking.workloads import Setup, Work, random_ids
from xlnet_tf.devices.environment import start_tensorflow
from xlnet_tf.inference.runtimes import imported
from xlnet_tf.startup import as_command


def ours(setup: Setup, path: str, bfloat16: bool, **options: Any) -> WorkOfShape:
    model = xlnet_tf.load(path, max_seq_length=max(length for _, length in SHAPES), **options)
    words = json.loads(Path(setup.words).read_text(encoding="utf-8"))

    def work(batch: int, length: int) -> Work:
        texts = [
            " ".join(row) for row in np.random.default_rng(0).choice(words, (batch, length - 2))
        ]
        return functools.partial(model.predict, texts)

    return work


def ours_in_tensorflow(setup: Setup, path: str, bfloat16: bool) -> WorkOfShape:
    with as_command(verbose=False):
        start_tensorflow()
    return ours(setup, path, bfloat16, use_bfloat16=bfloat16, num_core_per_host=1)


def pytorch(setup: Setup, path: str, bfloat16: bool) -> WorkOfShape:
    from run_scripts.benchmarking import peer

    return functools.partial(peer.predict, setup, model=peer.classifier(setup))


def onnx_runtime(setup: Setup, path: str, bfloat16: bool) -> WorkOfShape:
    session = imported("onnxruntime", "onnx").InferenceSession(path)
    return _on_ids(functools.partial(session.run, None))


def openvino(setup: Setup, path: str, bfloat16: bool) -> WorkOfShape:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # So that it sends nothing.
    import openvino

    hints = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
    }
    return _on_ids(openvino.Core().compile_model(path, "CPU", hints))


def _on_ids(run: Callable[[dict[str, np.ndarray]], object]) -> WorkOfShape:
    def work(batch: int, length: int) -> Work:
        ids = random_ids(batch, length).astype(np.int64)
        inputs = {"input_ids": ids, "token_type_ids": 0 * ids, "attention_mask": 0 * ids + 1}
        return functools.partial(run, inputs)

    return work
