"""The host's own work for each training step, while the devices wait.

    python -m tests.benchmarks.host_work [REPLICAS] [STEPS_A_CALL]

Logical CPUs stand in for the chips, and one weight for the model. The batch is pretraining's, with
8 rows of 512 tokens a replica. What counts is all of the trainer's time outside the graph. Reading
the batches does not, since it goes on while the devices work.
"""

import sys
import time
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.training import OptimizerOptions
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.devices.strategies import connect
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.trainer import Trainer

ROWS, TOKENS = 8, 512


def main(count=256, steps=8):
    options = DeviceOptions(cpu_devices=count)
    replicas = Replicas(connect(options).strategy, "TPU", options)
    with replicas.scope():
        weight = keras.Variable(1.0)
    size = count * ROWS
    batch = {name: np.ones((size, TOKENS), np.int32) for name in ("token_ids", "segments", "ranks")}
    batch |= {"is_masked": np.ones((size, TOKENS), bool)}
    batch |= {name: np.ones(size, bool) for name in ("backward", "continues")}

    def loss(batch, seed):
        return weight * tf.cast(batch["token_ids"][0, 0], tf.float32), tf.ones(())

    objective = Objective({"weight": weight}, loss, lambda step, share: batch)
    trainer = Trainer(objective, OptimizerOptions(), BatchPlan(ROWS, count), replicas)
    trainer.train_steps([batch] * steps)  # Traces the graph.
    seconds = min(outside_the_graph(lambda: trainer.train_steps([batch] * steps)) for _ in range(5))
    print(f"{count} replicas, {steps} steps a call: {1000 * seconds / steps:.1f} ms a step")


def outside_the_graph(work):
    """Returns this thread's CPU seconds for `work()`, less those in which a graph runs."""
    graph_type = type(tf.function(lambda: 0).get_concrete_function())
    call, inside = graph_type._call_flat, []

    def timed(*arguments, **keywords):
        start = time.thread_time()
        results = call(*arguments, **keywords)
        inside.append(time.thread_time() - start)
        return results

    with mock.patch.object(graph_type, "_call_flat", timed):
        start = time.thread_time()
        work()
        return time.thread_time() - start - sum(inside)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
