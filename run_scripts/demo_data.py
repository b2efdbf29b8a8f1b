"""The demo's data: the docstrings of Python's standard library, labelled by their module."""

import ast
import random
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from xlnet_tf.data.writing import write_records
from xlnet_tf.errors import XLNetError

MODULES_BY_TOPIC = {
    "numbers": ("_pydecimal", "statistics", "fractions", "random", "numbers"),
    "files": ("shutil", "pathlib", "tarfile", "zipfile", "tempfile", "os", "glob", "filecmp"),
    "network": ("http", "urllib", "smtplib", "ftplib", "imaplib", "socket", "socketserver", "ssl"),
}

_SENTENCE = re.compile(r"(?<![^ ])[A-Z][A-Za-z0-9 ,'()-]{25,160}\.(?= |$)")
_DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
_HELD_OUT_SHARE = 0.15
_FEWEST_SENTENCES = 100


def write_demo_data(folder: Path) -> None:
    """Writes `train.csv`, `dev.csv`, and `corpus.txt` with the sentences of the first."""
    topics = {s: topic for topic, modules in MODULES_BY_TOPIC.items() for s in _sentences(modules)}
    if len(topics) < _FEWEST_SENTENCES:
        raise XLNetError("The demo reads the standard library's source, which this Python lacks.")
    held_out = random.Random(0).sample(list(topics), int(_HELD_OUT_SHARE * len(topics)))
    training = [sentence for sentence in topics if sentence not in set(held_out)]
    for name, sentences in (("train.csv", training), ("dev.csv", held_out)):
        write_records(folder / name, ({"text": s, "label": topics[s]} for s in sentences))
    (folder / "corpus.txt").write_text("\n".join(training), encoding="utf-8")


def _sentences(modules: tuple[str, ...]) -> Iterator[str]:
    library = Path(sysconfig.get_path("stdlib"))
    for module in modules:
        for path in sorted([*library.glob(f"{module}.py"), *library.glob(f"{module}/*.py")]):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, _DOCUMENTED):
                    yield from _SENTENCE.findall(" ".join((ast.get_docstring(node) or "").split()))
