import json
import shutil

import pytest

import xlnet_tf
from run_scripts import predict
from run_scripts.run_squad import main
from tests.reading_sets import BY_HEART, squad_question, write_random_squad, write_squad
from tests.support import ROOT, assert_original_flags, read_json, refusal, run
from xlnet_tf.tasks.squad.reading import read_questions

WINDOWS = {"max_seq_length": 16, "doc_stride": 3}


@pytest.fixture(scope="module")
def questions(tmp_path_factory):
    return write_random_squad(tmp_path_factory.mktemp("squad") / "train.json", 50)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_release, questions):
    folder = tmp_path_factory.mktemp("squad_model")
    flags = {"train_file": questions, "predict_file": questions, "do_predict": True}
    run(main, init_checkpoint=tiny_release, model_dir=folder, **flags, **WINDOWS, **BY_HEART)
    return folder


@pytest.fixture
def model_dir(trained, tmp_path):
    """A copy of the trained model, without its results."""
    results = shutil.ignore_patterns("*predictions.json", "answers.json", "*_results.json")
    return shutil.copytree(trained, tmp_path / "model", ignore=results)


def gold(path):
    return {q.id: q.answers[0].text if q.answers else "" for q in read_questions(path)}


def test_flags_and_defaults_are_the_originals():
    assert_original_flags(main, "run_squad", differing=["num_core_per_host"])


def test_fifty_questions_are_learned_by_heart(trained, questions):
    assert read_json(trained / "answers.json") == gold(questions)
    scores = read_json(trained / "eval_results.json")
    assert scores["exact"] == scores["HasAns_f1"] == scores["NoAns_exact"] == 100
    assert scores["best_f1"] == 100 * scores["has_ans_exact"] == 100


def test_only_answers_json_says_that_there_is_no_answer(trained):
    assert read_json(trained / "answers.json")["q0"] == ""
    assert read_json(trained / "null_odds.json")["q0"] > 0
    best = read_json(trained / "nbest_predictions.json")["q0"][0]
    assert read_json(trained / "predictions.json")["q0"] == best["text"] != ""


def test_python_and_the_predict_command_give_the_same_answers(trained, questions, tmp_path):
    records = [{"context": q.context, "question": q.question} for q in read_questions(questions)]
    expected = list(gold(questions).values())
    assert [p["answer"] for p in xlnet_tf.load(trained, batch_size=3).predict(records)] == expected

    source, target = tmp_path / "in.jsonl", tmp_path / "out.json"
    source.write_text("\n".join(map(json.dumps, records)))
    run(predict.main, model_dir=trained, input_file=source, output_file=target)
    assert [row["answer"] for row in read_json(target)] == expected


def test_a_second_file_without_gold_answers_gets_its_own_answers(model_dir, questions, tmp_path):
    flags = {"model_dir": model_dir, "output_dir": tmp_path / "cache", "do_predict": True}
    run(main, predict_file=questions, **flags)
    scores = read_json(model_dir / "eval_results.json")
    known = read_questions(questions)[1]
    other = write_squad(tmp_path / "b.json", (known.context, [{"question": known.question}]))
    run(main, predict_file=other, **flags)
    assert read_json(model_dir / "answers.json") == {"0": known.answers[0].text}
    assert read_json(model_dir / "eval_results.json") == scores


def test_a_partly_labelled_file_is_scored_where_it_can_be(model_dir, tmp_path, capsys):
    mixed = [squad_question("a", "key", "key list", "list"), {"id": "b", "question": "key"}]
    path = write_squad(tmp_path / "mixed.json", ("key list", mixed))
    run(main, model_dir=model_dir, predict_file=path, do_predict=True)
    assert "not scored, as they have no gold answer: 1" in capsys.readouterr().err
    assert read_json(model_dir / "eval_results.json")["total"] == 1
    error = refusal(main, capsys, model_dir=model_dir, predict_file=path, tune_threshold=True)
    assert "question 'b' has no gold answer" in error


def test_a_tuned_threshold_stays_with_its_checkpoint(model_dir, questions, tmp_path):
    def threshold(path=model_dir):
        return xlnet_tf.load(path).task.options.no_answer_threshold

    def f1():
        return read_json(model_dir / "eval_results.json")["f1"]

    unseen = write_random_squad(tmp_path / "dev.json", 20, seed=1)
    flags = {"model_dir": model_dir, "predict_file": unseen}
    run(main, **flags, do_predict=True)
    untuned_f1 = f1()
    assert threshold() == 0

    run(main, **flags, tune_threshold=True)
    tuned, tuned_f1 = threshold(), f1()
    assert (
        untuned_f1
        < tuned_f1
        == pytest.approx(read_json(model_dir / "eval_results.json")["best_f1"])
    )

    run(main, **flags, do_predict=True, no_answer_threshold=0)
    assert f1() == untuned_f1
    run(main, **flags, do_predict=True, train_file=questions)  # There is no step left to train.
    assert (f1(), threshold()) == (tuned_f1, tuned)

    steps = BY_HEART["train_steps"]
    run(main, model_dir=model_dir, train_file=questions, train_steps=steps + 1)
    assert (threshold(), threshold(model_dir / f"model.ckpt-{steps}")) == (0, tuned)


def test_a_threshold_stored_in_format_1_is_read(model_dir):
    sample = ROOT / "tests/samples/tuned_v1/model.ckpt.tuned.json"
    shutil.copy(sample, model_dir / f"model.ckpt-{BY_HEART['train_steps']}.tuned.json")
    assert xlnet_tf.load(model_dir).task.options.no_answer_threshold == -1.25


def test_training_reads_what_do_prepro_cached(one_layer_release, tmp_path, capsys):
    wrong = [{"question": "?", "answers": [{"text": t, "answer_start": -1}]} for t in ("key", "no")]
    flags = {
        "train_file": write_squad(tmp_path / "train.json", ("a key", wrong)),
        "output_dir": tmp_path / "cache",
    }
    run(
        main,
        do_prepro=True,
        spiece_model_file=one_layer_release / "spiece.model",
        num_proc=2,
        **flags,
    )
    flags["init_checkpoint"] = one_layer_release
    for job in ({"do_prepro": True}, {"model_dir": tmp_path / "model", "train_steps": 1}):
        capsys.readouterr()
        run(main, **flags, **job)
        log = capsys.readouterr().err
        assert "Using the features in" in log
        assert "answer_start was repaired (first: id '0'): 1" in log
        assert "not in their passage (first: id '1'): 1" in log


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "Missing --train_file"),
        ({"do_predict": True}, "Missing --predict_file"),
        ({"do_train": False}, "nothing to do"),
        ({"do_prepro": True, "train_file": "x"}, "Missing --spiece_model_file"),
        ({"predict_file": "x", "tune_threshold": True, "no_answer_threshold": 1}, "not both"),
    ],
)
def test_missing_and_contradictory_flags_are_refused(tmp_path, capsys, flags, message):
    assert message in refusal(main, capsys, model_dir=tmp_path, **flags)


def test_bad_files_are_refused_before_training(one_layer_release, questions, tmp_path, capsys):
    twins = write_squad(tmp_path / "twins.json", ("text", [{"id": "a", "question": "?"}] * 2))
    flags = {"init_checkpoint": one_layer_release, "model_dir": tmp_path / "model"}
    assert "which training needs" in refusal(main, capsys, train_file=twins, **flags)
    flags |= {"train_file": questions, "predict_file": twins, "do_predict": True}
    assert "2 questions have the id 'a'" in refusal(main, capsys, **flags)
    assert not (tmp_path / "model").exists()
