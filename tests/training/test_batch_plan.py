import types

import pytest

from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.options import TrainingOptions
from xlnet_tf.options import resolve
from xlnet_tf.training.batch_plan import plan_batches

RUN = {"global_batch_size": 16, "train_batch_size": 8, "rows_at_once": 8}


def plan(devices=1, workers=1, tpu=False, per_device=True, stored=None, **typed):
    replicas = types.SimpleNamespace(
        count=devices * workers,
        local=range(devices),
        workers=workers,
        static_shapes=tpu,
        options=DeviceOptions.from_dict(typed),
    )
    made = plan_batches(resolve(TrainingOptions, typed), stored or {}, replicas, per_device)
    return made.replicas, made.parts, made.rows


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, (1, 1, 8)),
        ({"devices": 2, "workers": 2}, (4, 1, 8)),
        ({"num_core_per_host": 4}, (1, 4, 8)),
        ({"devices": 2, "num_core_per_host": 3}, (2, 2, 6)),
        ({"num_core_per_host": 2, "workers": 2, "train_batch_size": 3}, (2, 2, 3)),
        ({"devices": 2, "gradient_accumulation_steps": 2}, (2, 2, 4)),
        ({"gradient_accumulation_steps": 3}, (1, 4, 2)),
        ({"devices": 8, "tpu": True, "train_batch_size": 48, "num_core_per_host": 8}, (8, 1, 6)),
        ({"devices": 2, "per_device": False, "num_core_per_host": 8}, (2, 4, 1)),
        ({"devices": 2, "global_batch_size": 48}, (2, 1, 24)),
        ({"devices": 2, "global_batch_size": 48, "train_batch_size": 5}, (2, 6, 4)),
        ({"stored": RUN, "train_batch_size": 8}, (1, 2, 8)),
        ({"stored": RUN, "devices": 4, "train_batch_size": 4}, (4, 1, 4)),
    ],
    ids=str,
)
def test_replicas_parts_and_rows(given, expected):
    assert plan(**given) == expected


def test_a_batch_that_devices_cannot_share_is_refused():
    with pytest.raises(XLNetError, match="9 cannot be shared equally among 2"):
        plan(devices=2, global_batch_size=9)


def test_a_run_is_not_resumed_with_another_batch():
    with pytest.raises(XLNetError, match="global_batch_size=16"):
        plan(stored=RUN, train_batch_size=4)
