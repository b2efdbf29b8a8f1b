"""oneDNN, the library for matrix products that TensorFlow turns on only for some x86 processors.

It is quicker on the others too, most of all for short texts and for decoding.
"""

import os
import platform
import sys

_VARIABLE = "TF_ENABLE_ONEDNN_OPTS"


def turn_on() -> None:
    """Has no effect if the user has chosen, or if TensorFlow has already read the variable."""
    if "tensorflow" not in sys.modules and platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault(_VARIABLE, "1")


def is_on() -> bool:
    return os.environ.get(_VARIABLE) == "1"
