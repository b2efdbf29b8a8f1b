"""What a command sets up in its process before TensorFlow loads."""

import contextlib
import logging
import os
import sys
import tempfile
from collections.abc import Iterator

from tqdm import tqdm

from xlnet_tf import onednn
from xlnet_tf.startup import KERAS_EXTRAS, import_tensorflow

_OUR_LOGGERS = ("xlnet_tf", "run_scripts", "tfrecord_tools", "__main__")


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno == logging.WARNING else ""
        tqdm.write(prefix + self.format(record), file=sys.stderr)


_HANDLER = _AboveProgressBars()


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Shows this project's log, as plain lines, while the block runs."""
    with contextlib.ExitStack() as restore:
        for logger in map(logging.getLogger, _OUR_LOGGERS):
            if _HANDLER in logger.handlers:  # One command is running another.
                continue
            restore.callback(logger.setLevel, logger.level)
            restore.callback(setattr, logger, "propagate", logger.propagate)
            restore.callback(logger.removeHandler, _HANDLER)
            logger.setLevel(logging.INFO)
            logger.propagate = False  # absl adds a handler of its own to the root.
            logger.addHandler(_HANDLER)
        yield


def load_tensorflow(verbose: bool) -> None:
    """Imports TensorFlow, after setting the variables that it reads only once."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    onednn.turn_on()
    if verbose or "tensorflow" in sys.modules:
        import_tensorflow(KERAS_EXTRAS)
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with _native_stderr_hidden():
        tensorflow = import_tensorflow(KERAS_EXTRAS)
        tensorflow.config.list_physical_devices()
    tensorflow.get_logger().setLevel(logging.ERROR)


@contextlib.contextmanager
def _native_stderr_hidden() -> Iterator[None]:
    """Hides what C++ prints before it reads its log level, unless the block fails."""
    original = os.dup(2)
    with tempfile.TemporaryFile() as hidden:
        os.dup2(hidden.fileno(), 2)
        try:
            yield
        except BaseException:
            hidden.seek(0)
            os.write(original, hidden.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)
