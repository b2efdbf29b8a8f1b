import csv
import json

import pytest

import xlnet_tf
from run_scripts import predict
from run_scripts.run_race import main
from tests.reading_sets import BY_HEART, write_json, write_random_race
from tests.support import assert_original_flags, read_json, refusal, run
from xlnet_tf.tasks.race.reading import read_split


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("race")
    for split in ("train", "dev", "test"):
        write_random_race(folder / split, 50)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_release, data_dir):
    folder = tmp_path_factory.mktemp("race_model")
    flags = {"do_train": True, "do_eval": True, "do_predict": True, **BY_HEART}
    run(main, init_checkpoint=tiny_release, data_dir=data_dir, model_dir=folder, **flags)
    return folder


def test_flags_and_defaults_are_the_originals():
    assert_original_flags(main, "run_race", differing=["num_core_per_host"])


def test_fifty_questions_are_learned_by_heart(trained):
    scores = read_json(trained / "eval_results.json")
    assert [scores[f"eval_accuracy{level}"] for level in ("", "_middle", "_high")] == [1, 1, 1]
    logits = read_json(trained / "logits.json")
    assert [len(logits[f"dev/{name}.txt:0"]) for name in ("high/0", "high/3")] == [2, 5]


def test_python_and_the_predict_command_give_the_same_choices(trained, data_dir, tmp_path):
    questions = read_split(data_dir, "dev")
    expected = [question.answer for question in questions]
    predictions = xlnet_tf.load(trained, batch_size=3).predict([q[:3] for q in questions])
    assert [prediction["choice"] for prediction in predictions] == expected

    source, target = tmp_path / "in.csv", tmp_path / "out.json"
    with source.open("w", newline="") as table:
        rows = [(q.context, q.question, json.dumps(q.options)) for q in questions]
        csv.writer(table).writerows([("context", "question", "options"), *rows])
    run(predict.main, model_dir=trained, input_file=source, output_file=target)
    assert [row["choice"] for row in read_json(target)] == expected


def test_one_level_can_be_scored_alone(trained, data_dir):
    run(main, model_dir=trained, data_dir=data_dir, do_eval=True, eval_split="test", high_only=True)
    scores = read_json(trained / "test_results.json")
    assert "eval_accuracy_high" in scores
    assert "eval_accuracy_middle" not in scores


def test_questions_without_answers_are_predicted_but_not_scored(trained, tmp_path, capsys):
    article = {"article": "Text.", "questions": ["?"], "options": [["a", "b", "c"]]}
    write_json(tmp_path / "dev/high/1.txt", article)
    flags = {"model_dir": trained, "data_dir": tmp_path}
    run(main, **flags, do_predict=True, predict_dir=tmp_path)
    assert list(read_json(tmp_path / "logits.json")) == ["dev/high/1.txt:0"]
    assert 'has no "answers"' in refusal(main, capsys, **flags, do_eval=True)


def test_both_levels_alone_are_refused(tmp_path, capsys):
    flags = {"model_dir": tmp_path, "data_dir": tmp_path, "do_eval": True}
    assert "not both" in refusal(main, capsys, **flags, high_only=True, middle_only=True)
