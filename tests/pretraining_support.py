"""Small corpora and records, for the tests of pretraining."""

import re
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

from tests import support
from tfrecord_tools import create_pretraining_data
from xlnet_tf.pretraining.records.record_set import find_all_records
from xlnet_tf.pretraining.records.survey import checked_batches

SMALL = {
    "seq_len": 24,
    "reuse_len": 12,
    "num_predict": 5,
    "bsz_per_host": 8,
    "num_core_per_host": 1,
}


def prose(first=0, count=200):
    """Returns sentences from the manual that comes with Python, with a blank line now and then."""
    text = " ".join(" ".join(topics.values()).split())
    sentences = re.findall(r"(?<=\. )[A-Z][a-z ,]{15,90}\.", text)[first : first + count]
    return "".join(line + "\n" * (1 + (i % 7 == 6)) for i, line in enumerate(sentences))


def write_corpus(folder, *texts):
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(texts or [prose()]):
        (folder / f"{number}.txt").write_text(text, encoding="utf-8")
    return folder


def creation_flags(corpus, vocabulary, save_dir, **flags):
    return {"input_glob": corpus, "sp_path": vocabulary, "save_dir": save_dir, **SMALL, **flags}


def create(corpus, vocabulary, save_dir, **flags):
    support.run(
        create_pretraining_data.main, **creation_flags(corpus, vocabulary, save_dir, **flags)
    )
    return save_dir


def record_bytes(save_dir):
    return {path.name: path.read_bytes() for path in Path(save_dir).glob("tfrecords/*")}


def features(save_dir):
    """Returns each feature of a folder's one file, as [batches, rows, ...]."""
    [records] = find_all_records([str(save_dir)], "train")
    [file] = records.files
    batches = list(checked_batches(file, None))
    return {name: np.stack([batch[name] for batch in batches]) for name in batches[0]}
