"""The files into which a fine-tuning job writes its predictions."""

import logging
from collections.abc import Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.inference.predictor import LazyList
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.specs.spec import TaskSpec
from xlnet_tf.task import Prediction, Task

_log = logging.getLogger(__name__)


class ResultFiles:
    """Making it refuses a `folder` that is unfit for them."""

    def __init__(self, spec: TaskSpec, folder: str) -> None:
        self._spec, names = spec, spec.result_names()
        self._paths = [files.join(folder, name) for name in names]
        self._copies = {
            files.join(folder, name): files.join(folder, f"{spec.split_to_predict}.{name}")
            for name in names
            if spec.splits_share_files and "/" not in name
        }
        """For each file that the other split's predictions replace, where this split's stay."""
        for path in (*self._paths, *self._copies.values()):
            outputs.check_file(path, spec.given)

    def write(
        self, task: Task, examples: Sequence[Any], predictions: Sequence[Prediction]
    ) -> list[str]:
        """Returns the paths that were written, but for the copies."""
        spec, paths = self._spec, self._paths
        if "min_confidence" in spec.given and not spec.writes_whole_answers:
            _log.warning("%s has no place for `uncertain`. `xlnet-tf predict` gives it.", paths[0])
        if replaced := list(filter(files.exists, self._copies)):
            _log.warning(
                "Replacing %s, which both splits write. Each also has its own copy, such as %s.",
                ", ".join(replaced),
                self._copies[replaced[0]],
            )
        spec.write(paths, task, LazyList(len(examples), lambda i: (examples[i], predictions[i])))
        for path, copy in self._copies.items():
            files.write_bytes(copy, files.read_bytes(path))
        return list(filter(files.exists, paths))
