"""The options of pretraining, from the corpus to the training run."""

from dataclasses import dataclass
from typing import cast

from xlnet_tf.data.options import OutputOptions, TableOptions
from xlnet_tf.errors import XLNetError, flag, unknown
from xlnet_tf.metrics.scores import Goal, names_a_loss
from xlnet_tf.options import Options, Values, option, run_option
from xlnet_tf.text.options import MAX_SEQ_LENGTH, AddedTokens, TextSettings

SPLITS = ("train", "dev", "test")
SCORES = ("eval_loss", "eval_perplexity", "eval_accuracy")

_SHORTEST_PAIR = 5  # A <sep> B <sep> <cls>
_LARGEST_SEED = 2**31 - 1
_INPUT_GLOB = "Text files or tables: a folder, a pattern, or several with commas between."


def goal_of(metric: str | None) -> Goal:
    """Returns what a language model's checkpoints compete by: this score, or else the loss."""
    if (metric := metric or "eval_loss") not in SCORES:
        raise unknown("metric", metric, SCORES)
    return Goal(metric, lower_is_better=names_a_loss(metric))


@dataclass(frozen=True)
class RecordSettings(TextSettings):
    """What a record looks like. Records carry these, so training need not be told them."""

    section = "Records"

    seq_len: int = option(512, "Tokens in a record.", minimum=1, maximum=MAX_SEQ_LENGTH, fixed=True)
    reuse_len: int = option(
        256,
        "Leading tokens of a record that become the next one's memory; by default, half of them.",
        minimum=1,
        fixed=True,
    )
    bi_data: bool = option(True, "Half of the rows hold the text backwards.", fixed=True)
    mask_alpha: int = option(
        6, "Of every mask_alpha tokens, about mask_beta are targets.", minimum=1, fixed=True
    )
    mask_beta: int = option(1, "See --mask_alpha.", minimum=1, fixed=True)
    num_predict: int | None = option(
        85,
        "Tokens to predict in a record; by default, mask_beta of every mask_alpha.",
        minimum=1,
        fixed=True,
    )

    @classmethod
    def following_length(cls, values: Values) -> Values:
        """Returns the `reuse_len` and `num_predict` that suit the `seq_len` among the values."""
        length, alpha, beta = (
            cast(int, values.get(name, getattr(cls, name)))
            for name in ("seq_len", "mask_alpha", "mask_beta")
        )
        return {"reuse_len": max(1, length // 2), "num_predict": max(1, length * beta // alpha)}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seq_len - self.reuse_len < _SHORTEST_PAIR:
            raise XLNetError(
                f"reuse_len={self.reuse_len} leaves no room for two texts in seq_len="
                f"{self.seq_len}. Half of seq_len is usual."
            )
        if self.mask_beta > self.mask_alpha:
            raise XLNetError(f"mask_beta={self.mask_beta} exceeds mask_alpha={self.mask_alpha}.")
        if any(count > size for count, size in zip(self.part_targets, self.parts, strict=True)):
            raise XLNetError(
                f"num_predict={self.num_predict} does not fit seq_len={self.seq_len} with "
                f"reuse_len={self.reuse_len}: half of the targets go in each part. "
                "About a sixth of seq_len is usual."
            )

    @property
    def parts(self) -> tuple[int, int]:
        """The lengths of the reused part and of the pair that follows it."""
        return self.reuse_len, self.seq_len - self.reuse_len

    @property
    def part_targets(self) -> tuple[int, int]:
        """How many targets each part has, at most."""
        if self.num_predict is None:  # The original could leave the count open.
            return self.parts
        return self.num_predict - self.num_predict // 2, self.num_predict // 2


@dataclass(frozen=True)
class PermutationOptions(Options):
    section = "Records"

    perm_size: int | None = run_option(
        None,
        "Positions are permuted in blocks of this many. By default, the shorter part of a record.",
        minimum=0,
    )

    def block_size(self, settings: RecordSettings) -> int:
        """Returns `perm_size`, or its default, for records of these settings."""
        largest = min(settings.parts)
        if self.perm_size and self.perm_size > largest:
            raise XLNetError(
                f"perm_size={self.perm_size} exceeds {largest}, the shorter part of a record with "
                f"seq_len={settings.seq_len} and reuse_len={settings.reuse_len}."
            )
        return self.perm_size or largest


@dataclass(frozen=True)
class CorpusOptions(TableOptions):
    """How the lines of a corpus are read."""

    text_column: str = option("text", "Where a table, which has a document a row, has the text.")
    join_lines: bool = option(
        False, "For hard-wrapped text: join a paragraph's lines, and split it into sentences."
    )


@dataclass(frozen=True)
class VocabularyOptions(OutputOptions, CorpusOptions, TextSettings):
    section = "The vocabulary"

    input_glob: str = option("", _INPUT_GLOB)
    keep_accents: bool = True
    sp_path: str = option("", "The SentencePiece model to write, such as spiece.model.")
    vocab_size: int = option(32000, "Number of pieces.", minimum=32)
    character_coverage: float = option(
        0.99995, "Share of the text's characters that get a piece.", minimum=0.98, maximum=1
    )
    input_sentence_size: int = option(
        10_000_000, "Learn from a random sample of at most this many lines.", minimum=101
    )
    seed: int = option(0, "Seed of that sample.", minimum=0, maximum=_LARGEST_SEED)


@dataclass(frozen=True)
class ShardOptions(OutputOptions, CorpusOptions, AddedTokens, PermutationOptions, RecordSettings):
    """All that decides the content of one file of records."""

    section = "Records"

    input_glob: str = option("data/example/*.txt", _INPUT_GLOB)
    sp_path: str = option("", "The SentencePiece model, whose casing and accents are the default.")
    save_dir: str = option("proc_data/example", "Folder for the records.")
    split: str = option("train", "What the records are for.", choices=SPLITS)
    from_raw_text: bool = option(True, "Lines are text. If false, they are ids between spaces.")
    use_eod: bool = option(True, "Turn each blank line into <eod>.")
    bsz_per_host: int = option(32, "Rows into which the text is cut.", minimum=1)
    num_core_per_host: int = option(
        8, "For the 2019 code on TPUs: cores among which the rows are dealt.", minimum=1
    )
    use_tpu: bool = option(True, "If false, --num_core_per_host counts as 1.")
    num_task: int = option(1, "Number of shards among which the files are dealt.", minimum=1)
    task: int = option(0, "Which of those shards to write.", minimum=0)
    pass_id: int = option(
        0, "Another pass gives other pairs and targets from the same text.", minimum=0
    )
    seed: int = option(
        0, "Seed of pairs, targets and permutations.", minimum=0, maximum=_LARGEST_SEED
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.block_size(self)
        if self.task >= self.num_task:
            raise XLNetError(
                f"{flag('task', self.task)} must be below {flag('num_task', self.num_task)}."
            )
        if self.join_lines and not self.from_raw_text:
            raise XLNetError(
                f"{flag('join_lines')} needs text, and {flag('from_raw_text', False)} says ids."
            )
        if self.bi_data and self.bsz_per_host % 2:
            raise XLNetError(
                f"{flag('bi_data')} needs an even {flag('bsz_per_host')}, not {self.bsz_per_host}."
            )
        if self.bi_data and self.bsz_per_host % (2 * self.cores):
            raise XLNetError(
                f"{flag('bsz_per_host', self.bsz_per_host)} does not give each of "
                f"{flag('num_core_per_host', self.cores)} as many backward rows as forward ones. "
                f"Add {flag('use_tpu', False)}, unless the 2019 code is to read these records on "
                "a TPU."
            )

    @property
    def cores(self) -> int:
        return self.num_core_per_host if self.use_tpu else 1


@dataclass(frozen=True)
class PretrainingOptions(PermutationOptions):
    """How records are learned from. A model folder keeps these, to resume and to evaluate with."""

    mem_len: int = run_option(
        0, "Positions of memory carried between steps.", minimum=0, maximum=MAX_SEQ_LENGTH
    )
    clamp_len: int = run_option(-1, "If positive, longer distances count as this one.")
    num_passes: int = run_option(
        1, "Train on the records whose pass_id is below this. Texts get a pass an epoch.", minimum=1
    )
    stored_permutations: bool = run_option(
        False, "Train on each record's own permutation, and not on a fresh one each time."
    )
