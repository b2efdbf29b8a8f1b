"""From a Hugging Face folder to a model folder."""

import dataclasses
import logging
import os
import pathlib
import re
from collections.abc import Mapping

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import cache, folder, heads, transformers_config
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.checkpoints.heads import Head
from xlnet_tf.checkpoints.huggingface import adapter, hub, names, tokenizer
from xlnet_tf.checkpoints.huggingface.adapter import Adapter
from xlnet_tf.checkpoints.huggingface.tensors import find_weights, read_tensors, tuned_owner
from xlnet_tf.checkpoints.releases import RELEASES
from xlnet_tf.checkpoints.weights import BACKBONE_SCOPE
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values

_log = logging.getLogger(__name__)

Tensors = dict[str, np.ndarray]

_EMBEDDING = "word_embedding.weight"
_TABLE = f"{names.BACKBONE_MODULE}.{_EMBEDDING}"
_OUTPUT_MATRIX = "lm_loss.weight"
_OF_A_RELEASE = {"uncased": False, "keep_accents": False, "clamp_len": -1}


def holds_model(path: str) -> bool:
    return bool(find_weights(path)) or files.exists(files.join(path, adapter.CONFIG_FILE))


def converted(source: str) -> str:
    """Returns a model folder in the cache, which is made anew when a file of `source` changes."""
    lora = Adapter.of(source)
    base = _base_of(lora) if lora and not find_weights(source) else source
    paths = [files.join(p, n) for p in dict.fromkeys((source, base)) for n in files.list_folder(p)]
    name = cache.stamped_name(source, [path for path in paths if os.path.splitext(path)[1]])
    return cache.cached(name, lambda target: _convert(cache.absolute(source), base, lora, target))


def _base_of(lora: Adapter) -> str:
    """Returns the folder of an adapter's base. A relative path counts from where it was trained."""
    if name := lora.base:
        above = () if files.is_remote(lora.folder) else pathlib.Path(lora.folder).absolute().parents
        for place in filter(find_weights, (name, *(os.path.join(up, name) for up in above))):
            return place
        name = f"xlnet/{name}" if name in RELEASES else name  # Their older names on the hub.
        if hub.is_name(name):
            revision = lora.config.get("revision")
            return hub.snapshot(f"{hub.PREFIX}{name}" + (f"@{revision}" if revision else ""))
    raise XLNetError(
        f"{lora.folder} holds an adapter, and its base is not at {name!r}. In "
        f'{files.join(lora.folder, adapter.CONFIG_FILE)}, set "base_model_name_or_path" to its '
        "folder."
    )


def _convert(source: str, base: str, lora: Adapter | None, target: str) -> None:
    """`base` is `source` itself, unless that holds only an adapter."""

    def with_any(*file_names: str) -> str:
        return source if {*file_names} & {*files.list_folder(source)} else base

    _log.info("Converting %s from Hugging Face's format.", source)
    theirs = transformers_config.read(with_any(transformers_config.CONFIG_FILE), shown_as=source)
    model_config = transformers_config.to_ours(theirs, source)
    tensors = _with_backbone_module(read_tensors(base))
    _drop_output_matrix(tensors, source)
    if lora:
        tensors, theirs = _adapted(tensors, theirs, lora)
        model_config = dataclasses.replace(model_config, n_token=len(tensors.get(_TABLE, ())))
    _check_depth(model_config, tensors, source)
    if not model_config.untie_r and _biases_differ(tensors, model_config.n_layer):
        model_config = dataclasses.replace(model_config, untie_r=True)
    is_of_version_5 = bool(re.match(r"[5-9]\.|\d\d", str(theirs.get("transformers_version"))))
    place = with_any(*tokenizer.VOCABULARY_FILES)
    text = tokenizer.read(place, model_config.n_token, is_of_version_5)
    if text.size_with_added and _TABLE in tensors:  # `pad_to_multiple_of` adds rows for no token.
        model_config = dataclasses.replace(model_config, n_token=text.size_with_added)
        by_token = {_TABLE, heads.LanguageModelHead.their_mark} & tensors.keys()
        tensors |= {name: tensors[name][: model_config.n_token] for name in by_token}
    links = list(names.backbone_links(model_config))
    weights = names.to_ours(links, tensors, source)

    stated = {**text.casing, "clamp_len": theirs["clamp_len"]}
    task, lacks = StoredTask(PRETRAINING, stated), {"vocabulary": _vocabulary_fault(text, place)}
    of_backbone = {name for link in links for name in link.theirs}
    rest = {name: tensor for name, tensor in tensors.items() if name not in of_backbone}
    try:
        task, head_weights = _read_head(source, theirs, stated, rest, model_config, text)
        weights |= head_weights
    except XLNetError as error:  # The backbone is still good to fine-tune.
        lacks["head"] = f"The head of {source} cannot be used. {error}"
        _log.warning("%s", lacks["head"])
    if task.kind != PRETRAINING:
        weights |= _segment_weights(links, weights, text.gives_segments, source)

    is_like_a_release = task.kind == PRETRAINING and all(
        task.settings.get(name, usual) == usual for name, usual in _OF_A_RELEASE.items()
    )
    stored_task = None if is_like_a_release and not text.size_with_added else task
    folder.write_description(target, model_config, text.vocabulary, stored_task)
    folder.write_lacks(target, lacks)
    checkpoint = Checkpoint.write(files.join(target, "xlnet_model.ckpt"), weights)
    if not lora and (tuned := folder.read_tuned(tuned_owner(source))):
        folder.write_tuned(checkpoint, tuned)


