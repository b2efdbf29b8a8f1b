"""Small made-up sets in the formats of SQuAD and RACE."""

import json
import random
import string

WORDS = ["class", "name", "value", "object", "method", "string", "module", "list", "type", "key"]

BY_HEART = {
    "train_steps": 300,
    "warmup_steps": 20,
    "learning_rate": 5e-3,
    "train_batch_size": 32,
    "dropout": 0,
    "dropatt": 0,
}
"""Flags with which the tiny model learns 50 such questions."""


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value), encoding="utf-8")
    return path


def write_squad(path, *paragraphs):
    """Each paragraph is a passage and the JSON of its questions."""
    listed = [{"context": context, "qas": questions} for context, questions in paragraphs]
    return write_json(path, {"data": [{"paragraphs": listed}]})


def squad_question(key, question, context, answer):
    """Returns a question's JSON. The answer "" means that there is none."""
    answers = [{"text": answer, "answer_start": context.find(answer)}] if answer else []
    return {"id": key, "question": question, "answers": answers, "is_impossible": not answer}


def write_random_squad(path, count, seed=0):
    """Writes questions about shuffled words. Every fourth has no answer."""
    draw = random.Random(seed)
    paragraphs = []
    for number in range(count):
        words = draw.sample(WORDS, len(WORDS))
        first = draw.randrange(len(words))
        answer = " ".join(words[first : first + 2]) if number % 4 else ""
        context, question = " ".join(words), " ".join(draw.sample(WORDS, 3))
        paragraphs.append((context, [squad_question(f"q{number}", question, context, answer)]))
    return write_squad(path, *paragraphs)


def write_random_race(folder, count, seed=0):
    """Writes a split of one question a file, with two to five options, at both levels."""
    draw = random.Random(seed)
    for number in range(count):
        options = draw.sample(WORDS, 2 + number % 4)
        record = {
            "article": "".join(draw.sample(string.ascii_letters, 4)),
            "questions": [f"{draw.choice(WORDS)} _ {draw.choice(WORDS)}"],
            "options": [options],
            "answers": [draw.choice("ABCDE"[: len(options)])],
        }
        write_json(folder / ("middle" if number % 3 else "high") / f"{number}.txt", record)
