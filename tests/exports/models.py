"""A tiny model of every kind, with seeded weights, and real text for each."""

import csv
import dataclasses
from typing import NamedTuple

from tests import support
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import StoredTask, write_description
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.tasks import TASKS
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.race.reading import read_split
from xlnet_tf.tasks.squad.reading import read_questions
from xlnet_tf.tasks.tagging.conll import read_conll
from xlnet_tf.text.tokenizer import XLNetTokenizer

MAX_WINDOWS = 24


class Model(NamedTuple):
    kind: str
    settings: dict
    data: str
    flags: dict | None = None
    activation: str = "gelu"


LABELS = {"labels": ["a", "é", "c"], "pair": False}
# The heads share out the activations, so that every format meets each of both.
MODELS = {
    # First, so that a fresh process meets it before it has imported tensorflow-text.
    "ids_only": Model("classification", LABELS, "sst-2", {"ids_only": True}),
    "pairs": Model("classification", {"labels": ["no", "yes"], "pair": True}, "mrpc"),
    "multi_label": Model(
        "classification",
        LABELS | {"multi_label": True, "uncased": True},
        "cola",
        activation="gelu_exact",
    ),
    "long_text": Model("classification", LABELS | {"mem_len": 24, "max_segments": 4}, "yelp5"),
    "squad": Model("squad", {"max_seq_length": 128, "doc_stride": 40}, "squad"),
    "race": Model("race", {"max_seq_length": 96, "max_qa_length": 40}, "race"),
    "tagging": Model(
        "tagging", {"labels": ["X", "Y"], "max_seq_length": 24}, "ner", activation="relu"
    ),
    "ranking": Model("ranking", {}, "trecqa", {"task_name": "Second"}),  # Of a multi-task model.
    "backbone": Model("backbone", {}, "sst-2", {"max_seq_length": 48, "mem_len": 60}),
}
_FIXED = {"fixed_widths": True}
FIXED = {
    "fixed_race": MODELS["race"]._replace(flags=_FIXED),
    "fixed_tagging": MODELS["tagging"]._replace(flags=_FIXED | {"pad_requests": True}),
    "fixed_backbone": MODELS["backbone"]._replace(
        flags=_FIXED | {"max_seq_length": 48, "preamble": "A first text.", "num_candidates": 2}
    ),
    "fixed_ids": MODELS["backbone"]._replace(
        flags=_FIXED | {"max_seq_length": 48, "mem_len": 20, "ids_only": True, "normalize": True}
    ),
}
"""Exports with --fixed_widths, of the tasks whose outputs it changes. They try other flags too."""
PADDED = ["fixed_tagging"]


def write_model(folder, vocabulary, model, config=None, init_std=0.2):
    settings = {"max_seq_length": 64} | model.settings
    kind = TASKS[model.kind]
    task = kind(kind.options_type(**settings), XLNetTokenizer.from_file(vocabulary))
    # One layer halves the tracing. Memory needs a second to show its faults.
    n_layer = 2 if "mem_len" in settings else 1
    config = config or dataclasses.replace(
        support.TINY, n_layer=n_layer, ff_activation=model.activation
    )
    backbone = XLNetBackbone(config, init_std=init_std, **task.backbone_options())
    Checkpoint.write(folder / "model.ckpt-1", named_weights(task.build_model(backbone)))
    stored = StoredTask(task.kind, task.settings)
    if "task_name" in (model.flags or {}):
        first = {"task": "squad", "settings": {}}
        second = {"task": stored.kind, "settings": stored.settings}
        stored = StoredTask("multitask", {"tasks": {"first": first, "second": second}})
    write_description(folder, config, vocabulary.read_bytes(), stored)
    return folder


def dev_samples(data, name, count):
    """Returns about `count` samples from all over a dev set."""
    if name == "squad":
        paths = ["dev-v2.0.small.json", "xquad/xquad.zh.json", "xquad/xquad.ar.json"]
        questions = [q for path in paths for q in read_questions(data / "squad" / path)]
        rows = [{"context": q.context, "question": q.question} for q in questions]
    elif name == "race":
        fields = ("context", "question", "options")
        rows = [dict(zip(fields, q, strict=False)) for q in read_split(data / "race", "dev")]
    elif name == "ner":
        rows = [{"text": s.text} for s in read_conll(data / "ner/emerging.dev.conll")[0]]
    elif name == "trecqa":
        with open(data / "ranking/trecqa/dev.csv", encoding="utf-8", newline="") as table:
            rows = [{"text": r["qtext"], "text_pair": r["atext"]} for r in csv.DictReader(table)]
    else:
        folder = next(p for p in [data / "yelp5", *data.glob("glue/*")] if p.name.lower() == name)
        rows = [
            {"text": e.text} | ({} if e.text_pair is None else {"text_pair": e.text_pair})
            for e in read_benchmark(name, folder, "dev")
        ]
    return rows[:: max(len(rows) // count, 1)]
