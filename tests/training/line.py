"""A trainer of a straight line."""

import keras
import numpy as np
import tensorflow as tf

from tests.support import TINY
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.loop import TrainingLoop
from xlnet_tf.training.objective import Objective
from xlnet_tf.training.options import LoopOptions, OptimizerOptions
from xlnet_tf.training.run_folder import Description, RunFolder
from xlnet_tf.training.schedule import Schedule
from xlnet_tf.training.trainer import Trainer

_SAVING_OFTEN = LoopOptions(save_steps=2)


def ones(step, share):
    return {"x": np.ones((len(share), 64), np.float32)}


def trainer_of(loss, batches=ones, parts=1, row_state=None, steps=6, **devices):
    """`loss` maps the weight, a batch and a seed to each row's loss, and to any new state."""
    replicas = connect(DeviceOptions(**devices))
    with replicas.scope():
        weights = {name: keras.Variable(np.ones(64, np.float32)) for name in ("used", "unused")}

    def summed(batch, seed):
        losses, *state = loss(weights["used"], batch, seed)
        return tf.reduce_sum(losses), tf.cast(tf.shape(losses)[0], tf.float32), *state

    options = OptimizerOptions(train_steps=steps, learning_rate=0.1, weight_decay=0.1)
    plan = BatchPlan(1, replicas.count, parts)
    return Trainer(Objective(weights, summed, batches, row_state), options, plan, replicas)


def line(weight, batch, seed):
    return [batch["x"] * weight]


def run(trainer, folder, options=_SAVING_OFTEN):
    folder = RunFolder(folder)
    schedule = schedule_of(trainer, options)
    loop = TrainingLoop(trainer, folder, Description(TINY, None, None), schedule, folder.newest())
    return loop.run({"global_batch_size": trainer.plan.size})


def in_float16(weight, batch, seed):
    product = tf.cast(batch["x"], tf.float16) * tf.cast(weight.value, tf.float16)
    return [tf.cast(product, tf.float32)]


def schedule_of(trainer, options):
    last_step = trainer.optimizer.options.train_steps
    return Schedule(options, last_step, trainer.objective.steps_per_epoch)
