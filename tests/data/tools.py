"""Writes plain records as each labelling tool and data set lays them out.

A writer takes a folder and the records that `read` gives, and returns the path to read.
"""

import csv
import gzip
import json

import numpy as np

from tests.data.formats import written


def _rows(suffix, row):
    return lambda folder, records: written(folder, suffix, list(map(row, records)))


def _text(name, lines):
    def write(folder, records):
        (folder / name).write_text("".join(map(lines, records)), encoding="utf-8")
        return folder / name

    return write


def _studio(data, results):
    return {"id": 1, "data": data, "annotations": [{"was_cancelled": False, "result": results}]}


def _studio_short(text, **fields):
    return {"id": 1, "text": text, **fields, "annotator": 1, "annotation_id": 1, "lead_time": 2.5}


def _studio_classes(record):
    result = {"from_name": "topic", "type": "choices", "value": {"choices": record["label"]}}
    return _studio({"text": record["text"]}, [result])


def _studio_short_classes(record):
    names = record["label"]
    return _studio_short(record["text"], topic={"choices": names} if names[1:] else names[0])


def _cats(record):
    return {name: float(name in record["label"]) for name in ("x", "y-z", "é")}


def _with_completions(task):
    return {"id": 1, "data": task["data"], "completions": task["annotations"]}


CLASSES = {
    "Label Studio, before 1.0": _rows("json", lambda r: _with_completions(_studio_classes(r))),
    "doccano, intents": _rows(
        "jsonl", lambda r: {"text": r["text"], "cats": r["label"], "entities": []}
    ),
    "Label Studio": _rows("json", _studio_classes),
    "Label Studio, in Parquet": _rows("parquet", _studio_classes),
    "Label Studio, JSON-MIN": _rows("json", _studio_short_classes),
    "Label Studio, CSV": _rows("tsv", _studio_short_classes),
    "Prodigy": _rows(
        "jsonl", lambda r: {"text": r["text"], "accept": r["label"], "answer": "accept"}
    ),
    "spaCy, cats": _rows("jsonl", lambda r: {"text": r["text"], "cats": _cats(r)}),
    "spaCy, pairs": _rows("json", lambda r: [r["text"], {"cats": _cats(r)}]),
    "doccano": _rows("jsonl", lambda r: {"id": 1, "data": r["text"], "label": r["label"]}),
    "doccano, CSV": _rows("csv", lambda r: {"text": r["text"], "label": "#".join(r["label"])}),
    "fastText": _text(
        "a.txt", lambda r: "".join(f"__label__{name} " for name in r["label"]) + r["text"] + "\n"
    ),
}


def _marked(record, encoding="utf-32-le", unit=4):
    """Returns a sentence's text, and each entity's start, end, label and text."""
    spans, start = [], 0
    for word, tag in zip(record["words"], record["tags"], strict=True):
        end = start + len(word.encode(encoding)) // unit
        spans += [(start, end, tag[2:], word)] if tag != "O" else []
        start = end + 1
    return " ".join(record["words"]), spans


def _studio_spans(record):
    text, spans = _marked(record, "utf-16-le", 2)
    return text, [{"start": a, "end": b, "text": own, "labels": [n]} for a, b, n, own in spans]


def _studio_entities(record):
    text, spans = _studio_spans(record)
    results = [{"from_name": "ner", "type": "labels", "value": span} for span in spans]
    return _studio({"text": text}, results)


def _studio_short_entities(record):
    text, spans = _studio_spans(record)
    return _studio_short(text, names=spans)


def _prodigy_entities(record):
    text, spans = _marked(record)
    listed = [{"start": start, "end": end, "label": label} for start, end, label, _ in spans]
    tokens = [{"text": text, "start": 0, "end": len(text)}]
    return {"text": text, "tokens": tokens, "spans": listed, "answer": "accept"}


def _spacy_entities(record):
    text, spans = _marked(record)
    return [text, {"entities": [span[:3] for span in spans]}]


def _doccano_entities(record):
    text, spans = _marked(record)
    listed = [{"label": n, "start_offset": a, "end_offset": b} for a, b, n, _ in spans]
    return {"id": 1, "text": text, "entities": listed, "relations": []}


def _judged_spans(record):
    row = _prodigy_entities(record)
    rejected = {"start": 0, "end": len(row["text"]), "label": "ALL", "answer": "reject"}
    return row | {"label": "PER, LOC", "spans": [*row["spans"], rejected]}


def _spacy_span_group(record):
    row = _prodigy_entities(record)
    return {"text": row["text"], "tokens": row["tokens"], "spans": {"sc": row["spans"]}}


def _spacy_corpus(record):
    pairs = zip(record["words"], record["tags"], strict=True)
    tokens = [{"orth": word, "ner": tag.replace("B-", "U-")} for word, tag in pairs]
    return {"id": 0, "paragraphs": [{"sentences": [{"tokens": tokens}]}]}


