"""Times this package beside transformers' XLNet, in PyTorch, ONNX Runtime and OpenVINO.

    python -m benchmarks.compare --model_dir=xlnet-base-cased --data_dir=glue/SST-2

It runs what `xlnet-tf benchmark` does, in turns with the peers that are installed, and prints the
two tables of docs/performance.md. It also has the workloads `export` and `sst2-command`.
"""

import functools
import importlib.util
import json
import math
import os
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import xlnet_tf
from run_scripts import benchmark, timing, workloads
from run_scripts.benchmark import BenchmarkOptions, duration
from run_scripts.timing import Lap, repeat
from run_scripts.workloads import Runtime, Setup, Workload
from xlnet_tf import onednn
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.cli.command import Command
from xlnet_tf.options import Values, flags_of, resolve


def serve(setup: Setup, lap: Lap, batch: int, length: int) -> None:
    version = xlnet_tf.export(setup.path("classifier"), setup.path("saved_model"))
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  # Registers the tokenizer's ops.

    export, texts = tf.saved_model.load(version), tf.constant(setup.texts(batch, length))
    repeat(lambda: export.signatures["serving_default"](text=texts)["label"].numpy(), lap)


def score_sst2(setup: Setup, lap: Lap) -> None:
    flags = [f"--model_dir={setup.path('classifier')}", f"--dev_file={setup.data_dir}/dev.tsv"]
    flags += ["--do_eval", "--text_column=sentence", f"--max_seq_length={workloads.SST2_LENGTH}"]
    flags += [f"--eval_batch_size={workloads.SST2_BATCH}", "--num_core_per_host=1"]
    repeat(functools.partial(timing.run_module, "run_scripts.run_classifier", *flags), lap)


def in_onnx_runtime(setup: Setup, lap: Lap, batch: int, length: int, name: str) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(setup.path(name))
    repeat(functools.partial(session.run, None, _peer_inputs(batch, length)), lap)


def in_openvino(setup: Setup, lap: Lap, batch: int, length: int, precision: str) -> None:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # So that it sends nothing.
    import openvino

    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    model = openvino.Core().compile_model(setup.path("peer.onnx"), "CPU", hints)
    repeat(functools.partial(model, _peer_inputs(batch, length)), lap)


def quantize_peer(setup: Setup, path: str) -> None:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(setup.path("peer.onnx"), path)


def _peer_inputs(batch: int, length: int) -> dict[str, np.ndarray]:
    ids = workloads.random_ids(batch, length).astype(np.int64)
    return {"input_ids": ids, "token_type_ids": 0 * ids, "attention_mask": 0 * ids + 1}


def peer(name: str) -> Callable[..., None]:
    """Returns a function of `peers.py`. PyTorch is imported only by the process that calls it."""
    return functools.partial(_call_peer, name)


def _call_peer(name: str, /, *arguments: object, **keywords: object) -> None:
    pkgutil.resolve_name(f"benchmarks.peers:{name}")(*arguments, **keywords)


_IN_ONNX_RUNTIME, _IN_OPENVINO = ("onnx", "onnxruntime"), ("onnx", "openvino")
PEER_RUNTIMES = (
    Runtime("transformers, PyTorch float32", peer("predict"), "peer-classifier"),
    *(
        Runtime(
            f"transformers, ONNX Runtime {precision}",
            functools.partial(in_onnx_runtime, name=name),
            name,
            write,
            _IN_ONNX_RUNTIME,
        )
        for precision, name, write in [
            ("float32", "peer.onnx", peer("write_onnx")),
            ("int8", "peer-int8.onnx", quantize_peer),
        ]
    ),
    *(
        Runtime(
            f"transformers, OpenVINO {precision}",
            functools.partial(in_openvino, precision=hint),
            "peer.onnx",
            peer("write_onnx"),
            _IN_OPENVINO,
        )
        for precision, hint in [("float32", "f32"), ("bfloat16", "bf16")]
    ),
)
WORKLOADS = workloads.WORKLOADS | {
    "export": Workload("the export, 1 x 32", serve, {"batch": 1, "length": 32}, 10),
    "sst2-command": Workload("score SST-2 dev, from process start", score_sst2, {}),
}
PEER_OF = {
    **dict.fromkeys(["predict", "predict-long", "predict-one", "export"], "predict"),
    "fine-tune": "fine_tune",
    "pretrain": "pretrain",
    **dict.fromkeys(["generate", "generate-int8"], "generate"),
    "sst2-predict": "predict_sst2",
    "sst2-fine-tune": "fine_tune_sst2",
    "sst2-command": "score_sst2",
}
"""The function of `peers.py` that does the same as each workload."""
_PASSES = {"predict": 1, "fine_tune": 3, "pretrain": 3}
"""Forward passes' worth of matrix products, where they are counted."""
_PRODUCT, _PRODUCTS_A_LAP = (2048, 768, 3072), 20


