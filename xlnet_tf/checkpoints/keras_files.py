"""From a `.keras` file or a keras-nlp preset of ours to a model folder.

Both are read as JSON and arrays, and never handed to Keras, which would import what they name.
"""

import contextlib
import logging
import os
import posixpath
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

import h5py
import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints import archive, cache, folder
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP, Checkpoint
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.heads import HEADS, inexpressible
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf

_log = logging.getLogger(__name__)

Config = Mapping[str, Any]
"""What a Keras model's `get_config` returns."""

_CONFIGS = ("config.json", "task.json", "preprocessor.json", "tokenizer.json")
_WEIGHTS, _SHARD_LIST = "model.weights.h5", "model.weights.json"
_VOCABULARIES = ("assets/preprocessor/tokenizer/spiece.model", "assets/tokenizer/spiece.model")
"""Where a `.keras` file has it, and where a preset does."""

_OUR_PACKAGES = ("xlnet_tf>", "xlnet_tf.hub>")
_WEIGHTS_OF_LAYER = {
    "transformer": ("word_embedding/lookup_table", "mask_emb/mask_emb"),
    "biases": ("../r_w_bias", "../r_r_bias", "../r_s_bias", "../seg_embed"),
    "rel_attn": tuple(f"{name}/kernel" for name in "qkvro"),
    "LayerNorm": ("gamma", "beta"),
    "sequnece_summary": ("summary_bias", *(f"abs_attn/{name}/kernel" for name in "qkvo")),
    "lm_loss": ("bias",),
}
"""Keras names a layer and only numbers its weights. A layer that is not here is a dense one."""


def holds_model(path: str) -> bool:
    """Whether the folder is a preset, or a `.keras` file that is not zipped."""
    return any(files.exists(files.join(path, name)) for name in (_WEIGHTS, _SHARD_LIST))


def converted(source: str) -> str:
    """Returns a model folder in the cache, which is made anew when `source` changes."""
    paths = [source]
    if files.is_folder(source):  # Only what is read counts, since evaluation adds its scores here.
        weights = [name for name in files.list_folder(source) if ".weights." in name]
        paths = [files.join(source, name) for name in (*_CONFIGS, *_VOCABULARIES, *weights)]
    return cache.cached(cache.stamped_name(source, paths), lambda target: _convert(source, target))


def _no_vocabulary(source: str, task: folder.StoredTask) -> str:
    if task.kind != folder.PRETRAINING:
        advice = f"xlnet_tf.save(xlnet_tf.XLNetClassifier.from_checkpoint({source!r}), FOLDER, "
        advice += "tokenizer=TOKENIZER)"
    else:
        advice = f"xlnet-tf convert_checkpoint --model_dir={shlex.quote(source)} "
        advice += "--output_dir=FOLDER --spiece_model_file=FILE"
    return f"{source} holds no vocabulary. Make a model folder that has one: {advice}"


def stored_task(config: Config) -> folder.StoredTask:
    """Returns the task of one of our Keras models, and refuses what a model folder cannot say."""
    backbone = _backbone(config)
    # A backbone's loader sees from the weights whether there are segments, and a task's does not.
    needed = {"attn_type": "bi", "bi_data": False} | (
        {"segments": True} if backbone is not config else {}
    )
    for name, value in needed.items():
        if backbone[name] != value:
            raise inexpressible(f"{name}={backbone[name]!r}")

    settings = {"clamp_len": backbone["clamp_len"]}
    preprocessor = _inner(config, "preprocessor")
    tokenizer = _inner(preprocessor, "tokenizer")
    casing = {**tokenizer, **config}  # `save` states it for a model that holds no tokenizer.
    settings |= {name: casing[name] for name in ("uncased", "keep_accents") if name in casing}
    if "sequence_length" in preprocessor:
        settings["max_seq_length"] = preprocessor["sequence_length"]
    for kind, head in HEADS.items():
        if (own := head.of_keras(config)) is not None:
            return folder.StoredTask(kind, settings | own)
    return folder.StoredTask(folder.PRETRAINING, settings)


def long_text_settings(config: Config) -> dict[str, int]:
    """Returns the settings with which a task reads segments as this `LongTextClassifier` does."""
    backbone = _backbone(config)
    with_sep_and_cls = backbone["reuse_len"] + 2
    return {"mem_len": backbone["mem_len"], "max_seq_length": with_sep_and_cls}