def _annotator(folder, records):
    pairs = [None, *map(_spacy_entities, records)]
    return written(folder, "jsonl", [{"classes": ["PER", "LOC"], "annotations": pairs}])


def _early_doccano(record):
    row = _doccano_entities(record)
    return {"text": row["text"], "annotations": row["entities"], "annotation_approver": None}


ENTITIES = {
    "Prodigy, spans judged one by one": _rows("jsonl", _judged_spans),
    "spaCy, a group of spans": _rows("jsonl", _spacy_span_group),
    "spaCy, version 2": _rows("json", _spacy_corpus),
    "spaCy, NER Annotator": _annotator,
    "doccano, early": _rows("jsonl", _early_doccano),
    "doccano, intents": _rows("jsonl", lambda r: _doccano_entities(r) | {"cats": ["x"]}),
    "Label Studio": _rows("json", _studio_entities),
    "Label Studio, JSON-MIN": _rows("json", _studio_short_entities),
    "Label Studio, CSV": _rows("tsv", _studio_short_entities),
    "Prodigy": _rows("jsonl", _prodigy_entities),
    "spaCy": _rows("json", _spacy_entities),
    "spaCy, a pair a line": _rows("jsonl", _spacy_entities),
    "doccano": _rows("jsonl", _doccano_entities),
}


def _mrqa(folder, records):
    def paragraph(record):
        [(text, start)] = (answer.values() for answer in record["answers"])
        detected = [{"text": text.upper(), "char_spans": [[start, start + len(text) - 1]]}]
        own = {"qid": record["id"], "question": record["question"], "answers": [text]}
        return {"context": record["context"], "qas": [own | {"detected_answers": detected}]}

    lines = map(json.dumps, [{"header": {"split": "dev"}}, *map(paragraph, records)])
    (folder / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    return folder / "a.jsonl.gz"


def _with_arrays(record):
    [(text, start)] = (answer.values() for answer in record["answers"])
    arrays = {"text": np.array([text], object), "answer_start": np.array([start], np.int32)}
    return record | {"answers": arrays}


def _studio_answers(record):
    [(text, start)] = (answer.values() for answer in record["answers"])
    value = {"start": start, "end": start + len(text), "text": text, "labels": ["Answer"]}
    data = {"text": record["context"], "question": record["question"], "id": record["id"]}
    return _studio(data, [{"from_name": "answer", "type": "labels", "value": value}])


def _studio_short_answers(record):
    task = _studio_answers(record)
    return _studio_short(**task["data"], answer=[task["annotations"][0]["result"][0]["value"]])


def _hubs_mrqa(record):
    [(text, start)] = (answer.values() for answer in record["answers"])
    detected = {"text": [text], "char_spans": [{"start": [start], "end": [start + len(text) - 1]}]}
    return record | {"qid": record["id"], "answers": [text], "detected_answers": detected}


SPANS = {
    "Label Studio, JSON-MIN": _rows("json", _studio_short_answers),
    "MRQA, on the hub": _rows("parquet", _hubs_mrqa),
    "MRQA": _mrqa,
    "Dataset.to_csv": _rows("csv", _with_arrays),
    "Label Studio": _rows("json", _studio_answers),
}


def _arc(record, keys="1234"):
    choices = {"text": record["options"], "label": list(keys[: len(record["options"])])}
    return {"question": record["question"], "choices": choices, "answerKey": keys[record["label"]]}


def _first_arc(record):
    choices = [{"text": t, "label": k} for t, k in zip(record["options"], "DCBA", strict=False)]
    question = {"stem": record["question"], "choices": choices}
    return {"question": question, "answerKey": "DCBA"[record["label"]]}


def _hubs_race(record):
    own = {"question": record["question"], "options": record["options"]}
    return own | {"article": record["context"], "answer": "ABCD"[record["label"]]}


QUESTIONS = {
    "RACE, on the hub": _rows("parquet", _hubs_race),
    "ARC": _rows("parquet", _arc),
    "ARC, as a CSV": _rows("csv", _arc),
    "ARC, as first published": _rows("jsonl", _first_arc),
}


def _beir(folder, records):
    queries = {record["query"]: None for record in records}
    ids = {query: f"q{number}" for number, query in enumerate(queries)}
    texts = {
        "queries": [{"_id": ids[query], "text": query} for query in queries],
        "corpus": [{"_id": n, "title": "", "text": r["candidate"]} for n, r in enumerate(records)],
    }
    (folder / "beir/qrels").mkdir(parents=True, exist_ok=True)
    for name, rows in texts.items():
        written(folder, "jsonl", rows).replace(folder / f"beir/{name}.jsonl")
    with open(folder / "beir/qrels/train.tsv", "w", newline="") as stream:
        judged = [(ids[r["query"]], number, r["label"]) for number, r in enumerate(records)]
        csv.writer(stream, delimiter="\t").writerows([("query-id", "corpus-id", "score"), *judged])
    return folder / "beir"


RELEVANCE = {"BEIR": _beir}