def operations(name: str, config: ModelConfig) -> int:
    """Returns the floating-point operations of the products that a workload cannot avoid, or 0."""
    passes = _PASSES.get(PEER_OF.get(name, ""), 0)
    return passes and passes * _forward_operations(config, passes > 1, **WORKLOADS[name].sizes)


def _forward_operations(
    config: ModelConfig, training: bool, batch: int, length: int, memory: int = 0, targets: int = 0
) -> int:
    width, heads, keys = config.d_model, config.n_head * config.d_head, memory + length
    # For k and v; and for r in training, where it cannot be kept from one step to the next.
    offered = config.n_layer * width * heads * (2 * batch * keys + training * (keys + length))
    # The last layer is needed only for the targets, or for <cls>.
    queries = batch * ((config.n_layer - 1) * (length + targets) + max(targets, 1))
    a_query = 2 * width * (heads + config.d_inner) + 3 * keys * heads
    return 2 * (offered + queries * a_query + batch * targets * width * config.n_token)


def multiply(lap: Lap) -> None:
    """Does large matrix products, whose rate the workloads are measured against."""
    onednn.turn_on()
    import tensorflow as tf

    rows, inputs, outputs = _PRODUCT
    left, right = tf.random.normal((rows, inputs)), tf.random.normal((inputs, outputs))
    repeat(lambda: [tf.matmul(left, right)[0, 0].numpy() for _ in range(_PRODUCTS_A_LAP)], lap)


def convert_for_peers(setup: Setup) -> None:
    from run_scripts import convert_checkpoint

    for name, path in {"release": setup.release, "classifier": setup.path("classifier")}.items():
        flags = [f"--model_dir={path}", f"--output_dir={setup.path(f'peer-{name}')}"]
        convert_checkpoint.main([*flags, "--output_format=huggingface", "--verbose"])


def print_comparison(name: str, setup: Setup, runs: int, num_operations: int) -> None:
    workload = WORKLOADS[name]
    sides = [workload]
    if name in PEER_OF:
        sides.append(workload._replace(function=peer(PEER_OF[name]), prepare=None))
    works = [multiply, *(side.work(setup) for side in sides)]  # The rate drifts, so it takes turns.
    products, *found = timing.measure(works, runs, workload.laps_a_run)
    rate = 2 * math.prod(_PRODUCT) * _PRODUCTS_A_LAP / products.seconds
    ours, theirs = found[0].seconds, found[-1].seconds
    benchmark.print_row(
        workload.title,
        duration(ours),
        *((duration(theirs), f"{theirs / ours:.2f} x") if name in PEER_OF else ("", "")),
        " / ".join(f"{side.peak_bytes / 1e9:.1f}" for side in found),
        f"{num_operations / ours / rate:.0%} of {rate / 1e9:.0f} GFLOP/s" if num_operations else "",
    )


def run(given: Values) -> None:
    options = resolve(BenchmarkOptions, given)
    names = options.chosen(WORKLOADS)
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise xlnet_tf.XLNetError("Install the peers first: pip install '.[oracles,onnx,litert]'")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with options.setup() as setup:
        timing.in_own_process(convert_for_peers, setup)
        if benchmark.RUNTIMES_TABLE in names:
            benchmark.print_runtimes([*workloads.RUNTIMES, *PEER_RUNTIMES], setup, options.runs)
        config_file = Path(setup.path("classifier"), "xlnet_config.json")
        config = ModelConfig.from_dict(json.loads(config_file.read_text(encoding="utf-8")))
        if names := [name for name in names if name in WORKLOADS]:
            columns = "xlnet-tf", "transformers", "Ratio", "Peak GB", "Share of rate"
            benchmark.print_head("Work", *columns)
        for name in names:
            print_comparison(name, setup, options.runs, operations(name, config))


main = Command(__doc__, run, flags_of(BenchmarkOptions))

if __name__ == "__main__":
    sys.exit(main())
