"""From a model's weights to a Hugging Face folder."""

import logging
from collections.abc import Mapping

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import folder, heads
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.checkpoints.huggingface import config, names, tokenizer
from xlnet_tf.checkpoints.huggingface.tensors import write_tensors
from xlnet_tf.options import Values

_log = logging.getLogger(__name__)


def write_folder(
    target: files.Path,
    weights: Mapping[str, np.ndarray],
    model_config: ModelConfig,
    vocabulary: bytes,
    task: StoredTask | None,
    given: Values,
) -> str:
    """Writes what `from_pretrained` loads, and returns the name of the class that does.

    Args:
        given: Settings that neither the weights nor `task` show, such as `uncased`.
    """
    head, known = heads.of_checkpoint({name: w.shape for name, w in weights.items()}, task)
    settings = {**known.settings, **given}
    theirs = {
        "architectures": [head.architecture],
        **config.to_theirs(model_config),
        "clamp_len": settings.get("clamp_len", -1),
        **head.to_theirs(settings),
    }
    links = [*names.backbone_links(model_config), *head.links(model_config, settings)]
    tensors = names.to_theirs(links, weights, "The checkpoint")
    if unused := sorted(weights.keys() - {link.ours for link in links}):
        _log.warning(
            "Left out, as %s has no place for them: %s.", head.architecture, ", ".join(unused)
        )
    if known.kind != PRETRAINING and settings.get("mem_len"):
        _log.warning("transformers will read each text in one piece, not in segments with memory.")

    files.write_json(files.join(target, config.CONFIG_FILE), theirs)
    tokenizer.write(target, vocabulary, settings)
    # For what transformers' files cannot say, such as the head's scope.
    if task or known.kind != PRETRAINING:
        folder.write_task(target, StoredTask(known.kind, settings))
    write_tensors(target, tensors)  # Last, since these make the folder a model's.
    return head.architecture
