"""A command: flags in, one call, and errors as plain lines."""

import contextlib
import dataclasses
import io
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from absl import flags as absl_flags
from tqdm import tqdm

from xlnet_tf import startup
from xlnet_tf.cli import flags
from xlnet_tf.errors import Stopped, XLNetError, as_flags
from xlnet_tf.options import Rule, Values, checked_given
from xlnet_tf.version import __version__

_log = logging.getLogger(__name__)

_INTERRUPTED = 130
_HELP_FLAGS = {"-h", "--help", "--helpfull", "--helpshort"}
_OUR_LOGGERS = ("xlnet_tf", "run_scripts", "tfrecord_tools", "__main__")
_VERBOSE = Rule(
    "Show TensorFlow's own log, and tracebacks of errors.", "Other", types=(bool,), default=False
)


@dataclasses.dataclass(frozen=True)
class Command:
    """Calling it parses the arguments, calls `run` with the given ones, and returns the status.

    So that `--help` and mistakes answer at once, a command's module imports nothing at its top
    that needs TensorFlow.
    """

    description: str
    run: Callable[[Values], object]
    rules: Mapping[str, Rule]
    """Its flags."""
    defaults: Values = dataclasses.field(default_factory=dict)
    """What its help shows as defaults, where its job has others than the rules."""
    ignored: Mapping[str, tuple[object, str]] = dataclasses.field(default_factory=dict)
    """Flags of the 2019 code that mean nothing here, each with its default and the reason."""
    absent: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Flags that similar commands have and this one lacks, each with what to do instead."""
    operands: str = ""
    """The flag, a list, that takes the arguments without a name."""
    recipes: Path | None = None
    """The folder of the flag files that `--flagfile` finds by name."""

    def __call__(self, arguments: Sequence[str] | None = None) -> int:
        arguments = sys.argv[1:] if arguments is None else arguments
        if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal may lack a text's characters.
            sys.stdout.reconfigure(errors="backslashreplace")
        if _HELP_FLAGS.intersection(arguments):
            with contextlib.suppress(BrokenPipeError):  # As when it is piped into `head`.
                print(
                    flags.help_text(self.description, self._all_rules(), "--helpfull" in arguments)
                )
            return 0
        if "--version" in arguments:
            print(f"xlnet-tf {__version__}")
            return 0
        verbose = False
        try:
            typed = self._parse(arguments)
            verbose = bool(typed.pop("verbose", False))
            with logging_to_stderr(), as_flags(), startup.as_command(verbose):
                for name in sorted(self.ignored.keys() & typed.keys()):
                    _log.info("--%s has no effect: %s.", name, self.ignored[name][1])
                    del typed[name]
                self.run(checked_given(typed, self.rules))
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
        return flags.define(self._all_rules())

    def _all_rules(self) -> dict[str, Rule]:
        rules = {
            name: dataclasses.replace(rule, default=self.defaults.get(name, rule.default))
            for name, rule in self.rules.items()
        }
        section = "Flags of the 2019 code that have no effect"
        for name, (default, reason) in self.ignored.items():
            rules[name] = Rule(
                f"Has no effect: {reason}.", section, types=(type(default),), default=default
            )
        return rules | {"verbose": _VERBOSE}

    def _parse(self, arguments: Sequence[str]) -> dict[str, object]:
        for name in (argument.lstrip("-").partition("=")[0] for argument in arguments):
            if name in self.absent:
                raise XLNetError(f"This command has no --{name}: {self.absent[name]}.")
        arguments = flags.with_recipes(arguments, self.recipes) if self.recipes else arguments
        return flags.parse(self.flag_values(), arguments, self.operands)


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


def _in_plain_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "This machine ran out of memory. Lower the batch size or the lengths."
    if isinstance(error, ModuleNotFoundError):
        return f"This needs the module {error.name}, which is not installed."
    return str(error)
