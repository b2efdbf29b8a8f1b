"""oneDNN, the library for matrix products that TensorFlow turns on only for some x86 processors.

It is quicker on the others too, most of all for short texts and for decoding.
"""

import os
import platform
import sys
from pathlib import Path

_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"
_CPU_INFO = Path("/proc/cpuinfo")
_BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}


def turn_on() -> None:
    """Has no effect if the user has chosen, or if TensorFlow has already read the variable."""
    if "tensorflow" not in sys.modules and platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault(_VARIABLE, "1")


def has_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Only Linux says."""
    return _CPU_INFO.exists() and not _BFLOAT16_FLAGS.isdisjoint(_CPU_INFO.read_text().split())
