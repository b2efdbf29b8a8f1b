"""What is timed. Both sides have a function for each `kind`, which returns the work to repeat."""

import dataclasses
import subprocess
import sys
from collections.abc import Callable, Mapping

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.errors import XLNetError

Work = Callable[[], object]

BASE = ModelConfig(12, 768, 12, 64, 3072, "gelu", untie_r=True)
SST2_BATCH, SST2_LENGTH, SST2_STEPS = 32, 128, 4


@dataclasses.dataclass(frozen=True)
class Setup:
    """The files that the workloads read."""

    release: str
    scratch: str
    data_dir: str

    @property
    def classifier(self) -> str:
        return f"{self.scratch}/classifier"

    @property
    def words(self) -> str:
        """A JSON list of words that are one token each."""
        return f"{self.scratch}/words.json"

    def for_peer(self, name: str) -> str:
        return f"{self.scratch}/peer-{name}"


@dataclasses.dataclass(frozen=True)
class Workload:
    title: str
    kind: str
    sizes: Mapping[str, int] = dataclasses.field(default_factory=dict)
    passes: int = 0
    """Forward passes' worth of products: 1 to predict, 3 to train; 0 if they are not counted."""
    repeats: int = 1
    """Calls in a timed run, where one is too short to time."""
    has_peer: bool = True

    @property
    def needs_data(self) -> bool:
        return "sst2" in self.kind

    def operations(self, config: ModelConfig) -> int:
        """Returns the floating-point operations of the matrix products that cannot be avoided."""
        return self.passes and self.passes * _forward_operations(
            config, self.passes > 1, **self.sizes
        )


def _rows(batch: int, length: int) -> dict[str, int]:
    return {"batch": batch, "length": length}


WORKLOADS = {
    "predict": Workload("predict, 8 x 128 full rows", "predict", _rows(8, 128), 1),
    "predict-long": Workload("predict, 2 x 512", "predict", _rows(2, 512), 1),
    "predict-one": Workload("predict, 1 x 32", "predict", _rows(1, 32), 1, repeats=10),
    "export": Workload("the export, 1 x 32", "serve", _rows(1, 32), 1, repeats=10),
    "fine-tune": Workload("fine-tuning step, 8 x 128 full rows", "fine_tune", _rows(8, 128), 3),
    "lora": Workload(
        "fine-tuning step with LoRA of rank 8, 8 x 128", "lora", _rows(8, 128), has_peer=False
    ),
    "bfloat16": Workload(
        "fine-tuning step in bfloat16, 8 x 128", "in_bfloat16", _rows(8, 128), has_peer=False
    ),
    "pretrain": Workload(
        "pretraining step, 1 x 512, memory 384, 85 targets",
        "pretrain",
        {**_rows(1, 512), "memory": 384, "targets": 85},
        3,
    ),
    "generate": Workload("generate 64 tokens after 160", "generate", {"length": 160, "new": 64}),
    "sst2-predict": Workload("predict SST-2 dev, text to labels, batch 32", "predict_sst2"),
    "sst2-fine-tune": Workload(f"fine-tune on SST-2, {SST2_STEPS} steps of 32", "fine_tune_sst2"),
    "sst2-command": Workload("score SST-2 dev, from process start", "score_sst2"),
}


def run_process(*arguments: str) -> subprocess.CompletedProcess:
    """Runs `python -m` with `arguments`, and keeps its output to itself."""
    result = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2] or f"status {result.returncode}"
        raise XLNetError(f"{arguments[0]} failed: {reason}")
    return result


def random_ids(batch: int, length: int) -> np.ndarray:
    return np.random.default_rng(0).integers(10, 400, (batch, length), np.int32)


def sst2_rows(data_dir: str, split: str) -> list[tuple[str, str]]:
    """Returns the dev set; or the same `SST2_STEPS` batches of the training set, for both sides."""
    with open(f"{data_dir}/{split}.tsv", encoding="utf-8") as lines:
        rows = [(text, label) for text, label in (line.strip().split("\t") for line in lines)][1:]
    if split == "dev":
        return rows
    return [rows[i] for i in np.random.default_rng(0).choice(len(rows), SST2_STEPS * SST2_BATCH)]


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
