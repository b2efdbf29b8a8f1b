"""A model in memory, to be written in the original's format or in Hugging Face's."""

import dataclasses
import logging
import os

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import folder, heads, transformers_config
from xlnet_tf.checkpoints.about import About, read_about, write_about
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint, is_weight
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.checkpoints.huggingface import card, names, tokenizer
from xlnet_tf.checkpoints.huggingface.tensors import tuned_owner, write_tensors
from xlnet_tf.checkpoints.locate import whole_checkpoints
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE, EMBEDDINGS, OUTPUT_SCOPE
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Values

_log = logging.getLogger(__name__)

_BY_TOKEN = {EMBEDDINGS: 0, f"{OUTPUT_SCOPE}/bias": -1e4}
"""The weights that have a row for each token, with its value for one that was never trained."""
_OF_BACKBONE = ("uncased", "keep_accents", "clamp_len")


@dataclasses.dataclass(frozen=True)
class Copy:
    """All of a model that is handed on: no state of its training, and no path."""

    weights: dict[str, np.ndarray]
    config: ModelConfig | None
    """None, like the vocabulary, for a training folder of the 2019 code."""
    vocabulary: bytes | None
    task: StoredTask | None
    tuned: Values
    about: About

    @classmethod
    def of(cls, source: ModelSource, average_last: int = 1, renumber: bool = False) -> "Copy":
        """Scores and tuned settings go along only if they are those of these very weights."""
        place, own = source.checkpoint.folder, source.own_vocabulary_path
        path = own if renumber else (own or source.spiece_model_file) and source.vocabulary_path
        beside = set(files.list_folder(place)) & set(folder.CONFIG_FILES)
        model_config = source.config if path or source.model_config_path or beside else None
        about, tuned = read_about(place).without_paths(), folder.read_tuned(source.checkpoint)
        step = source.checkpoint.step  # 0 in an earlier copy, whose scores are all its own.
        scores = {split: s for split, s in about.scores.items() if step in (0, s.get(GLOBAL_STEP))}
        if average_last > 1 and tuned:
            lost = ", ".join(tuned)
            _log.warning(
                "%s was tuned for one checkpoint. Evaluate the mean to tune it again.", lost
            )
        copy = cls(
            _mean_weights(source.checkpoint, average_last),
            model_config,
            files.read_bytes(path) if path else None,
            source.task and source.task.without_paths(),
            tuned if average_last == 1 else {},
            dataclasses.replace(about, scores=scores if average_last == 1 else {}),
        )
        return copy._renumbered() if renumber else copy

    def write(self, target: str) -> Checkpoint:
        """Writes a model folder with `model.ckpt-0`, as the 2019 code did."""
        if self.config:
            folder.write_description(target, self.config, self.vocabulary, self.task)
        else:
            _log.info("The checkpoint has no config or vocabulary beside it, and nor has its copy.")
        arrays = {**self.weights, GLOBAL_STEP: np.array(0, np.int64)}
        checkpoint = Checkpoint.write(folder.step_prefix(target, 0), arrays)
        if self.tuned:
            folder.write_tuned(checkpoint, self.tuned)
        if self.about.version:
            write_about(target, self.about)
        folder.write_checkpoint_list(target)
        return checkpoint

    def write_for_transformers(self, target: str, given: Values, is_one_of_many: bool) -> str:
        """Writes what `from_pretrained` loads, and returns the name of the class that does.

        Args:
            given: Settings that neither the weights nor the task show, such as `uncased`.
            is_one_of_many: Whether its task was chosen from several, whose heads it still holds.
        """
        assert self.config
        assert self.vocabulary
        shapes = {name: weight.shape for name, weight in self.weights.items()}
        head, known = heads.of_checkpoint(shapes, self.task)
        task = StoredTask(known.kind, settings := {**known.settings, **given})
        if task.kind != PRETRAINING and settings.get("mem_len"):
            raise XLNetError(
                "This model reads a long text in segments with memory, and transformers reads it "
                f"in one piece. To write it all the same, give {flag('mem_len', 0)}."
            )
        theirs = {
            "architectures": [head.architecture],
            **transformers_config.to_theirs(self.config),
            "clamp_len": settings.get("clamp_len", -1),
            # Memory among the outputs breaks the batches of their pipelines.
            "use_mems_eval": task.kind == PRETRAINING,
            **head.to_theirs(settings),
        }
        links = [*names.backbone_links(self.config), *head.links(self.config, settings)]
        tensors = names.to_theirs(links, self.weights, "The checkpoint")
        unused = sorted(shapes.keys() - {link.ours for link in links} - _BY_TOKEN.keys())
        if (unused and not is_one_of_many) or (self.task and self.task.kind not in heads.HEADS):
            raise XLNetError(
                f"transformers has no class for this model's head ({', '.join(unused):.200}). To "
                f"write the model without it, give {flag('backbone_only', True)}."
            )

        files.write_json(files.join(target, transformers_config.CONFIG_FILE), theirs)
        tokenizer.write(target, self.vocabulary, settings)
        page = card.card(head, StoredTask(task.kind, {**settings, **self.tuned}), self.about)
        files.write_bytes(files.join(target, card.CARD_FILE), page.encode())
        if self.task or task.kind != PRETRAINING:
            folder.write_task(target, task)  # For what transformers' files cannot say.
        if self.tuned:
            folder.write_tuned(tuned_owner(target), self.tuned)
        write_tensors(target, tensors)  # Last, since these make the folder a model's.
        return head.architecture

    def without_head(self) -> "Copy":
        """Returns the backbone, with the settings that say how it reads text."""
        weights = {name: w for name, w in self.weights.items() if name.startswith(BACKBONE_SCOPE)}
        task = None
        if self.task:
            first, *_ = self.task.members().values()  # Several tasks share these settings.
            settings = {**self.task.settings, **first.settings}
            task = StoredTask(PRETRAINING, {n: v for n, v in settings.items() if n in _OF_BACKBONE})
        about = dataclasses.replace(self.about, scores={})
        return dataclasses.replace(self, weights=weights, task=task, tuned={}, about=about)

    def _renumbered(self) -> "Copy":
        """Gives the special tokens XLNet's ids, and moves each token's weights along with it."""
        if not (self.config and self.vocabulary):
            raise XLNetError(f"{flag('renumber_tokens')} needs a model with its own vocabulary.")
        vocabulary, old_ids = tokenizer.renumbered(self.vocabulary)
        if max(old_ids) >= self.config.n_token:
            raise XLNetError(
                f"The vocabulary has more pieces than the model's {self.config.n_token}."
            )
        weights = dict(self.weights)
        for name in _BY_TOKEN.keys() & weights.keys():
            untrained = np.full_like(weights[name][:1], _BY_TOKEN[name])
            weights[name] = np.concatenate([weights[name], untrained])[old_ids]
        resized = dataclasses.replace(self.config, n_token=len(old_ids))
        return dataclasses.replace(self, weights=weights, config=resized, vocabulary=vocabulary)


