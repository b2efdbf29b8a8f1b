"""What TensorBoard shows of a run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.about import About
from xlnet_tf.files import tf

_EVENT_FILE = "events.out.tfevents"


@contextlib.contextmanager
def summaries(folder: str) -> Iterator[tf.summary.SummaryWriter]:
    """Opens an event file in `folder`, into which `tf.summary` writes while the block runs."""
    with files.reporting("write into", folder), tf.device("CPU:0"):
        writer = tf.summary.create_file_writer(folder)
    with (
        files.reporting("write into", folder, only_about=_EVENT_FILE),
        writer.as_default(),
        contextlib.closing(writer),  # First: if leaving `as_default` failed, it would stay default.
    ):
        yield writer


def plot(values: Mapping[str, float], step: int) -> None:
    """Adds a point to each curve. Outside `summaries` it does nothing."""
    for name, value in values.items():
        tf.summary.scalar(name, value, step)


def show(pictures: Mapping[str, np.ndarray], step: int) -> None:
    """Adds images, each [height, width, channels]. Outside `summaries` it does nothing."""
    for name, picture in pictures.items():
        tf.summary.image(name, picture[None], step)


def tabulate(about: About) -> None:
    """Gives the run its row in the HParams tab."""
    from tensorboard.plugins.hparams import api as hparams

    data = {f"{split}/{k}": v for split, entry in about.data.items() for k, v in entry.items()}
    values = {**about.options, **data, "version": about.version}
    cells = {name: str(v) if isinstance(v, list | tuple) else v for name, v in values.items()}
    hparams.hparams({name: cell for name, cell in cells.items() if cell is not None})
