"""An export in ONNX or LiteRT as a model that reads raw text, without TensorFlow."""

from collections.abc import Mapping
from typing import Any

from xlnet_tf.data.rows import Axes
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.inference.runtimes import PortableRunner, open_runner

_IN_THE_GRAPH = (
    *("clamp_len", "mem_len", "summary_type", "use_summ_proj"),
    *("start_n_top", "end_n_top", "layers", "pooling"),
)
_FOR_CHECKPOINTS = (*DeviceOptions.rules(), "model_config_path", "spiece_model_file")


def refuse_fixed(export: PortableExport, given: Mapping[str, Any]) -> None:
    """Refuses options that an export cannot follow, since its graph was made without them."""
    stored, longest = export.settings, export.description.limits.get("max_length")
    for name, value in given.items():
        if name in _FOR_CHECKPOINTS:
            raise XLNetError(
                f"--{name} does not apply to {export.folder}, an export in "
                f"{export.description.format}. Leave it out, or name the model's own folder."
            )
        if name in _IN_THE_GRAPH and name in stored and _listed(value) != _listed(stored[name]):
            raise XLNetError(
                f"{export.folder} was exported with {name}={stored[name]}, which cannot be "
                f"changed. Leave --{name} out, or name the model's own folder."
            )
        if name == "max_seq_length" and longest and isinstance(value, int) and value > longest:
            raise XLNetError(
                f"{export.folder} takes at most {longest} tokens. For more, export the model "
                f"again with --max_seq_length={value}."
            )


def runner_of(export: PortableExport, axes: Axes, batch_size: int) -> PortableRunner:
    return open_runner(export.folder, export.description.format, axes, batch_size)


def _listed(value: Any) -> list[str]:
    return [str(part) for part in (value if isinstance(value, list | tuple) else [value])]
