"""Options as a Python caller spells them.

Messages are written once, with flags. A public function runs under `as_keywords`, which turns
`--quoting=false` into `quoting=False` in its errors and in its log.
"""

import contextlib
import dataclasses
import logging
import re
import threading
from collections.abc import Iterator, Mapping

from xlnet_tf.config.options import Options, value_type
from xlnet_tf.errors import XLNetError, with_aliases

_FLAG = re.compile(r"(?<![\w/-])--(\w+)(?:=(\S+?)(?=[.,;:]?(?:\s|$)))?")


@contextlib.contextmanager
def as_keywords(**arguments: str) -> Iterator[None]:
    """Respells this thread's messages. `arguments` names those that stand in for an option."""
    thread = threading.get_ident()

    def respell(record: logging.LogRecord) -> bool:
        if record.thread == thread:
            record.msg, record.args = respelled(record.getMessage(), arguments), ()
        return True

    with with_aliases(**arguments), contextlib.ExitStack() as stack:
        for name in list(logging.root.manager.loggerDict):
            if name.startswith("xlnet_tf."):
                logging.getLogger(name).addFilter(respell)
                stack.callback(logging.getLogger(name).removeFilter, respell)
        try:
            yield
        except XLNetError as error:
            error.args = (respelled(str(error), arguments),)
            raise


def respelled(message: str, arguments: Mapping[str, str]) -> str:
    def keyword(flag: re.Match[str]) -> str:
        name, value = flag.groups()
        kind = _option_types(Options).get(name)
        if kind is None:  # A user's own text, or another program's flag.
            return flag[0]
        name = arguments.get(name, name)
        if kind is bool:
            return f"{name}={(value or 'true').capitalize()}"
        if value is None:
            return name
        return f'{name}="{value}"' if kind in (str, tuple) else f"{name}={value}"

    return _FLAG.sub(keyword, message)


def _option_types(group: type[Options]) -> dict[str, type]:
    """Returns the type of each option of `group`, and of every group derived from it."""
    types = {field.name: value_type(field) for field in dataclasses.fields(group)}
    for derived in group.__subclasses__():
        types = _option_types(derived) | types
    return types
