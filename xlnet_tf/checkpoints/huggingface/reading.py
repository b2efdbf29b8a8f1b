"""From a Hugging Face folder to a model folder."""

import dataclasses
import logging
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import cache, folder, heads
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.checkpoints.heads import Head
from xlnet_tf.checkpoints.huggingface import config, names, tokenizer
from xlnet_tf.checkpoints.huggingface.tensors import read_tensors, tuned_owner
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

_EMBEDDING = "word_embedding.weight"
_OUTPUT_MATRIX = "lm_loss.weight"
_OF_A_RELEASE = {"uncased": False, "keep_accents": False, "clamp_len": -1}


def converted(source: str) -> str:
    """Returns a model folder in the cache, which is made anew when a file of `source` changes."""
    paths = [files.join(source, n) for n in files.list_folder(source) if os.path.splitext(n)[1]]
    return cache.cached(cache.stamped_name(source, paths), lambda target: _convert(source, target))


def _convert(source: str, target: str) -> None:
    _log.info("Converting %s from Hugging Face's format.", source)
    theirs = config.read(source, shown_as=source)
    model_config = config.to_ours(theirs, source)
    vocabulary = tokenizer.read_vocabulary(source)
    tensors = _with_backbone_module(read_tensors(source))
    _check_depth(model_config, tensors, source)
    _drop_output_matrix(tensors, source)
    if not model_config.untie_r and _biases_differ(tensors, model_config.n_layer):
        model_config = dataclasses.replace(model_config, untie_r=True)

    head, task = _read_head(source, theirs, tensors)
    links = [
        *names.backbone_links(model_config),
        *head.links(model_config, task.settings if task else {}),
    ]
    weights = names.to_ours(links, tensors, source)
    if unused := sorted(tensors.keys() - {name for link in links for name in link.theirs}):
        _log.warning("%s has weights that no head here uses: %s.", source, ", ".join(unused))
    folder.write_description(target, model_config, vocabulary, task)
    if vocabulary:
        tokenizer.note_added_tokens(source, target, vocabulary, model_config.n_token)
    checkpoint = Checkpoint.write(files.join(target, "xlnet_model.ckpt"), weights)
    if tuned := folder.read_tuned(tuned_owner(source)):
        folder.write_tuned(checkpoint, tuned)


def _read_head(
    source: str, theirs: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> tuple[Head, StoredTask | None]:
    """What transformers' files state wins over a `task.json` that we once wrote beside them."""
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    head, task = heads.of_tensors(shapes, theirs, folder.read_task(source))
    stated = {**tokenizer.read_settings(source), "clamp_len": theirs["clamp_len"]}
    try:
        stated |= head.to_ours(theirs, shapes, task.settings)
    except XLNetError as error:  # The backbone is still good to fine-tune.
        _log.warning("The head of %s cannot be used. %s", source, error)
        head, task = Head(), StoredTask(PRETRAINING, {})
    settings = {**task.settings, **stated}
    if task.kind == PRETRAINING and all(settings.get(k, v) == v for k, v in _OF_A_RELEASE.items()):
        return head, None  # Like a release.
    return head, StoredTask(task.kind, settings)


def _with_backbone_module(tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """A bare `XLNetModel` saves its weights without the module's name."""
    if _EMBEDDING not in tensors:
        return tensors
    return {f"{names.BACKBONE_MODULE}.{name}": tensor for name, tensor in tensors.items()}


def _check_depth(model_config: ModelConfig, tensors: Mapping[str, np.ndarray], source: str) -> None:
    layers = sum(name.endswith(".rel_attn.q") for name in tensors)
    if layers != model_config.n_layer:
        raise XLNetError(
            f"{source} has weights for {layers} layers, and its config says {model_config.n_layer}."
        )


def _drop_output_matrix(tensors: dict[str, np.ndarray], source: str) -> None:
    """Leaves one of the two names of the embedding table."""
    if (matrix := tensors.pop(_OUTPUT_MATRIX, None)) is None:
        return
    table = tensors.setdefault(f"{names.BACKBONE_MODULE}.{_EMBEDDING}", matrix)
    if not np.array_equal(table, matrix):
        raise XLNetError(f"{source} has an {_OUTPUT_MATRIX} that is not its embedding table.")


def _biases_differ(tensors: Mapping[str, np.ndarray], layers: int) -> bool:
    """transformers trains each layer's biases apart, whatever its config says."""
    for bias in names.ATTENTION_BIASES:
        first, *rest = (tensors.get(name, ()) for name in names.in_each_layer(bias, layers))
        if not all(np.array_equal(first, other) for other in rest):
            return True
    return False
