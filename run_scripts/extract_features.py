"""Turns a file of texts into vectors: one for each text, word or token.

    xlnet-tf extract_features --model_dir=xlnet-base-cased --input_file=texts.txt \\
        --output_file=vectors.npy

NAME.npy is one float32 array, and NAME.index.jsonl beside it says what each row stands for. Any
other output is JSON Lines with a vector a line. With --mem_len, a text may have any length.
"""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from run_scripts import text_job
from xlnet_tf.cli.command import Command
from xlnet_tf.cli.flags import Flags
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.vectors import LevelOptions, VectorSettings
from xlnet_tf.errors import XLNetError
from xlnet_tf.progress import progress_bar

if TYPE_CHECKING:
    from xlnet_tf.data.text_file import TextFile
    from xlnet_tf.data.vector_files import Described
    from xlnet_tf.inference.vectorizer import XLNetVectorizer

_LEVEL_OF_FLAG = {"pooling": "pooled", "pretokenized": "word"}


def check(flags: Flags) -> None:
    flags.require("model_dir", "input_file", "output_file")
    text_job.check(flags, _index_path(flags.typed["output_file"]))
    flags.get(VectorSettings)
    for name, level in _LEVEL_OF_FLAG.items():
        if flags.typed.get(name) and flags.get(LevelOptions).level != level:
            raise XLNetError(f"--{name} is only for --level={level}.")


def run(flags: Flags) -> None:
    from xlnet_tf.data.vector_files import write_as_array, write_as_text
    from xlnet_tf.inference.vectorizer import XLNetVectorizer

    path, level = flags.typed["output_file"], flags.get(LevelOptions).level
    texts = text_job.open_texts(flags)
    options = flags.given(VectorSettings, DeviceOptions)
    model = XLNetVectorizer(text_job.open_model(flags), **options)
    count = len(texts)
    if level != "pooled":
        count = sum(texts.map(lambda text: len(model.units(text, level))))
    vectors = progress_bar("Extracting", _described(model, texts, level), total=count)

    wrote = f"Wrote {count} vectors of width {model.width} to {path}"
    if not model.replicas.is_chief:
        for _ in vectors:  # This worker still has to compute its share.
            pass
    elif index := _index_path(path):
        write_as_array(path, index, vectors, (count, model.width))
        print(f"{wrote}, and their index to {index}.", file=sys.stderr)
    else:
        write_as_text(path, vectors)
        print(f"{wrote}.", file=sys.stderr)  # The file may be /dev/stdout.


def _described(model: "XLNetVectorizer", texts: "TextFile", level: str) -> Iterator["Described"]:
    results = model.stream((line.text for line in texts), level)
    for index, ((units, parts), line) in enumerate(zip(results, texts, strict=False)):
        vectors = (vector for part in parts for vector in part)
        origin = {"index": index, "line": line.number, "truncated": units.truncated}
        if level == "pooled":
            yield {**origin, "text": line.text}, next(vectors)
            continue
        for name, span, vector in zip(model.names(units, level), units.spans, vectors, strict=True):
            yield {**origin, level: name, "start": int(span[0]), "end": int(span[1])}, vector


def _index_path(output_file: str) -> str:
    """Returns where the records of a `.npy` file go; nothing for any other."""
    return f"{output_file[:-4]}.index.jsonl" if output_file.lower().endswith(".npy") else ""


main = Command(
    __doc__, run, [*text_job.GROUPS, LevelOptions, VectorSettings, DeviceOptions], check=check
)

if __name__ == "__main__":
    sys.exit(main())
