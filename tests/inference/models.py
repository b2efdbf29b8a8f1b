import xlnet_tf
from tests import support
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.devices.strategies import connect
from xlnet_tf.inference.loading import build_model
from xlnet_tf.inference.runner import KerasPredictor
from xlnet_tf.tasks import TASKS


def untrained_model(vocabulary, kind, devices=1, **settings):
    """Makes a predictor of any task, with seeded weights. On one device it compiles nothing."""
    config, task_type = support.TINY, TASKS[kind]
    tokenizer = xlnet_tf.XLNetTokenizer.from_file(vocabulary)
    task = task_type(task_type.options_type(**settings), tokenizer)
    replicas = connect(DeviceOptions(cpu_devices=devices))
    options = task.backbone_options() | {"init_std": config.d_model**-0.5}
    keras_model = build_model(config, replicas, task.build_model, **options)
    predictor = KerasPredictor(task, keras_model, replicas, 32)
    predictor.runner.expect_few()
    return predictor
