"""Learning a SentencePiece vocabulary that opens with XLNet's special symbols."""

import io
import logging
import random
import re
from collections.abc import Iterable, Iterator, Sequence

import sentencepiece

from xlnet_tf.checkpoints.vocabulary import with_casing
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.pretraining.options import VocabularyOptions
from xlnet_tf.pretraining.writing import corpus
from xlnet_tf.progress import progress_bar
from xlnet_tf.text.cleaning import clean
from xlnet_tf.text.symbols import CLS_ID, EOP_ID, SPECIAL_SYMBOLS

_log = logging.getLogger(__name__)

_OWN_PIECES = (".", "(", ")", '"', "-", "–", "£", "€")  # As in the released vocabulary.
# Up to 1,000 characters, cut at a space if there is one: SentencePiece passes over longer lines.
_STRETCH = re.compile(r"[^ ].{0,999}(?= |$)|[^ ]{1000}")
_THREADS = 16  # The pieces depend on this number, so it is not the machine's.
_ONLY_ERRORS = 2
_SIZE_ERRORS = {
    r"set it to a value <= (\d+)": "more than this text can fill. Use at most {}.",
    r"smaller than required_chars\. \d+ vs (\d+)": "too few for its characters. Use at least {}.",
}


def learn_vocabulary(paths: Sequence[str], options: VocabularyOptions) -> bytes:
    """Returns the content of a `spiece.model`, learned from the text as the tokenizer cleans it."""
    lines = progress_bar("Reading", _cleaned(paths, options), unit=" lines")
    sample, total = _sample(lines, options.input_sentence_size, random.Random(options.seed))
    if not sample:
        raise XLNetError(f"There is no text in {options.input_glob}.")
    _log.info(f"Learning {options.vocab_size:,} pieces from {len(sample):,} of {total:,} lines.")
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(sample),
            model_writer=model,
            model_type="unigram",
            vocab_size=options.vocab_size,
            character_coverage=options.character_coverage,
            control_symbols=list(SPECIAL_SYMBOLS[CLS_ID:EOP_ID]),
            user_defined_symbols=[SPECIAL_SYMBOLS[EOP_ID], *_OWN_PIECES],
            train_extremely_large_corpus=sum(map(len, sample)) >= 2**30,
            num_threads=_THREADS,
            minloglevel=_ONLY_ERRORS,
        )
    except RuntimeError as error:
        for pattern, remedy in _SIZE_ERRORS.items():
            if limit := re.search(pattern, str(error)):
                message = f"{flag('vocab_size', options.vocab_size)} is {remedy.format(limit[1])}"
                raise XLNetError(message) from None
        raise XLNetError(f"SentencePiece cannot learn from this text: {error}") from None
    return with_casing(model.getvalue(), options.uncased, options.keep_accents)


def _cleaned(paths: Sequence[str], options: VocabularyOptions) -> Iterator[str]:
    sentences = (line for path in paths for line in corpus.read_sentences(path, options))
    for sentence in sentences:
        yield from _STRETCH.findall(clean(sentence, options.uncased, options.keep_accents))


def _sample(lines: Iterable[str], size: int, generator: random.Random) -> tuple[list[str], int]:
    """Returns a reservoir sample of the lines, and how many there were."""
    sample: list[str] = []
    total = 0
    for total, line in enumerate(lines, start=1):
        if total <= size:
            sample.append(line)
        elif (place := generator.randrange(total)) < size:
            sample[place] = line
    return sample, total
