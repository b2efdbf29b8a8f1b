"""Writing all shards of a corpus as one Apache Beam pipeline, a shard to a work item."""

import importlib.util
import re
import shlex
from collections.abc import Sequence

from xlnet_tf.errors import XLNetError, as_flags, flag
from xlnet_tf.pretraining.options import ShardOptions
from xlnet_tf.pretraining.writing.shard_writer import share_of_files, write_shard
from xlnet_tf.text.tokenizer import XLNetTokenizer

_OUR_ERROR = re.compile(r"XLNetError: (.*?)( \[while running .*)?$", re.MULTILINE)


def write_shards_on_beam(
    paths: Sequence[str],
    tokenizer: XLNetTokenizer,
    shards: Sequence[ShardOptions],
    runner: str,
    runner_flags: str = "",
) -> None:
    """Writes each of `shards` from its share of `paths`, and waits for them."""
    if importlib.util.find_spec("apache_beam") is None:
        raise XLNetError(f"{flag('runner')} needs Apache Beam: pip install 'xlnet-tf[beam]'")
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    work = [(share_of_files(paths, shard), shard.to_dict()) for shard in shards]
    try:
        flags = PipelineOptions([f"--runner={runner}", *shlex.split(runner_flags)])
        pipeline = beam.Pipeline(options=flags)
    except ValueError as error:
        raise XLNetError(
            f"Beam refuses {flag('runner')} or {flag('beam_options')}: {error}"
        ) from None
    try:
        with pipeline:
            items = pipeline | "Shards" >> beam.Create(work)
            _ = items | "Write" >> beam.Map(_write, tokenizer.vocabulary)
    except Exception as error:  # Each runner wraps a worker's error in a type of its own.
        if ours := _OUR_ERROR.search(f"{type(error).__name__}: {error}"):
            raise XLNetError(ours[1]) from None
        raise


def _write(item: tuple[list[str], dict], vocabulary: bytes) -> None:
    """Writes a shard on one core: the runner gives the machine's other cores other shards."""
    paths, values = item
    options = ShardOptions.from_dict(values)
    tokenizer = XLNetTokenizer(vocabulary, options.uncased, options.keep_accents)
    with as_flags():  # Only the command runs on Beam, and this is another process or thread.
        write_shard(paths, tokenizer, options)