def write_model(
    target: str, config: Config, weights: Mapping[str, np.ndarray], vocabulary: bytes | None
) -> None:
    """Writes the model folder of one of our Keras models. The checkpoint's index comes last."""
    task = stored_task(config)
    if "head_scope" in task.settings:
        old, new = (f"model/{of['head_scope']}/logit/" for of in (config, task.settings))
        weights = {name.replace(old, new): value for name, value in weights.items()}
    arrays = {name: np.asarray(value, np.float32) for name, value in weights.items()}
    model_config = ModelConfig.from_dict(_backbone(config)["config"])
    folder.write_description(target, model_config, vocabulary, task)
    Checkpoint.write(folder.step_prefix(target, 0), {**arrays, GLOBAL_STEP: np.int64(0)})
    folder.write_checkpoint_list(target)


def _backbone(config: Config) -> Config:
    return _inner(config, "backbone") or config


def _inner(config: Config, name: str) -> Config:
    """Returns the config of a layer that another holds; an empty one if it has none."""
    return config[name]["config"] if config.get(name) else {}


def _convert(source: str, target: str) -> None:
    _log.info("Converting %s from Keras's format.", source)
    with _unzipped(source, target) as place:
        try:
            config = _read_config(place)
            task = stored_task(config)  # Refuses before the weights are read.
            vocabulary = _read_vocabulary(place)
            write_model(target, config, _read_weights(place), vocabulary)
        except XLNetError as error:
            raise XLNetError(f"Cannot load {source}: {error}".replace(f"{place}/", "")) from None
        except (KeyError, IndexError, TypeError, AttributeError, ValueError, OSError) as error:
            raise XLNetError(
                f"{source} is cut off or damaged; save it again. ({error!r})"
            ) from None
    if vocabulary is None:
        folder.write_lacks(target, {"vocabulary": _no_vocabulary(cache.absolute(source), task)})


@contextlib.contextmanager
def _unzipped(source: str, scratch: str) -> Iterator[str]:
    if files.is_folder(source):
        yield source
        return
    with tempfile.TemporaryDirectory(dir=scratch) as place:
        archive.unpack_named(source, (*_CONFIGS, *_VOCABULARIES, _WEIGHTS), place)
        yield place


def _read_config(place: str) -> Config:
    """A preset has its task, its backbone and its tokenizer each in a file of their own."""
    main, task, preprocessor, tokenizer = (
        files.read_json_object(path) if files.exists(path) else {}
        for path in (files.join(place, name) for name in _CONFIGS)
    )
    if not (model := task or main):
        raise XLNetError("It has no config.json.")
    if not str(model.get("registered_name")).startswith(_OUR_PACKAGES):
        raise XLNetError(
            f"Its model is of the class {model.get('class_name')!r:.60}, which is not from "
            "xlnet-tf. Open it with Keras; if an XLNetClassifier is inside, give that to "
            "xlnet_tf.save."
        )
    config = dict(model["config"])
    if model["class_name"] == "LongTextClassifier":
        config |= long_text_settings(config)
    if not config.get("preprocessor"):
        config["preprocessor"] = preprocessor or {"config": {"tokenizer": tokenizer}}
    return config


def _read_vocabulary(place: str) -> bytes | None:
    paths = (files.join(place, name) for name in _VOCABULARIES)
    return next(map(files.read_bytes, filter(files.exists, paths)), None)


def _read_weights(place: str) -> dict[str, np.ndarray]:
    """Returns the weights by their names in a checkpoint, without the optimizer's or a metric's."""
    scopes: dict[str, str] = {}  # Of all files, since only a layer's first shard names it.
    weights = {}

    def take(path: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Group):
            if str(name := item.attrs.get("name")).startswith("model."):
                scopes[path] = name.replace(".", "/")
        elif scope := scopes.get(posixpath.dirname(path)):
            names = _WEIGHTS_OF_LAYER.get(posixpath.basename(scope), ("kernel", "bias"))
            name = names[int(posixpath.basename(path))]
            weights[posixpath.normpath(f"{scope}/{name}")] = _array(item)

    for path in _weight_files(place):
        with files.reading(path) as stream, h5py.File(stream, "r") as stored:
            stored.visititems(take)  # Which follows no link to another file.
    return weights


def _weight_files(place: str) -> list[str]:
    present = files.list_folder(place)
    names = [_WEIGHTS]
    if _WEIGHTS not in present and _SHARD_LIST in present:
        shards = files.read_json_object(files.join(place, _SHARD_LIST))["weight_map"].values()
        names = sorted({os.path.basename(name) for name in tf.nest.flatten(list(shards))})
    names += [name for name in present if name == "task.weights.h5"]
    return [files.join(place, name) for name in names]


def _array(stored: h5py.Dataset) -> np.ndarray:
    if stored.external or stored.id.get_storage_size() < stored.nbytes:
        raise ValueError(f"{stored.name} does not hold its own values")
    values = stored[()]
    is_bfloat16 = stored.attrs.get("dtype") == "bfloat16"  # HDF5 has no such type.
    return values.view(tf.bfloat16.as_numpy_dtype) if is_bfloat16 else values
