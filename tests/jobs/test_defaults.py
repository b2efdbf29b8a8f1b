"""What a run does when little is said: the defaults follow the data, but for lines of 2019."""

import logging
import shutil

import pytest

import xlnet_tf
from run_scripts.__main__ import command
from tests import support
from tests.job_support import sentences, write_sst2
from tests.jobs.records import RECORDS, TEXTS, TOPICS
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.jobs import training
from xlnet_tf.training.batch_plan import rows_that_fit

pytestmark = pytest.mark.slow

BASE = ModelConfig(12, 768, 12, 64, 3072, "gelu", True, 32000)


class Planned(Exception):
    pass


@pytest.fixture
def plan(quick, tmp_path, monkeypatch):
    """Returns the options that a call would train with, and trains nothing."""

    def stop(start, options, objective, description, batches, validation, *_):
        found = {"size": batches.size, "rows": batches.rows, "validates": bool(validation)}
        raise Planned(options.to_dict() | dict(description.task.settings) | found)

    def planned(*arguments, **options):
        options = {
            "init_checkpoint": quick["init_checkpoint"],
            "model_dir": tmp_path / "run",
        } | options
        with pytest.raises(Planned) as stopped:
            xlnet_tf.fine_tune(*arguments, **options)
        return stopped.value.args[0]

    monkeypatch.setattr(training, "train", stop)
    return planned


def topics(count):
    return [{"text": " ".join(w), "label": int("key" in w)} for w in sentences(count)]


def some(options, *names):
    return tuple(options[name] for name in names)


