"""The backbone's inputs: their names, shapes and types, and the checks of those."""

from collections.abc import Mapping

from keras import ops

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.model.base import Size, Tensor
from xlnet_tf.model.options import BackboneOptions

BACKBONE_INPUTS = {
    "token_ids": ("BT", "int32"),
    "embeddings": ("BTD", "float32"),
    "segment_ids": ("BT", "int32"),
    "padding_mask": ("BT", "bool"),
    "attention_mask": ("BTT", "bool"),
    "memory": ("BLMD", "float32"),
    "memory_mask": ("BM", "bool"),
    "backward": ("B", "bool"),
    "target_positions": ("BP", "int32"),
    "output_positions": ("BQ", "int32"),
}

TEXT_INPUTS = ("token_ids", "segment_ids", "padding_mask")


def text_inputs(batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Returns the features of a task's batch that are for the backbone."""
    return {name: batch[name] for name in TEXT_INPUTS if batch.get(name) is not None}


def tokens_shape(inputs: Mapping[str, Tensor]) -> tuple[Size, ...]:
    """Returns [..., T]: the shape of `token_ids`, or of the `embeddings` without their width."""
    if "token_ids" in inputs:
        return tuple(ops.shape(inputs["token_ids"]))
    return tuple(ops.shape(inputs["embeddings"]))[:-1]


def check_has_tokens(inputs: object, advice: str) -> None:
    given = inputs if isinstance(inputs, Mapping) else {}
    count = sum(given.get(name) is not None for name in ("token_ids", "embeddings"))
    if count == 0:
        raise XLNetError(f'The model takes a dict that has "token_ids", {advice}.')
    if count == 2:
        raise XLNetError("embeddings take the place of token_ids: give only one of them.")


def checked_inputs(
    inputs: Mapping[str, Tensor], config: ModelConfig, options: BackboneOptions
) -> dict[str, Tensor]:
    """Returns `inputs` as tensors of the right types, or raises an error that says what is off."""
    check_has_tokens(inputs, "of shape [B, T]")
    sizes = {"L": config.n_layer, "D": config.d_model}
    checked = {}
    for name, value in inputs.items():
        if name not in BACKBONE_INPUTS:
            raise unknown("input", name, BACKBONE_INPUTS)
        if value is not None:
            axes, dtype = BACKBONE_INPUTS[name]
            checked[name] = ops.cast(ops.convert_to_tensor(value), dtype)
            _check_shape(name, tuple(checked[name].shape), axes, sizes)
    if "segment_ids" in checked and not options.segments:
        raise XLNetError("This model has no weights for segments: leave out segment_ids.")
    if "target_positions" in checked and not options.query_stream:
        raise XLNetError("This model has no mask_emb, so it cannot predict target_positions.")
    return checked


def direction_of(inputs: Mapping[str, Tensor], options: BackboneOptions) -> Tensor | None:
    """Returns [B]: -1 for each row that runs backwards and 1 for the others; None if none does."""
    backward = inputs.get("backward")
    if backward is None and options.bi_data:
        batch = tokens_shape(inputs)[0]
        backward = 2 * ops.arange(batch, dtype="int32") >= batch
    return None if backward is None else 1 - 2 * ops.cast(backward, "float32")


def _check_shape(name: str, shape: tuple[Size, ...], axes: str, sizes: dict[str, int]) -> None:
    """Checks `shape` against the `sizes` of the letters met so far, and adds its own to them."""
    fits = len(shape) == len(axes)
    for axis, size in zip(axes, shape, strict=False):
        if fits and isinstance(size, int):
            fits = size == sizes.setdefault(axis, size)
    if not fits:
        wanted = ", ".join(f"{axis} = {sizes[axis]}" if axis in sizes else axis for axis in axes)
        raise XLNetError(f"{name} must be [{wanted}], not {list(shape)}.")
