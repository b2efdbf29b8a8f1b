"""The scatters in the HLO of a pretraining step at Base size, as a TPU would be given it.

python -m benchmarks.scatters [LAYERS]
"""

import math
import re
import sys
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.pretraining.objective import Pretraining
from xlnet_tf.pretraining.options import RecordSettings

ROWS = 8


def scatter_sizes(
    task: Pretraining, batch: Mapping[str, np.ndarray], memory: np.ndarray
) -> list[int]:
    """Returns the number of indices of each scatter in the loss and its gradients."""

    @tf.function(jit_compile=True, autograph=False)
    def step(batch: Mapping[str, tf.Tensor], memory: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            total, *_ = task.loss(batch, memory, tf.constant([1, 2]))
        gradients = tape.gradient(total, [weight.value for weight in task.model.trainable_weights])
        return list(map(tf.convert_to_tensor, gradients))

    hlo = step.experimental_get_compiler_ir(batch, memory)(stage="hlo")
    shapes = dict(re.findall(r"%([\w.-]+) = \w+\[([\d,]*)\]", hlo))
    indices = re.findall(r" scatter\([^%]*%[\w.-]+, [^%]*%([\w.-]+)", hlo)
    return [math.prod(map(int, re.findall(r"\d+", shapes[name]))) for name in indices]


def main(n_layer: int = 12) -> None:
    settings = RecordSettings()
    config = ModelConfig(n_layer, 768, 12, 64, 3072, "gelu", untie_r=True)
    backbone = XLNetBackbone(config, mem_len=384, reuse_len=256, dtype="mixed_bfloat16")
    task = Pretraining(XLNetLanguageModel(backbone), settings)
    ids = np.zeros((ROWS, settings.seq_len), np.int32)
    batch = dict.fromkeys(("token_ids", "segment_ids", "ranks"), ids) | {"is_masked": ids > 0}
    batch |= dict.fromkeys(("backward", "continues"), np.ones(ROWS, bool))
    sizes = scatter_sizes(task, batch, np.array([task.first_memory] * ROWS))
    print(f"The batch has {ids.size:,} tokens. The indices of each scatter: {sizes}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
