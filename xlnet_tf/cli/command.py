"""A command: groups of options in, one call, and errors as plain lines."""

import contextlib
import io
import logging
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absl import flags as absl_flags

from xlnet_tf.cli import environment, flags
from xlnet_tf.cli.help import help_text
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.given import Given
from xlnet_tf.config.options import Options, option
from xlnet_tf.devices.environment import prepare
from xlnet_tf.errors import Stopped, XLNetError, as_flags
from xlnet_tf.version import __version__

_log = logging.getLogger(__name__)

_INTERRUPTED = 130
_HELP_FLAGS = {"-h", "--help", "--helpfull", "--helpshort"}


@dataclass(frozen=True)
class _CommonOptions(Options):
    verbose: bool = option(False, "Show TensorFlow's own log, and tracebacks of errors.")


@dataclass(frozen=True)
class Command:
    """Calling it parses the arguments, loads TensorFlow, calls `run` and returns the exit status.

    So that `--help` and mistakes answer at once, a command's module imports only options at its
    top, and whatever needs TensorFlow inside `run`.
    """

    description: str
    run: Callable[[Any], None]
    """Takes what `check` returns, or else the `Given`."""
    groups: Sequence[type[Options]]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """This command's defaults, where they differ from the groups'."""
    ignored: Mapping[str, tuple[Any, str]] = field(default_factory=dict)
    """Flags of the 2019 code that mean nothing here, each with its default and the reason."""
    absent: Mapping[str, str] = field(default_factory=dict)
    """Flags that similar commands have and this one lacks, each with what to do instead."""
    check: Callable[[Given], object] = lambda given: None
    """Refuses missing or contradictory flags, before TensorFlow loads."""
    operands: str = ""
    """The flag, a list, that takes the arguments without a name."""
    recipes: Path | None = None
    """The folder of the flag files that `--flagfile` finds by name."""
    needs_tensorflow: Callable[[Given], bool] = lambda given: True

    def __call__(self, arguments: Sequence[str] | None = None) -> int:
        arguments = sys.argv[1:] if arguments is None else arguments
        if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a text's characters.
            sys.stdout.reconfigure(errors="backslashreplace")
        if _HELP_FLAGS.intersection(arguments):
            with contextlib.suppress(BrokenPipeError):  # As when it is piped into `head`.
                print(self._help(full="--helpfull" in arguments))
            return 0
        if "--version" in arguments:
            print(f"xlnet-tf {__version__}")
            return 0
        verbose = False
        try:
            typed = self._parse(arguments)
            verbose = typed.get("verbose", False)
            with environment.logging_to_stderr(), as_flags():
                self._run(typed, verbose)
        except (XLNetError, OSError, MemoryError, ModuleNotFoundError) as error:
            if verbose:
                raise
            print(f"Error: {_in_plain_words(error)}", file=sys.stderr)
            return 1
        except Stopped as stopped:
            print(stopped, file=sys.stderr)
            return stopped.exit_status
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return _INTERRUPTED
        return 0

    def flag_values(self) -> absl_flags.FlagValues:
        """Returns a fresh set of all the flags that this command takes."""
        values = flags.define([*self.groups, _CommonOptions], self.defaults)
        for name, (default, reason) in self.ignored.items():
            define = flags.DEFINE.get(type(default), absl_flags.DEFINE_string)
            define(name, default, f"Has no effect: {reason}.", flag_values=values)
        return values

    def _help(self, full: bool) -> str:
        groups = [*self.groups, _CommonOptions]
        return help_text(self.description, self.flag_values(), groups, full)

    def _parse(self, arguments: Sequence[str]) -> dict[str, Any]:
        for name in (argument.lstrip("-").partition("=")[0] for argument in arguments):
            if name in self.absent:
                raise XLNetError(f"This command has no --{name}: {self.absent[name]}.")
        arguments = flags.with_recipes(arguments, self.recipes) if self.recipes else arguments
        return flags.parse(self.flag_values(), arguments, self.operands)

    def _run(self, typed: dict[str, Any], verbose: bool) -> None:
        for name in sorted(self.ignored.keys() & typed.keys()):
            _log.info("--%s has no effect: %s.", name, self.ignored[name][1])
            del typed[name]
        parsed = Given(typed, self.defaults)
        for group in self.groups:
            group.check_values(typed)
        if DeviceOptions in self.groups:
            parsed.get(DeviceOptions)  # Refuses devices that contradict each other.
        checked = self.check(parsed)
        if self.needs_tensorflow(parsed):
            # Without device options, as for records, `use_tpu` only chooses a layout.
            prepare(parsed if DeviceOptions in self.groups else parsed.updated(use_tpu=False))
            environment.load_tensorflow(verbose)
        self.run(checked or parsed)


def _in_plain_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "This machine ran out of memory. Lower the batch size or the lengths."
    if isinstance(error, ModuleNotFoundError):
        return f"This needs the module {error.name}, which is not installed."
    return str(error)
