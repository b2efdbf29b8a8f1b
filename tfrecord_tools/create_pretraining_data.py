"""`xlnet-tf create_pretraining_data`"""

import logging
import sys
from dataclasses import dataclass, replace

from xlnet_tf.cli.command import Command
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Options, Values, flags_of, option, resolve
from xlnet_tf.pretraining.options import ShardOptions

_log = logging.getLogger(__name__)

_DESCRIPTION = """
Turns a corpus into records for pretraining.

The text has a sentence a line, and a blank line between documents.
"""
_DERIVED = dict.fromkeys(["uncased", "keep_accents", "reuse_len", "num_predict"])


@dataclass(frozen=True)
class _WorkOptions(Options):
    num_passes: int = option(1, "Write this many passes, from --pass_id on.", minimum=1)
    num_workers: int = option(0, "Local processes to use; 0 for one a core.", minimum=0)
    runner: str = option(
        "", "An Apache Beam runner, such as FlinkRunner, on which to write all --num_task shards."
    )
    beam_options: str = option("", "That runner's own flags, with spaces between them.")


def _run(given: Values) -> None:
    lengths = ShardOptions.following_length(given)
    options, work = resolve(ShardOptions, given, derived=lengths), resolve(_WorkOptions, given)
    options.require("sp_path")
    if work.beam_options:
        work.require("runner", reason=f"for {flag('beam_options')}")
    if work.runner and (local := {"task", "num_workers"} & given.keys()):
        raise XLNetError(
            f"{flag(min(local))} does not go with {flag('runner')}, which runs every task."
        )
    from xlnet_tf.pretraining.writing import cluster, corpus, shard_writer, workers

    tokenizer = shard_writer.load_tokenizer(options)
    options = replace(options, uncased=tokenizer.uncased, keep_accents=tokenizer.keep_accents)
    paths = corpus.find_files(options.input_glob)
    passes = [replace(options, pass_id=options.pass_id + n) for n in range(work.num_passes)]
    if work.runner:
        shards = [replace(one, task=task) for one in passes for task in range(options.num_task)]
        cluster.write_shards_on_beam(paths, tokenizer, shards, work.runner, work.beam_options)
        _log.info("Wrote %d shards under %s", len(shards), options.save_dir)
        return
    casing = "lower-cased" if options.uncased else "cased"
    casing += " with accents" if options.keep_accents else " without accents"
    processes = work.num_workers or workers.usable_cores()
    for shard in passes:
        share = shard_writer.share_of_files(paths, shard)
        _log.info("Reading %d of %d files, %s.", len(share), len(paths), casing)
        shard_writer.write_shard(share, tokenizer, shard, processes)


main = Command(_DESCRIPTION, _run, flags_of(ShardOptions, _WorkOptions), _DERIVED)

if __name__ == "__main__":
    sys.exit(main())
