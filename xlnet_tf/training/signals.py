"""SIGTERM and Ctrl-C as requests to save and stop."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

from xlnet_tf.errors import Stopped


class StopRequest(contextlib.ExitStack):
    """While entered, notes a signal in place of dying from it. A second Ctrl-C stops at once."""

    def __init__(self) -> None:
        super().__init__()
        self.signal_number = 0
        self._nothing_to_save = False

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                previous = signal.signal(number, self._note)
                self.callback(signal.signal, number, previous or signal.SIG_DFL)
        return self

    def error(self) -> Stopped:
        status = 128 + (self.signal_number or signal.SIGTERM)
        return Stopped("Saved and stopped. Run the same command to go on.", status)

    @contextlib.contextmanager
    def all_saved(self) -> Iterator[None]:
        """Marks a block that a signal may cut short, as nothing would be lost."""
        self._nothing_to_save = True
        try:
            if self.signal_number:
                raise self.error()
            yield
        finally:
            self._nothing_to_save = False

    def _note(self, number: int, _frame: Any) -> None:
        if number == self.signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal_number = number
        if self._nothing_to_save:
            raise self.error()