@pytest.mark.parametrize(
    ("count", "size", "steps"), [(4, 4, 20), (300, 8, 750), (2500, 32, 860), (12_000, 32, 1125)]
)
def test_the_run_is_as_long_as_the_data_needs(plan, caplog, count, size, steps):
    caplog.set_level(logging.INFO, "xlnet_tf")
    options = plan("classification", topics(count))
    assert some(options, "size", "train_steps", "warmup_steps") == (size, steps, steps // 10)
    assert some(options, "learning_rate", "max_seq_length", "validates") == (3e-5, 128, False)
    [line] = (line for line in caplog.messages if line.startswith("Chosen by"))
    assert f"{count:,} rows: max_seq_length=128, global_batch_size={size}, train_steps" in line


def test_a_given_value_wins_and_lora_has_its_own_rate(plan):
    assert plan("classification", TOPICS, lora_rank=2)["learning_rate"] == 5e-4
    given = {"learning_rate": 0.1, "train_steps": 30, "warmup_steps": 0, "max_seq_length": 16}
    options = plan("classification", TOPICS, TOPICS, train_batch_size=2, eval_steps=0, **given)
    assert options.items() >= (given | {"size": 2, "validates": False}).items()


@pytest.mark.parametrize("kind", ["classification", "tagging", "ranking"])
@pytest.mark.parametrize(("words", "length"), [(150, 192), (900, 512)])
def test_rows_are_long_enough_for_the_texts(plan, kind, words, length):
    first, long = RECORDS[kind][0], ["the"] * words
    field = {"classification": "text", "ranking": "candidate"}.get(kind)
    longest = first | {field: " ".join(long)} if field else {"words": long, "tags": ["O"] * words}
    assert plan(kind, [*RECORDS[kind], longest])["max_seq_length"] == length


def test_long_rows_split_the_batch_unless_the_caller_has_sized_it(plan, monkeypatch):
    assert [rows_that_fit(BASE, length) for length in (128, 512)] == [34, 4]
    monkeypatch.setattr("xlnet_tf.training.batch_plan._BYTES_FOR_ACTIVATIONS", 32 << 20)
    rows = [*TOPICS, TOPICS[0] | {"text": "the " * 600}]
    assert some(plan("classification", TOPICS), "size", "rows") == (8, 8)
    assert some(plan("classification", rows), "size", "rows") == (8, 2)
    assert some(plan("classification", rows, train_batch_size=16), "size", "rows") == (16, 2)
    assert plan("classification", rows, train_batch_size=16, max_seq_length=512)["rows"] == 16


def test_a_job_of_2019_that_gives_its_steps_keeps_2019s_values(plan, tmp_path):
    names = "learning_rate", "warmup_steps", "size", "max_seq_length", "layer_decay_on", "validates"
    sst2 = {"task_name": "sst-2", "data_dir": write_sst2(tmp_path / "sst-2")}
    squad, race = ((kind, RECORDS[kind], RECORDS[kind]) for kind in ("squad", "race"))
    old = plan("classification", **sst2, train_steps=50, lora_rank=2)
    assert some(old, *names) == (1e-5, 0, 8, 128, "gradients", False)
    assert some(plan(*squad, train_steps=50), *names) == (3e-5, 0, 48, 512, "gradients", False)
    assert some(plan(*race, train_steps=50), *names) == (2e-5, 0, 8, 512, "gradients", False)

    assert some(plan("classification", **sst2), *names) == (3e-5, 6, 8, 128, "rates", True)
    assert some(plan(*squad), "lr_layer_decay_rate", "layer_decay_on") == (0.75, "rates")
    assert plan("classification", TOPICS, TOPICS, train_steps=50)["warmup_steps"] == 5


def test_a_recipe_gives_the_papers_values_and_yields_to_the_callers(plan):
    names = "train_steps", "warmup_steps", "size", "learning_rate", "validates"
    assert some(plan("classification", TOPICS, TOPICS, recipe="rte"), *names) == (
        800,
        200,
        32,
        3e-5,
        False,
    )
    changed = plan(
        "classification", TOPICS, recipe="RTE", num_epochs=8, warmup_ratio=0.5, learning_rate=1
    )
    assert some(changed, *names) == (3, 2, 32, 1, False)
    numbers = [{"text": text, "label": len(text)} for text in TEXTS]
    assert plan("classification", numbers, recipe="sts-b")["target_std"] == ()
    with pytest.raises(xlnet_tf.XLNetError, match="Did you mean 'rte'"):
        xlnet_tf.fine_tune("classification", TOPICS, recipe="rt")
    with pytest.raises(xlnet_tf.XLNetError, match="is for another task: it sets is_regression"):
        xlnet_tf.fine_tune("tagging", RECORDS["tagging"], recipe="sts-b")


def test_the_first_call_learns_scores_each_epoch_and_keeps_the_best(quick, tmp_path):
    train = [row | {"label": bool(row["label"])} for row in topics(60)]
    dev = [*train[:3], {"text": "key key key name", "label": True}]
    options = {"init_checkpoint": quick["init_checkpoint"], "model_dir": tmp_path / "run"}
    run = xlnet_tf.fine_tune("classification", train, dev, learning_rate=1e-2, **options)

    scored = [point["step"] for point in run.history if "eval_loss" in point]
    assert scored == [-(-epoch * 60 // 8) for epoch in range(1, 21)]
    assert sum("loss" in point for point in run.history) == 50
    assert "best" in run.checkpoint
    assert run.scores["eval_loss"] == pytest.approx(min(p.get("eval_loss", 9) for p in run.history))
    assert some(run.scores, "eval_accuracy", "eval_in_train") == (1, 3)
    model = run.load()
    assert repr([model.labels, model.predict(["a key"])[0]["label"]]) == "[[False, True], True]"
    assert xlnet_tf.fine_tune("classification", train, dev, **options).scores == run.scores


def test_integer_labels_of_a_file_come_back_as_integers(quick, tmp_path):
    (table := tmp_path / "stars.csv").write_text("text,label\n" + "a key,10\nthe name,2\n" * 3)
    files = {"train_file": table, "model_dir": tmp_path / "run", "do_train": True}
    support.run(command("run_classifier"), **files, **quick)
    answers = tmp_path / "answers.jsonl"
    support.run(command("predict"), model_dir=tmp_path / "run", text="a key", output_file=answers)
    assert repr(support.read_json(answers)["label"]) in ("2", "10")
    assert xlnet_tf.load(tmp_path / "run").labels == [2, 10]


def test_a_dev_set_without_labels_can_still_be_predicted_after_training(quick, tmp_path):
    (train := tmp_path / "train.csv").write_text("text,label\n" + "a key,a\nthe name,b\n" * 3)
    (dev := tmp_path / "dev.csv").write_text("text\na key\n")
    files = {"train_file": train, "dev_file": dev, "model_dir": tmp_path / "run"}
    support.run(command("run_classifier"), **files, **quick, do_train=True, do_predict=True)
    assert (tmp_path / "run/dev_predictions.csv").exists()
    assert not (tmp_path / "run/best").exists()


def test_prices_come_back_in_their_units_from_the_folder_and_every_export(quick, tmp_path):
    rows = [row | {"label": (250_000, 700_000)[row["label"]]} for row in topics(48)]
    options = quick | {"train_steps": 80, "global_batch_size": 16, "model_dir": tmp_path / "run"}
    run = xlnet_tf.fine_tune("classification", rows, rows[:8], is_regression=True, **options)
    texts, prices = ([row[name] for row in rows[:8]] for name in ("text", "label"))
    assert 10 < run.scores["eval_mae"] < 30_000
    for format in (None, "onnx", "litert"):
        model = xlnet_tf.export(run, tmp_path / format, format=format) if format else run
        answers = xlnet_tf.load(model).predict(texts)
        assert [answer["label"] for answer in answers] == pytest.approx(prices, rel=0.15)

    import tensorflow as tf

    serve = tf.saved_model.load(xlnet_tf.export(run, tmp_path / "saved")).signatures
    logits = serve["serving_default"](text=tf.constant(texts))["logits"]
    assert logits[:, 0].numpy() == pytest.approx(prices, rel=0.15)
    classifier = xlnet_tf.XLNetClassifier.from_checkpoint(run)
    inputs = xlnet_tf.XLNetTokenizer.from_checkpoint(run)(texts)
    assert classifier(inputs)[:, 0].numpy() == pytest.approx(prices, rel=0.15)


def test_a_model_that_saw_only_answers_never_abstains(quick, tmp_path):
    answerable = [
        row | {"context": "the name " * 30 + row["context"]} for row in RECORDS["squad"][1::2]
    ]
    for row in answerable:
        row["answers"] = [{"text": "key", "answer_start": row["context"].index("key")}]
    options = quick | {"train_steps": 20, "doc_stride": 8, "model_dir": tmp_path / "run"}
    run = xlnet_tf.fine_tune("squad", answerable, **options)
    question = [("the name " * 9, "name")]
    assert run.load(no_answer_threshold=0).predict(question)[0]["answer"] == ""
    assert run.load().predict(question)[0]["answer"]

    options |= {"init_checkpoint": run, "model_dir": tmp_path / "next", "train_steps": 1}
    xlnet_tf.fine_tune("squad", RECORDS["squad"], **options)
    assert support.read_json(tmp_path / "next/task.json")["settings"]["no_answer_threshold"] == 0


def test_a_model_that_stores_no_length_reads_512_tokens(trained_classifier, tmp_path):
    folder = shutil.copytree(trained_classifier, tmp_path / "model")
    stored = support.read_json(folder / "task.json")
    del stored["settings"]["max_seq_length"]
    xlnet_tf.files.write_json(folder / "task.json", stored)
    answers = xlnet_tf.load(folder).predict(["the " * 500, "the " * 520])
    assert [answer["truncated"] for answer in answers] == [False, True]
    assert xlnet_tf.XLNetClassifier.from_checkpoint(folder).max_seq_length == 512
