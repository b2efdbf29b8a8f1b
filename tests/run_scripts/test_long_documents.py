"""`run_classifier --mem_len`."""

import pytest

import xlnet_tf
from run_scripts import predict
from run_scripts.run_classifier import main
from tests import support
from tests.long_text_support import ROOM, SEGMENT, write_documents
from xlnet_tf.inference.runner import BatchRunner

CHANCE = pytest.approx(0.5, abs=0.1)


@pytest.fixture(scope="module")
def train(tmp_path_factory, one_layer_release):
    def train(task, **flags):
        folder = tmp_path_factory.mktemp(task)
        support.run(
            main,
            init_checkpoint=one_layer_release,
            model_dir=folder / "model",
            train_file=write_documents(folder / "train.csv", 1000, 0, task),
            dev_file=write_documents(folder / "dev.csv", 200, 1, task),
            do_train=True,
            do_eval=True,
            learning_rate=5e-3,
            train_batch_size=16,
            dropout=0,
            dropatt=0,
            **SEGMENT | flags,
        )
        return folder / "model"

    return train


@pytest.fixture(scope="module")
def trained(train):
    return train("clue", mem_len=2 * ROOM, train_steps=100)


@pytest.fixture(scope="module")
def model(trained):
    return xlnet_tf.load(trained, batch_size=2)


def accuracy(model_dir):
    return support.read_json(model_dir / "eval_results.json")["eval_accuracy"]


def test_a_clue_in_an_earlier_segment_is_found_with_memory_only(train, trained):
    assert accuracy(trained) == 1
    assert accuracy(train("clue", train_steps=100)) == CHANCE


def test_a_segment_uses_what_an_earlier_one_left_in_memory(train):
    model_dir = train("order", mem_len=ROOM, train_steps=250)
    assert accuracy(model_dir) == 1
    support.run(
        main, model_dir=model_dir, dev_file=model_dir / "../dev.csv", do_eval=True, mem_len=1
    )
    assert accuracy(model_dir) == CHANCE


def test_prediction_reads_past_the_limit_of_training(model):
    texts = ["the " * 10 * ROOM + ending * 5 for ending in ("class ", "value ")]
    first, second = model.predict(texts)
    assert not first["truncated"]
    assert first["logits"][0] > second["logits"][0] + 0.01


def test_training_stops_at_max_segments_and_says_so(model):
    task = model.task
    fitting, longer = (task.example("a " * n)._replace(label="class") for n in (18, 19))
    assert not task.encode(fitting, training=True).truncated
    [row], truncated, _ = task.encode(longer, training=True)
    assert (len(row["token_ids"]), truncated) == (20, True)
    assert task.truncated_at == "20 tokens, by max_segments"


def test_short_texts_are_not_batched_with_a_long_one(model, monkeypatch):
    shapes, run_batch = [], BatchRunner.run_batch

    def recording(runner, batch):
        shapes.append(batch["token_ids"].shape)
        return run_batch(runner, batch)

    texts = ["the class", "a " * 100, "value"]
    alone = [model.predict([text])[0]["logits"] for text in texts]
    monkeypatch.setattr(BatchRunner, "run_batch", recording)
    assert [a["logits"] for a in model.predict(texts)] == [
        pytest.approx(a, abs=1e-5) for a in alone
    ]
    assert sorted((rows, length <= SEGMENT["max_seq_length"]) for rows, length in shapes) == [
        (1, False),
        (2, True),
    ]


def test_few_long_texts_are_held_at_a_time(model):
    examples = iter([model.task.example("a " * 600)] * 10)
    next(model.answers(examples))
    assert len(list(examples)) == 8


def test_predict_can_turn_the_memory_off(trained, tmp_path):
    flags = {"input_file": trained / "../dev.csv", "output_file": tmp_path / "out.json"}
    support.run(predict.main, model_dir=trained, mem_len=0, **flags)
    assert all(row["truncated"] for row in support.read_json(tmp_path / "out.json"))
