"""The command of a row of the catalogue."""

from collections.abc import Mapping
from typing import Any

from xlnet_tf.cli.command import Command
from xlnet_tf.config.catalog import KINDS
from xlnet_tf.config.given import Given

IGNORED_DEVICE_FLAGS = {
    "master": (None, "name a TPU with --tpu, and other machines in TF_CONFIG"),
    "num_hosts": (1, "TF_CONFIG or the TPU says how many machines there are"),
    "tpu_job_name": (None, "TensorFlow finds the TPU's job itself"),
}
IGNORED_IN_FINE_TUNING = {
    **IGNORED_DEVICE_FLAGS,
    "shuffle_buffer": (2048, "all the data is shuffled, anew for each pass"),
}


def job_command(name: str, description: str, **others: Mapping[str, Any]) -> Command:
    """`others` are a `Command`'s `ignored` and `absent`."""
    kind = KINDS[name]

    def check(given: Given) -> None:
        kind.imported("spec")(kind, given).check()

    def run(given: Given) -> None:
        job = kind.imported("job")(kind.imported("spec")(kind, given))
        job.run()
        for path in job.written:
            print(f"Wrote {path}.")

    return Command(description, run, kind.options, kind.defaults, check=check, **others)
