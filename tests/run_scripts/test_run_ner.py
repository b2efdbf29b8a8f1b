import itertools

import pytest

import xlnet_tf
from run_scripts import predict
from run_scripts.run_ner import main
from tests import support
from xlnet_tf.tasks.tagging.conll import write_conll

PEOPLE = [[("Ann", "S-PER")], [("José", "B-PER"), ("Lee", "E-PER")]]
PLACES = [[("Oslo", "S-LOC")], [("Rome", "S-LOC")]]
SENTENCES = [
    [*first, (verb, "O"), *second, (".", "O")]
    for first, verb, second in itertools.product(PEOPLE + PLACES, ("is", "and"), PLACES + PEOPLE)
]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, one_layer_release):
    folder = tmp_path_factory.mktemp("ner")
    write_conll(folder / "train.conll", SENTENCES)
    write_conll(folder / "dev.conll", [*SENTENCES, [("Ann", "S-LOC"), ("is", "O")]])
    support.run(
        main,
        init_checkpoint=one_layer_release,
        model_dir=folder / "model",
        train_file=folder / "train.conll",
        dev_file=folder / "dev.conll",
        do_train=True,
        do_eval=True,
        do_predict=True,
        max_seq_length=16,
        train_steps=80,
        learning_rate=1e-2,
    )
    return folder


def test_only_the_wrongly_tagged_entity_is_missed(trained):
    scores = support.read_json(trained / "model/eval_results.json")
    assert scores["eval_f1"] == pytest.approx(64 / 65)
    assert (scores["eval_recall/PER"], scores["eval_support/LOC"]) == (1, 33)


def test_seqeval_gives_the_written_file_the_same_scores(trained):
    seqeval = pytest.importorskip("seqeval.metrics")
    blocks = (trained / "model/dev_predictions.conll").read_text("utf-8").strip().split("\n\n")
    columns = [list(zip(*map(str.split, block.splitlines()), strict=True)) for block in blocks]
    gold, predicted = ([list(sentence[place]) for sentence in columns] for place in (1, 2))
    scores = support.read_json(trained / "model/eval_results.json")
    assert seqeval.f1_score(gold, predicted) == pytest.approx(scores["eval_f1"])


def test_raw_text_of_any_length_gives_entities_with_offsets(trained):
    text = "  José \xa0Lee is Oslo." + " Ann and Rome." * 20
    long, empty = xlnet_tf.load(trained / "model").predict([text, " "])
    assert 0.9 < long["entities"][0].pop("score") < 1
    assert long["entities"][0] == {"text": "José \xa0Lee", "label": "PER", "start": 2, "end": 11}
    assert [entity["text"] for entity in long["entities"][2:]] == ["Ann", "Rome"] * 20
    assert (long["length"], long["truncated"]) == (85, False)
    assert empty["entities"] == empty["tags"] == []


def test_the_predict_command_tags_plain_text(trained, tmp_path):
    (tmp_path / "in.txt").write_text("Rome is Ann.\n")
    paths = {"input_file": tmp_path / "in.txt", "output_file": tmp_path / "out.json"}
    support.run(predict.main, model_dir=trained / "model", **paths)
    assert support.read_json(tmp_path / "out.json")[0]["tags"] == ["B-LOC", "O", "B-PER", "O"]


def test_words_without_tags_are_predicted(trained, tmp_path):
    (tmp_path / "words.txt").write_text("Ann\nis\n")
    paths = {"test_file": tmp_path / "words.txt", "predict_dir": tmp_path}
    support.run(main, model_dir=trained / "model", do_predict=True, **paths)
    assert (tmp_path / "test_predictions.conll").read_text() == "Ann\tB-PER\nis\tO\n\n"


def test_a_task_name_is_refused_where_there_is_no_choice(trained, capsys):
    flags = {"model_dir": trained / "model", "dev_file": trained / "dev.conll", "do_eval": True}
    assert "has no choice of tasks" in support.refusal(main, capsys, **flags, task_name="names")


def test_a_file_without_entities_is_refused(tmp_path, one_layer_release, capsys):
    (tmp_path / "train.conll").write_text("all\tO\nplain\tO\n")
    paths = {"train_file": tmp_path / "train.conll", "model_dir": tmp_path / "model"}
    error = support.refusal(main, capsys, do_train=True, init_checkpoint=one_layer_release, **paths)
    assert "no entity to learn from" in error
