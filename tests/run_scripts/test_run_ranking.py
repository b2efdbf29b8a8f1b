import pytest

import xlnet_tf
from run_scripts.run_ranking import main
from tests import support
from xlnet_tf.data.writing import write_records

GRADES = {"the loop": 0, "a class": 1, "no string": 0, "that name": 0, "a class here": 1}
ROWS = [
    {"query": query, "candidate": candidate, "label": grade}
    for query in ("what is it", "which one", "why")
    for candidate, grade in GRADES.items()
]
HOPELESS = {"query": "who", "candidate": "the loop", "label": 0}


@pytest.fixture(scope="module", params=["pointwise", "listwise"])
def model_dir(request, tmp_path_factory, one_layer_release):
    folder = tmp_path_factory.mktemp("ranking")
    write_records(folder / "data.tsv", [*ROWS, HOPELESS])
    support.run(
        main,
        init_checkpoint=one_layer_release,
        model_dir=folder / "model",
        train_file=folder / "data.tsv",
        dev_file=folder / "data.tsv",
        do_train=True,
        do_eval=True,
        do_predict=True,
        ranking_loss=request.param,
        list_size=3,
        ndcg_cutoff=3,
        train_steps=50,
        learning_rate=1e-2,
    )
    return folder / "model"


def test_relevant_candidates_come_first(model_dir):
    scores = support.read_json(model_dir / "eval_results.json")
    assert scores["eval_map"] == scores["eval_mrr"] == scores["eval_ndcg@3"] == 3 / 4
    good, bad = xlnet_tf.load(model_dir).predict([("why", "a class"), ("why", "the loop")])
    assert good["logits"][0] > bad["logits"][0]


def test_ir_measures_gives_the_written_files_the_same_scores(model_dir):
    ir = pytest.importorskip("ir_measures")
    qrels = list(ir.read_trec_qrels(str(model_dir / "dev.qrels")))
    run = list(ir.read_trec_run(str(model_dir / "dev.run")))
    assert len(run) == len(qrels) == len(ROWS) + 1
    scores = support.read_json(model_dir / "eval_results.json")
    assert ir.calc_aggregate([ir.AP], qrels, run)[ir.AP] == pytest.approx(scores["eval_map"])


def test_candidates_that_are_all_relevant_are_refused(tmp_path, one_layer_release, capsys):
    write_records(tmp_path / "train.csv", (row for row in ROWS if row["label"]))
    paths = {"train_file": tmp_path / "train.csv", "model_dir": tmp_path / "model"}
    error = support.refusal(main, capsys, do_train=True, init_checkpoint=one_layer_release, **paths)
    assert "needs both relevant candidates" in error
