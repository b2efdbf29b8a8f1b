"""transformers' `config.json`, as far as it describes the backbone, and the files beside it."""

import dataclasses

from xlnet_tf import files
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values

CONFIG_FILE = "config.json"
SAFETENSORS = "model.safetensors"
PICKLE = "pytorch_model.bin"
SHARD_LIST = ".index.json"
WEIGHT_FILES = (SAFETENSORS, SAFETENSORS + SHARD_LIST, PICKLE, PICKLE + SHARD_LIST)
"""In order of preference."""
ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")

# transformers' `gelu` is the exact form. The first name of each of ours is the one that we write.
_ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu_exact",
    "gelu_python": "gelu_exact",
    "gelu_new": "gelu",
    "gelu_fast": "gelu",
    "gelu_pytorch_tanh": "gelu",
}
_SIZES = ("n_layer", "d_model", "n_head", "d_head", "d_inner", "untie_r")
_ASSUMED = {"model_type": "xlnet", "attn_type": "bi", "layer_norm_eps": 1e-12}
_THEIR_DEFAULTS = {
    "vocab_size": 32000,
    "n_layer": 24,
    "d_model": 1024,
    "n_head": 16,
    "d_inner": 4096,
    "ff_activation": "gelu",
    "untie_r": True,
    "clamp_len": -1,
    "summary_type": "last",
    "summary_use_proj": True,
    "summary_activation": "tanh",
    **_ASSUMED,
}


def read(folder: str, shown_as: str) -> Values:
    """Returns the folder's config with transformers' defaults, if it is one that we can run."""
    return completed(files.read_json_object(files.join(folder, CONFIG_FILE)), shown_as)


def completed(stored: Values, shown_as: str) -> Values:
    theirs = {**_THEIR_DEFAULTS, **stored}
    for key, assumed in _ASSUMED.items():
        if theirs[key] != assumed:
            raise XLNetError(
                f"{shown_as} has {key} {theirs[key]!r} in its {CONFIG_FILE}, "
                f"and only {assumed!r} can be read."
            )
    return theirs


def to_ours(theirs: Values, source: str) -> ModelConfig:
    activation = str(theirs["ff_activation"])
    if activation not in _ACTIVATIONS:
        raise XLNetError(
            f"{source} has ff_activation {activation!r}, and only ReLU and GELU can be read."
        )
    ours = {key: theirs[key] for key in _SIZES if key != "d_head"}
    ours["ff_activation"] = _ACTIVATIONS[activation]
    ours["n_token"] = theirs.get("n_token", theirs["vocab_size"])  # Its name in 2019.
    try:
        config = ModelConfig.from_dict(ours)
        return dataclasses.replace(config, d_head=config.d_model // config.n_head)
    except XLNetError as error:
        raise XLNetError(f"{files.join(source, CONFIG_FILE)}: {error}") from None


def to_theirs(config: ModelConfig) -> dict[str, object]:
    if config.n_head * config.d_head != config.d_model:
        raise XLNetError(
            "transformers needs n_head x d_head to equal d_model, and this model has "
            f"{config.n_head} x {config.d_head} and {config.d_model}."
        )
    return {
        **_ASSUMED,
        **{key: getattr(config, key) for key in _SIZES},
        "vocab_size": config.n_token,
        "ff_activation": next(k for k, v in _ACTIVATIONS.items() if v == config.ff_activation),
        "mem_len": None,  # As in the published config.
    }
