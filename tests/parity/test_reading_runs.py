"""SQuAD and RACE from raw files to results, beside training folders that the 2019 code wrote."""

import shutil

import pytest

from run_scripts import run_race, run_squad
from tests.support import read_json, run
from xlnet_tf.tasks.squad.options import SquadOptions
from xlnet_tf.tasks.squad.reading import read_questions
from xlnet_tf.tasks.squad.task import SquadTask
from xlnet_tf.text.tokenizer import XLNetTokenizer

pytestmark = pytest.mark.slow

SQUAD_SETTINGS = {"max_seq_length": 160, "doc_stride": 64, "max_query_length": 32}


def predict(command, name, shared, tmp_path, **flags):
    """Predicts with a copy of a golden run, and returns the golden folder and ours."""
    golden, model_dir = shared / "golden/runs" / name, tmp_path / "model"
    model_dir.mkdir()
    for path in golden.glob("model.ckpt-*"):
        shutil.copy(path, model_dir)
    run(
        command.main,
        model_dir=model_dir,
        model_config_path=shared / "golden/release/xlnet_config.json",
        spiece_model_file=shared / "golden/release/spiece.model",
        do_predict=True,
        **flags,
    )
    return golden, model_dir


def test_squad_answers(shared, tmp_path):
    questions = shared / "data/squad/dev-v2.0.small.json"
    folders = predict(
        run_squad, "squad", shared, tmp_path, predict_file=questions, **SQUAD_SETTINGS
    )

    def both(name):
        return [read_json(folder / name) for folder in folders]

    theirs, ours = both("null_odds.json")
    assert ours == pytest.approx(theirs, abs=1e-5)
    theirs, ours = both("predictions.json")
    assert ours == theirs
    theirs, ours = both("nbest_predictions.json")
    for key, candidates in theirs.items():
        assert ours[key] == [pytest.approx(candidate, abs=1e-4) for candidate in candidates]
    scores = read_json(folders[1] / "eval_results.json")
    assert (round(scores["best_exact"], 4), round(scores["best_f1"], 4)) == (53.4435, 53.6837)


def test_squad_training_spans(shared):
    tokenizer = XLNetTokenizer.from_checkpoint(shared / "golden/release")
    task = SquadTask(SquadOptions(**SQUAD_SETTINGS), tokenizer)
    spans = {
        question.id: [
            [len(row["token_ids"]), row["start"], row["end"]]
            for row in task.encode(question, training=True).rows
        ]
        for question in read_questions(shared / "data/squad/train-v1.1.subset.json")
    }
    assert spans == read_json(shared / "golden/runs/squad/train_spans.json")


def test_race_logits(shared, tmp_path):
    flags = {"data_dir": shared / "data/race", "max_seq_length": 256, "max_qa_length": 32}
    folders = predict(run_race, "race", shared, tmp_path, **flags)
    theirs, ours = (read_json(folder / "logits.json") for folder in folders)
    assert ours == {key: pytest.approx(logits, abs=1e-5) for key, logits in theirs.items()}
