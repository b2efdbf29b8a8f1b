"""The command of a row of the catalogue."""

import functools
from typing import Any

from xlnet_tf import files
from xlnet_tf.cli.command import Command
from xlnet_tf.config.catalog import KINDS
from xlnet_tf.config.given import Given
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.jobs.api import checked_spec, run_job
from xlnet_tf.jobs.specs.spec import JobSpec

IGNORED_DEVICE_FLAGS = {
    "master": (None, "name a TPU with --tpu, and other machines in TF_CONFIG"),
    "num_hosts": (1, "TF_CONFIG or the TPU says how many machines there are"),
    "tpu_job_name": (None, "TensorFlow finds the TPU's job itself"),
}
IGNORED_IN_FINE_TUNING = {
    **IGNORED_DEVICE_FLAGS,
    "shuffle_buffer": (2048, "all the data is shuffled, anew for each pass"),
}


def job_command(name: str, description: str, **others: Any) -> Command:
    """`others` are further fields of the `Command`."""
    kind = KINDS[name]
    check = functools.partial(checked_spec, kind)
    return Command(description, _run, kind.options, kind.defaults, check=check, **others)


def _run(spec: JobSpec) -> None:
    for path in run_job(spec).prediction_files:
        print(f"Wrote {path}.")


def runs_a_checkpoint(given: Given) -> bool:
    """Whether `model_dir` needs TensorFlow, as all do but a local export in ONNX or LiteRT."""
    path = given.values["model_dir"]
    return files.is_remote(path) or not PortableExport.find(path)
