"""Models named `owner/name` on the Hugging Face hub."""

import functools
import re

import huggingface_hub

from xlnet_tf import files
from xlnet_tf.checkpoints import transformers_config
from xlnet_tf.checkpoints.folder import TASK_FILE
from xlnet_tf.checkpoints.huggingface import adapter, tokenizer
from xlnet_tf.checkpoints.huggingface.tensors import find_weights, require_torch
from xlnet_tf.checkpoints.transformers_config import (
    ADAPTER_FILES,
    CONFIG_FILE,
    PICKLE,
    SAFETENSORS,
    SHARD_LIST,
)
from xlnet_tf.errors import XLNetError

PREFIX = "hf://"
"""Marks a hub name that could be taken for a local path."""

_NAME = re.compile(r"(?P<model>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w./-]+))?", re.ASCII)
_DESCRIPTION = [TASK_FILE, "*.tuned.json", *tokenizer.FILES]


def is_name(path: str) -> bool:
    return bool(_NAME.fullmatch(path))


@functools.cache  # So that all the parts of a model come from one revision.
def snapshot(name: str) -> str:
    """Returns a local Hugging Face folder with the files of `[hf://]owner/name[@revision]`."""
    # The config comes first, so that another architecture's weights are never downloaded.
    folder = _download(name, [CONFIG_FILE, adapter.CONFIG_FILE])
    has_adapter = adapter.Adapter.of(folder) is not None
    if files.exists(files.join(folder, CONFIG_FILE)):
        transformers_config.read(folder, shown_as=name)
    elif not has_adapter:
        raise XLNetError(f"{name} on Hugging Face has no {CONFIG_FILE}.")
    folder = _download_weights(name, SAFETENSORS)
    if has_adapter:  # Its base may lie beside it, in either form.
        folder = _download(name, [*ADAPTER_FILES, *(() if find_weights(folder) else (PICKLE,))])
    if not (has_adapter or find_weights(folder)):
        require_torch(f"{name}, which has no {SAFETENSORS},")
        if not find_weights(folder := _download_weights(name, PICKLE)):
            raise XLNetError(f"{name} on Hugging Face has neither {SAFETENSORS} nor {PICKLE}.")
    return folder


def _download_weights(name: str, file: str) -> str:
    shards = file.replace(".", "-*-of-*.")
    return _download(name, [*_DESCRIPTION, file, file + SHARD_LIST, shards])


def _download(name: str, patterns: list[str]) -> str:
    parts = _NAME.fullmatch(name.removeprefix(PREFIX))
    if not parts:
        raise XLNetError(f"{name} is not of the form {PREFIX}OWNER/NAME[@REVISION].")
    try:
        return huggingface_hub.snapshot_download(
            parts["model"], revision=parts["revision"], allow_patterns=patterns
        )
    except Exception as error:  # The hub's errors and those of its HTTP client share no base.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        if name.startswith(PREFIX) or CONFIG_FILE not in patterns:
            raise XLNetError(f"Cannot download {name} from Hugging Face: {reason}") from error
        raise XLNetError(
            f"There is no checkpoint at {name}, and Hugging Face gave no model of that name. "
            f"If you meant one there, {PREFIX}{name} shows why."
        ) from error
