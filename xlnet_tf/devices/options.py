"""Where a job runs, and in what precision."""

from dataclasses import dataclass

from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Options, option


@dataclass(frozen=True)
class DeviceOptions(Options):
    section = "Devices and precision"

    num_core_per_host: int | None = option(
        None,
        "Devices on each machine; by default, those that are there. In training, missing ones "
        "are made up by accumulating gradients.",
        minimum=1,
    )
    cpu_devices: int = option(0, "Run on the CPU, split into this many replicas.", minimum=0)
    use_tpu: bool = option(False, "Run on a TPU.")
    tpu: str | None = option(None, "The TPU's name or address; by default, this TPU VM's own.")
    tpu_zone: str | None = option(None, "The zone of the TPU that --tpu names.")
    gcp_project: str | None = option(None, "The project of the TPU that --tpu names.")
    use_bfloat16: bool = option(False, "Compute in bfloat16. Weights stay float32.")
    use_float16: bool = option(False, "Compute in float16, with loss scaling.")
    use_xla: bool | None = option(
        None,
        "Compile whole steps with XLA, or if false nothing. By default, parts of each layer are; "
        "and whole steps on a TPU, and in long runs on a GPU.",
    )
    pad_to_max_length: bool = option(
        False, "Compute on rows padded to max_seq_length, as the 2019 code did. Only slower."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for one, other in (("use_bfloat16", "use_float16"), ("use_tpu", "cpu_devices")):
            if getattr(self, one) and getattr(self, other):
                raise XLNetError(f"Give {flag(one)} or {flag(other)}, not both.")
        if self.use_tpu and self.use_float16:
            raise XLNetError(f"A TPU has no float16. Give {flag('use_bfloat16', True)} instead.")

    @property
    def is_pod(self) -> bool:
        """Whether the TPU belongs to other machines, and not to this VM."""
        return self.use_tpu and self.tpu not in (None, "", "local")

    @property
    def dtype(self) -> str:
        """The name of the Keras dtype policy."""
        if self.use_bfloat16:
            return "mixed_bfloat16"
        return "mixed_float16" if self.use_float16 else "float32"
