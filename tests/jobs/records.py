"""Made-up records of every kind, and the same as the files that the commands read."""

from tests.job_support import sentences
from tests.reading_sets import write_json, write_squad
from xlnet_tf.data.writing import write_records
from xlnet_tf.tasks.tagging.conll import write_conll

WORDS = sentences(12)
TEXTS = [" ".join(words) for words in WORDS]
HAS_KEY = [int("key" in words) for words in WORDS]
TOPICS = [{"text": t, "label": ("other", "key")[k]} for t, k in zip(TEXTS, HAS_KEY, strict=True)]


def _answers(text):
    return [{"text": "key", "answer_start": text.index("key")}] if "key" in text else []


RECORDS = {
    "classification": [{**row, "text_pair": "a name"} for row in TOPICS],
    "tagging": [
        {"words": words, "tags": ["B-KEY" if word == "key" else "O" for word in words]}
        for words in WORDS
    ],
    "ranking": [
        {"query": f"name {i // 4}", "candidate": text, "label": HAS_KEY[i]}
        for i, text in enumerate(TEXTS)
    ],
    "squad": [
        {"id": str(i), "context": text, "question": "name", "answers": _answers(text)}
        for i, text in enumerate(TEXTS)
    ],
    "race": [
        {"context": text, "question": "a _", "options": ["type", "key"], "label": HAS_KEY[i]}
        for i, text in enumerate(TEXTS)
    ],
}


def write_file(kind, folder):
    """Writes a kind's records in its usual layout, and returns the flags that name them."""
    rows = RECORDS[kind]
    if kind == "race":
        for i, row in enumerate(rows):
            exam = {"questions": [row["question"]], "options": [row["options"]]}
            exam |= {"article": row["context"], "answers": ["AB"[row["label"]]]}
            for split in ("train", "dev"):
                write_json(folder / f"{split}/high/{i:02}.txt", exam)
        return {"data_dir": str(folder)}
    path = folder / {"squad": "squad.json", "tagging": "tagging.conll"}.get(kind, f"{kind}.csv")
    if kind == "squad":
        write_squad(path, *((row["context"], [row]) for row in rows))
    elif kind == "tagging":
        write_conll(path, (zip(row["words"], row["tags"], strict=True) for row in rows))
    else:
        write_records(path, rows)
    pairs = {"text_pair_column": "text_pair"} if kind == "classification" else {}
    return {"train_file": str(path), "dev_file": str(path), **pairs}
