"""The host's own work for each training step, while the devices wait.

    python -m benchmarks.host_work [REPLICAS] [STEPS_A_CALL]

Logical CPUs stand in for the chips, and a graph that only reports for the steps, so all the time is
the host's. The batch is pretraining's, with 8 rows of 512 tokens a replica. Reading the batches
does not count, since it goes on while the devices work.
"""

import sys
import time
import timeit
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.devices.strategies import connect
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.blocks import BlockRunner
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.options import OptimizerOptions
from xlnet_tf.training.trainer import Trainer

ROWS, TOKENS = 8, 512


def main(count: int = 256, steps: int = 8) -> None:
    options = DeviceOptions(cpu_devices=count)
    replicas = Replicas(connect(options).strategy, "TPU", options)
    with replicas.scope():
        weight = keras.Variable(1.0)
    size = count * ROWS
    batch: dict[str, np.ndarray]
    batch = {name: np.ones((size, TOKENS), np.int32) for name in ("token_ids", "segments", "ranks")}
    batch |= {"is_masked": np.ones((size, TOKENS), bool)}
    batch |= {name: np.ones(size, bool) for name in ("backward", "continues")}
    objective = Objective({"weight": weight}, loss=mock.Mock(), batches=mock.Mock())
    with mock.patch.object(BlockRunner, "_loop", only_report):
        trainer = Trainer(objective, OptimizerOptions(), BatchPlan(ROWS, count), replicas)
    timer = timeit.Timer(lambda: trainer.train_steps([batch] * steps), timer=time.process_time)
    seconds = min(timer.repeat(3, number=1))
    print(f"{count} replicas, {steps} steps a call: {1000 * seconds / steps:.1f} ms a step")


def only_report(runner: BlockRunner, block: tuple) -> tf.Tensor:
    _, order = block
    return tf.zeros((tf.shape(order)[0], 3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
