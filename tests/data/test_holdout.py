"""What `--dev_fraction` holds out."""

import collections

import pytest

from tests.jobs.records import RECORDS
from xlnet_tf.data.holdout import hold_out
from xlnet_tf.data.sources import as_source
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs.preparing import read_data
from xlnet_tf.jobs.request import Request
from xlnet_tf.jobs.start import Start
from xlnet_tf.tasks import TASKS
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.tasks.classification.task import ClassificationTask


def parts(labels, fraction=0.2, seed=0):
    examples = [TextExample(f"text {i}", label=label) for i, label in enumerate(labels)]
    task = ClassificationTask
    kept, held = hold_out(examples, fraction, seed, task.group_of, task.labels_of)
    assert sorted(kept + held) == list(range(len(labels)))
    assert kept == sorted(kept)
    return [examples[index] for index in kept], [examples[index] for index in held]


def job_data(kind, rows, fraction=0.3, **given):
    given |= {"train_file": as_source(rows, "train"), "dev_fraction": fraction, "model_dir": "none"}
    request = Request.of(TASKS[kind], given | {"do_train": True, "do_eval": True})
    return read_data(request.members[0], request, Start(request.asked, given), validates=False)


def read_both(kind, rows, fraction=0.3):
    data = job_data(kind, rows, fraction)
    return [TASKS[kind].records(data.splits[split]) for split in ("train", "dev")]


@pytest.mark.parametrize("seed", range(5))
def test_each_class_gives_its_share(seed):
    _, held = parts(["a"] * 100 + ["b"] * 20 + ["c"] * 5, seed=seed)
    assert collections.Counter(e.label for e in held) == {"a": 20, "b": 4, "c": 1}


def test_the_seed_decides():
    labels = ["a", "b"] * 50
    assert parts(labels, seed=1) == parts(labels, seed=1) != parts(labels, seed=2)


def test_training_keeps_every_class():
    kept, held = parts([*"abcdefgh", *"z" * 12], fraction=0.5)
    assert {e.label for e in kept} == {*"abcdefghz"}
    assert len(held) == 10


def test_numbers_come_from_the_whole_range():
    _, held = parts([float(i) for i in range(100)], fraction=0.1)
    assert [e.label // 10 for e in held] == list(range(10))


def test_of_several_labels_the_rarest_gives_its_share():
    _, held = parts([("common", "rare") if i % 10 == 0 else ("common",) for i in range(100)])
    assert sum("rare" in e.label for e in held) == 2


@pytest.mark.parametrize(
    ("kind", "field", "others"),
    [
        ("classification", "text", {}),
        ("tagging", "words", {}),
        ("ranking", "query", {"candidate": "another"}),
        ("squad", "context", {"question": "which"}),
        ("race", "context", {"question": "which _"}),
    ],
)
def test_what_belongs_together_stays_together(kind, field, others):
    rows = RECORDS[kind] + [row | others for row in RECORDS[kind][::4]]
    train, dev = read_both(kind, rows, fraction=0.4)
    assert 0 < len(dev) == len(rows) - len(train)
    assert not {str(row[field]) for row in train} & {str(row[field]) for row in dev}


def test_the_examples_that_are_kept_keep_their_weights():
    rows = [{"text": str(n), "label": n % 2, "w": n} for n in range(20)]
    data = job_data("classification", rows, weight_column="w")
    assert data.weights == [int(example.text) for example in data.splits["train"]]
    assert len(data.weights) == 14


def test_too_little_data_is_refused():
    with pytest.raises(XLNetError, match="too small for dev_fraction"):
        read_both("classification", RECORDS["classification"][:2])