def _mean_weights(newest: Checkpoint, count: int) -> dict[str, np.ndarray]:
    """Returns the mean of `count` checkpoints: `newest`, and those before it in its folder."""
    folder.check_is_whole(newest)
    shapes = _weight_shapes(newest)
    if count == 1:
        return {name: newest.read(name) for name in shapes}
    checkpoints = _last(newest, count)
    for checkpoint in checkpoints:
        if _weight_shapes(checkpoint) != shapes:
            raise XLNetError(f"{checkpoint.prefix} and {newest.prefix} are of different models.")
    _log.info("Averaging %s.", ", ".join(map(_stem, checkpoints)))
    return {name: _mean([c.read(name) for c in checkpoints]) for name in shapes}


def _last(newest: Checkpoint, count: int) -> list[Checkpoint]:
    checkpoints = whole_checkpoints(newest.folder)
    stems = list(map(_stem, checkpoints))
    available = stems.index(_stem(newest)) + 1 if _stem(newest) in stems else 1
    if count > available:
        raise XLNetError(
            f"{flag('average_last', count)}, but {newest.folder} has only {available} "
            f"up to {_stem(newest)}."
        )
    return checkpoints[available - count : available]


def _mean(arrays: list[np.ndarray]) -> np.ndarray:
    return np.mean(arrays, axis=0, dtype=np.float64).astype(arrays[-1].dtype)


def _weight_shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    return {name: shape for name, shape in checkpoint.shapes.items() if is_weight(name)}


def _stem(checkpoint: Checkpoint) -> str:
    return os.path.basename(checkpoint.prefix)
