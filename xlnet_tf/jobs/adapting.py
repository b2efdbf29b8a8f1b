"""Fitting a run's initial model to it: fewer layers, frozen weights, a head for other labels."""

import dataclasses
import logging
import re
from collections.abc import Mapping, Sequence

from xlnet_tf import files
from xlnet_tf.checkpoints import cache
from xlnet_tf.checkpoints.bundle import Checkpoint, fingerprint_of
from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.checkpoints.partial import Base, read_base, write_base
from xlnet_tf.checkpoints.views import with_outputs
from xlnet_tf.config.adapting import AdaptingOptions
from xlnet_tf.config.catalog import MULTITASK
from xlnet_tf.config.task import TaggingSettings
from xlnet_tf.model.adapting import LORA_ATTENTION, LORA_FEED_FORWARD
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.tasks.multitask import members
from xlnet_tf.training.run_folder import BEST_FOLDER

_log = logging.getLogger(__name__)

_UNNAMED = re.compile(r"LABEL_\d+")  # What transformers calls a class that was given no name.


def adapted(backbone: XLNetBackbone, options: AdaptingOptions) -> XLNetBackbone:
    """Freezes weights, and adds adapters, as the options say."""
    if options.freeze_layers:
        backbone.freeze_layers(options.freeze_layers)
    if options.lora_rank:
        more = LORA_FEED_FORWARD if options.lora_feed_forward else ()
        backbone.enable_lora(options.lora_rank, [*LORA_ATTENTION, *more])
    return backbone


def base_of(initial: Checkpoint, name: str, layers: Sequence[int], frozen: Sequence[str]) -> Base:
    """Describes the checkpoint that was found under `name`, as the base of a new run."""
    return Base(_lasting_name(initial, name), str(fingerprint_of(initial)), layers, sorted(frozen))


def follow_base(model_dir: str, initial: Checkpoint, name: str) -> None:
    """Notes where a run's base is now, if it has moved and `initial` is that very model."""
    for folder in (model_dir, files.join(model_dir, BEST_FOLDER)):
        base = read_base(folder)
        if base and base.sha256 == fingerprint_of(initial):
            moved = dataclasses.replace(base, path=_lasting_name(initial, name))
            if moved != base:
                write_base(folder, moved)


def _lasting_name(checkpoint: Checkpoint, name: str) -> str:
    """A folder's newest checkpoint may change, and the cache may be emptied."""
    if not checkpoint.prefix.startswith(cache.entry_path("")):
        return cache.absolute(checkpoint.prefix)
    return cache.absolute(name) if files.exists(name) else name


def relabelled(
    initial: Checkpoint, trained: StoredTask | None, task: StoredTask | None
) -> Checkpoint:
    """Gives each head of `task` the rows that the `trained` head of its name has for its labels."""
    heads_before = _outputs(trained)
    for layer, names in _outputs(task).items():
        before = heads_before.get(layer, ())
        is_there = initial.shapes.get(f"{layer}/bias") == (len(before),)
        if not is_there or before == names or all(map(_UNNAMED.fullmatch, before)):
            continue
        rows = [before.index(name) if name in before else None for name in names]
        known = [name for name in names if name in before]
        if known in ([], ["O"]):
            _log.info("%s is new, since the initial model's is for other labels.", layer)
            rows = []
        else:
            _log.info("%s keeps the rows of %d of its %d labels.", layer, len(known), len(names))
        initial = with_outputs(initial, layer, rows)
    return initial


def _outputs(task: StoredTask | None) -> Mapping[str, tuple[str, ...]]:
    """Returns the names of the logits, for each head of `task` that has labels."""
    if task is None:
        return {}
    if task.kind == MULTITASK:
        heads = map(_outputs, members(task.settings).values())
        return {layer: names for head in heads for layer, names in head.items()}
    settings = task.settings
    if not settings.get("labels"):
        return {}
    names = (
        TaggingSettings.from_dict(settings).tags if task.kind == "tagging" else settings["labels"]
    )
    return {f"model/{settings.get('head_scope', task.kind)}/logit": tuple(names)}