def _adapted(tensors: Tensors, theirs: Values, lora: Adapter) -> tuple[Tensors, Values]:
    """Returns the weights and the config of a base with its adapter, which may bring a head."""
    own = _with_backbone_module(lora.read())
    own.pop(_OUTPUT_MATRIX, None)
    for mark in {head.their_mark for head in heads.HEADS.values()} & own.keys():
        if mark not in tensors:
            tensors = {n: t for n, t in tensors.items() if n.startswith(names.BACKBONE_MODULE)}
        labels = theirs.get("id2label")
        if isinstance(labels, dict) and len(labels) != own[mark].size:
            theirs = {**theirs, "id2label": None, "problem_type": None}
    return lora.merged(tensors | own), theirs


def _read_head(
    source: str,
    theirs: Values,
    stated: Values,
    tensors: Tensors,
    model_config: ModelConfig,
    text: tokenizer.Tokenizer,
) -> tuple[StoredTask, Tensors]:
    """Returns the task and the weights that `tensors`, all those beyond the backbone, stand for.

    What transformers' files state wins over a `task.json` that we once wrote beside them.
    """
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    head, task = heads.of_tensors(shapes, theirs, folder.read_task(source))
    settings = {**task.settings, **stated, **head.to_ours(theirs, shapes, task.settings)}
    links = list(head.links(model_config, settings))
    needed = {name for link in links for name in link.theirs}
    if unused := sorted(tensors.keys() - needed - {heads.LanguageModelHead.their_mark}):
        raise XLNetError(f"It has weights that no head here uses: {', '.join(unused)}.")
    if missing := sorted(needed - tensors.keys()):
        raise XLNetError(
            f"It was saved without {', '.join(missing)}, which transformers would draw at random. "
            'With peft, train with modules_to_save=["sequence_summary", "logits_proj"].'
        )
    if type(head) not in (Head, heads.LanguageModelHead) and not text.packs_as_ours:
        raise XLNetError("Its tokenizer does not end a row with <sep> and <cls>, as XLNet's does.")
    return StoredTask(task.kind, settings), names.to_ours(links, tensors, source)


def _segment_weights(links: list[heads.Link], weights: Tensors, used: bool, source: str) -> Tensors:
    """Tasks always give segments. With `seg_embed` at zero, they change nothing."""
    ours = (f"{BACKBONE_SCOPE}/{name}" for name in ("r_s_bias", "seg_embed"))
    shapes = {link.ours: link.shape for link in links}
    zeros = {name: np.zeros(shapes[name], np.float32) for name in ours}
    if not used:
        _log.info(
            "%s reads no segments, as in transformers 5. If it was trained with them, list "
            '"token_type_ids" under "model_input_names" in its %s.',
            source,
            tokenizer.SETTINGS_FILE,
        )
    return {name: zero for name, zero in zeros.items() if not (used and name in weights)}


def _vocabulary_fault(text: tokenizer.Tokenizer, place: str) -> str:
    """Returns why our tokenizer would give other ids than the model knows; "" if it would not."""
    if text.vocabulary and (symbols := tokenizer.misplaced_symbols(text.vocabulary)):
        path = next(
            filter(files.exists, (files.join(place, n) for n in tokenizer.VOCABULARY_FILES))
        )
        return (
            f"{path} gives {', '.join(symbols)} other ids than XLNet does. For a copy of the model "
            "that has XLNet's ids and gives the same answers, run `xlnet-tf convert_checkpoint` on "
            "it with --renumber_tokens."
        )
    if text.unmatched:
        return (
            f"The tokenizer in {place} has added tokens that ours cannot give the same ids, such "
            f"as one that is a piece already: {', '.join(text.unmatched):.200}. Use transformers' "
            "tokenizer, and give its ids to XLNetBackbone or XLNetClassifier."
        )
    return ""


def _with_backbone_module(tensors: Tensors) -> Tensors:
    """A bare `XLNetModel` saves its weights without the module's name."""
    if not any(name.startswith(("word_embedding.", "layer.")) for name in tensors):
        return tensors
    return {f"{names.BACKBONE_MODULE}.{name}": tensor for name, tensor in tensors.items()}


def _check_depth(model_config: ModelConfig, tensors: Tensors, source: str) -> None:
    layers = sum(name.endswith(".rel_attn.q") for name in tensors)
    if layers != model_config.n_layer:
        raise XLNetError(
            f"{source} has weights for {layers} layers, and its config says {model_config.n_layer}."
        )


def _drop_output_matrix(tensors: Tensors, source: str) -> None:
    """Leaves one of the two names of the embedding table."""
    if (matrix := tensors.pop(_OUTPUT_MATRIX, None)) is None:
        return
    if not np.array_equal(tensors.setdefault(_TABLE, matrix), matrix):
        raise XLNetError(f"{source} has an {_OUTPUT_MATRIX} that is not its embedding table.")


def _biases_differ(tensors: Mapping[str, np.ndarray], layers: int) -> bool:
    """transformers trains each layer's biases apart, whatever its config says."""
    for bias in names.ATTENTION_BIASES:
        first, *rest = (tensors.get(name, ()) for name in names.in_each_layer(bias, layers))
        if not all(np.array_equal(first, other) for other in rest):
            return True
    return False
