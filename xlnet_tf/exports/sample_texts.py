"""Made-up texts on which an export is checked."""

import random

from xlnet_tf.text.symbols import SPECIAL_SYMBOLS
from xlnet_tf.text.tokenizer import XLNetTokenizer

_SENTENCES = (
    "The ferry left the harbour at noon.",
    "When did the ferry leave? Ask @Ann at https://ferry.example/times!!<br>\nNOW #late",
    "In 1994,  the café by the ``old'' bridge sold 1,200 tickets; 北京 was far away.",
    "Nobody waited.",
)
"""They have what a task's own encoding might clean away, so that a check shows if it does."""
_EVERYDAY = (
    "What a wonderful evening: the food was superb, and the staff could not have been kinder.",
    "I want my money back, because the charger broke after two days.",
    "How do I change the address on my account?",
    "The plot is thin and the jokes fall flat, though the music is lovely.",
    "Shares fell 4.2% on Tuesday after the bank cut its forecast for the year.",
    "Maria Okafor, who leads the team in Lisbon, will speak in Toronto on 3 March.",
    "Dissolve the salt in warm water, and leave the dough to rise for an hour.",
    "The patient had a mild fever but no cough, and was sent home.",
    "lol that was sooo bad, never again",
    "If the tenant fails to pay within thirty days, the landlord may end this agreement.",
    "Rovers won 3-1, with two goals in the last ten minutes.",
    "Why does ice float on water?",
    "It is not the worst book I have read, but I would not recommend it.",
    "The server returns error 502 whenever a file is larger than 10 MB.",
    "She opened the door slowly, and the cold air rushed in.",
    "Parliament rejected the bill, and the minister resigned the next morning.",
    "Thanks so much, this is exactly what we needed!",
    "Most of these cells divide once a day, unless the temperature drops.",
    "A man in a red coat is walking his dog along the beach.",
    "The old town, founded in the twelfth century, lies where two rivers meet.",
    "Please book a table for four at 7:30 tomorrow.",
    '"You never listen," he said, and for once she agreed.',
)
_MOST_WORDS = 600


def sample_texts(offset: int, num_words: int) -> list[str]:
    """Returns three short texts, an empty one and last a long one. Each `offset` gives others."""
    short = [_SENTENCES[(offset + index) % len(_SENTENCES)] for index in range(3)]
    # In random order: a text that repeats itself has answers that tie.
    words = random.Random(offset).choices(" ".join(_SENTENCES).split(), k=_MOST_WORDS)
    return [*short, "", " ".join(words[:num_words])]


def ordinary_texts(offset: int, tokenizer: XLNetTokenizer) -> list[str]:
    """Returns English, and for a model of another language, texts of its commoner pieces."""
    draw, ids = random.Random(offset), range(len(SPECIAL_SYMBOLS), tokenizer.vocabulary_size)
    weights = [1 / place for place in ids]  # A vocabulary lists its common pieces first.
    pieces = [tokenizer.decode(draw.choices(ids, weights, k=4 * n)) for n in range(1, 11)]
    texts = [*_SENTENCES, *_EVERYDAY, *pieces, " ".join(_EVERYDAY[:8])]
    return texts[offset:] + texts[:offset]
