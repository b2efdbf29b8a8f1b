import itertools
import shutil

import numpy as np
import pytest

import xlnet_tf
from run_scripts import predict, run_classifier, run_ner
from run_scripts.run_multitask import main
from tests import support
from tests.job_support import write_sst2
from tests.reading_sets import write_json, write_random_race, write_random_squad
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.data.writing import write_records

TOPICS = {
    f"{before} {word} {after}": word
    for before, word, after in itertools.product(("the", "a"), ("class", "loop", "string"), "xy")
}
TRAINING = {"do_train": True, "train_batch_size": 12, "learning_rate": 5e-3}
TRAINING |= {"dropout": 0, "dropatt": 0}


def on(path):
    return {"train_file": str(path), "dev_file": str(path)}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A folder with SST-2, and `tasks.json` for topics and for names."""
    folder = tmp_path_factory.mktemp("tasks")
    write_sst2(folder / "SST-2")
    shutil.copy(folder / "SST-2/train.tsv", folder / "SST-2/dev.tsv")
    (folder / "SST-2/test.tsv").write_text("index\tsentence\n0\tthe key\n")
    write_records(folder / "topics.csv", ({"text": t, "topic": w} for t, w in TOPICS.items()))
    (folder / "names.conll").write_text("the O\nclass B-TYPE\n\na O\nloop O\nlist B-TYPE\n")
    tasks = [
        {"task_name": "Topics", **on(folder / "topics.csv"), "label_column": "topic"},
        {
            "task_name": "names",
            "kind": "Tagging ",
            **on(folder / "names.conll"),
            "max_seq_length": 9,
        },
    ]
    write_json(folder / "tasks.json", tasks)
    return folder


@pytest.fixture(scope="module")
def tasks(data):
    return {"tasks": "sst-2", "data_dir": data, "tasks_file": data / "tasks.json"}


@pytest.fixture(scope="module")
def trained(data, tasks, one_layer_release):
    flags = {"train_steps": 210, "save_steps": 1, "max_save": 4, "eval_steps": 105, "do_eval": True}
    flags |= {"mixing_temperature": 100, "weight_decay": 0.01, "max_seq_length": 32}
    support.run(
        main,
        init_checkpoint=one_layer_release,
        model_dir=data / "model",
        **tasks,
        **TRAINING,
        **flags,
    )
    return data / "model"


def test_every_task_is_learned_and_scored(trained):
    scores = support.read_json(trained / "eval_results.json")
    main_scores = ["sst-2/eval_accuracy", "topics/eval_accuracy", "names/eval_f1", "eval_average"]
    assert [scores[name] for name in main_scores] == [1, 1, 1, 1]


def test_a_step_moves_the_backbone_and_its_own_head_but_no_other(trained):
    checkpoints = [Checkpoint(f"{trained}/model.ckpt-{step}") for step in range(207, 211)]
    moved = []
    for before, after in itertools.pairwise(checkpoints):
        names = (n for n in before.shapes if not np.array_equal(before.read(n), after.read(n)))
        moved.append(sorted({name.split("/")[1] for name in names if name.startswith("model/")}))
    assert sorted(moved) == [
        ["classification_sst-2", "sequnece_summary", "transformer"],
        ["classification_topics", "sequnece_summary", "transformer"],
        ["tagging_names", "transformer"],
    ]


def test_each_task_loads_as_a_model_of_its_own(trained):
    topics = xlnet_tf.load(trained / "best", task_name="Topics")
    assert [answer["label"] for answer in topics.predict(list(TOPICS))] == list(TOPICS.values())
    names = xlnet_tf.load(trained, task_name="names")
    assert names.predict(["the class"])[0]["tags"] == ["O", "B-TYPE"]
    assert (topics.task.max_length, names.task.max_length) == (32, 9)


def test_predict_needs_to_be_told_which_task(trained, data, tmp_path, capsys):
    flags = {"model_dir": trained, "input_file": data / "topics.csv"}
    flags["output_file"] = output = tmp_path / "out.json"
    assert "sst-2, topics, names. Choose one with --task_name" in support.refusal(
        predict.main, capsys, **flags
    )
    assert "mean 'topics'?" in support.refusal(predict.main, capsys, **flags, task_name="topic")
    support.run(predict.main, **flags, task_name="topics")
    assert [row["label"] for row in support.read_json(output)] == list(TOPICS.values())


def test_a_tasks_own_command_scores_it_the_same(trained, data, tmp_path):
    shutil.copytree(trained, tmp_path / "copy")
    flags = {"task_name": "sst-2", "data_dir": data / "SST-2", "model_dir": tmp_path / "copy"}
    support.run(run_classifier.main, **flags, do_eval=True)
    alone, together = (
        support.read_json(p / "eval_results.json") for p in (tmp_path / "copy", trained)
    )
    assert alone["eval_loss"] == pytest.approx(together["sst-2/eval_loss"], abs=1e-6)


def test_a_tagger_writes_its_own_format_from_it(trained, data, tmp_path):
    flags = {"model_dir": trained, "task_name": "names", "test_file": data / "names.conll"}
    support.run(run_ner.main, **flags, do_predict=True, predict_dir=tmp_path)
    lines = (tmp_path / "test_predictions.conll").read_text().splitlines()
    assert lines[1].split() == ["class", "B-TYPE", "B-TYPE"]


def test_a_single_task_run_starts_from_it_and_keeps_its_head(trained, data, tmp_path):
    flags = {"task_name": "sst-2", "data_dir": data / "SST-2", "init_checkpoint": trained}
    flags |= {"do_train": True, "train_steps": 1, "learning_rate": 0}
    support.run(run_classifier.main, **flags, model_dir=tmp_path)
    texts = list(TOPICS)[:2]
    single, member = xlnet_tf.load(tmp_path), xlnet_tf.load(trained, task_name="sst-2")
    assert single.predict(texts) == member.predict(texts)
    with pytest.raises(xlnet_tf.XLNetError, match="task_name='topics' contradicts the model"):
        xlnet_tf.load(tmp_path, task_name="topics")


def test_resuming_on_two_replicas_equals_one_run_on_one(data, one_layer_release, tmp_path):
    flags = {"init_checkpoint": one_layer_release, "tasks_file": data / "tasks.json", **TRAINING}
    flags |= {"train_steps": 6, "save_steps": 3, "global_batch_size": 4}
    flags |= {"adam_epsilon": 1e-4}
    support.run(main, **flags, model_dir=tmp_path / "whole", mixing_temperature=3)
    shutil.copytree(tmp_path / "whole", tmp_path / "resumed")
    locate(tmp_path / "resumed").remove()
    support.run(main, **flags, model_dir=tmp_path / "resumed", cpu_devices=2)
    whole, resumed = locate(tmp_path / "whole"), locate(tmp_path / "resumed")
    for name in whole.shapes:
        np.testing.assert_allclose(resumed.read(name), whole.read(name), atol=1e-5, err_msg=name)


def test_the_other_kinds_train_together_and_an_unscored_task_is_named(
    one_layer_release, tmp_path, capsys
):
    squad = write_random_squad(tmp_path / "squad.json", 4)
    for split in ("train", "dev"):
        write_random_race(tmp_path / "race" / split, 4)
    rows = [{"query": "why", "candidate": text, "label": i % 2} for i, text in enumerate(TOPICS)]
    write_records(tmp_path / "ranking.tsv", rows)
    tasks = [
        {"task_name": "answers", "kind": "squad", **on(squad)},
        {"task_name": "exam", "kind": "race", "data_dir": str(tmp_path / "race")},
        {"task_name": "search", "kind": "ranking", "train_file": str(tmp_path / "ranking.tsv")},
    ]
    flags = {"tasks_file": write_json(tmp_path / "tasks.json", tasks), "mixing_temperature": 100}
    flags |= {
        "init_checkpoint": one_layer_release,
        "model_dir": tmp_path / "model",
        "train_steps": 3,
    }
    support.run(main, **flags, do_train=True, do_eval=True)
    scores = support.read_json(tmp_path / "model/eval_results.json")
    mean = (scores["answers/best_f1"] / 100 + scores["exam/eval_accuracy"]) / 2
    assert scores["eval_average"] == pytest.approx(mean)
    assert "search has no dev split" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ({"a": {}}, "must be a list"),
        ([], "lists no task"),
        ([{"train_file": "a.csv"}], 'task 1 has no "task_name"'),
        ([{"task_name": "a.b"}], "only letters, digits"),
        ([{"task_name": "a"}, {"task_name": "A"}], "Two tasks are named a"),
        ([{"task_name": "a", "kind": "taging"}], "Did you mean 'tagging'?"),
        ([{"task_name": "a", "trainfile": "a.csv"}], "Did you mean 'train_file'?"),
        ([{"task_name": "a", "mem_len": 8}], "Unknown key for a classification task 'mem_len'"),
        ([{"task_name": "a", "uncased": True}], "to the job, as --uncased"),
        ([{"task_name": "a", "max_seq_length": "9"}], "task 1: max_seq_length must be of type int"),
        ([{"task_name": "rte"}], "rte: Missing --data_dir"),
        ([{"task_name": "rte", "kind": "tagging"}], "rte: Missing --train_file"),
        ([{"task_name": "a"}], "a: Missing --train_file"),
    ],
)
def test_a_faulty_list_is_refused_before_anything_is_written(
    one_layer_release, tmp_path, capsys, listed, message
):
    flags = {
        "init_checkpoint": one_layer_release,
        "model_dir": tmp_path / "model",
        "do_train": True,
    }
    path = write_json(tmp_path / "tasks.json", listed)
    assert message in support.refusal(main, capsys, **flags, tasks_file=path)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"tasks": "sst2"}, "Did you mean 'sst-2'?"),
        ({"tasks": "rte"}, "no folder named rte"),
        ({"tasks": "", "tasks_file": ""}, "Give --tasks or --tasks_file"),
        ({"tasks": ""}, "holds a run of sst-2, topics, names"),
        ({"summary_type": "mean"}, "contradicts the model"),
        ({"do_train": False}, "Give --do_train or --do_eval."),
        ({"do_eval": True, "eval_split": "test"}, "test split of sst-2 has no labels"),
    ],
)
def test_flags_that_do_not_fit_the_run_are_refused(trained, tasks, capsys, changed, message):
    flags = {"model_dir": trained, "do_train": True, **tasks} | changed
    assert message in support.refusal(main, capsys, **flags)


def test_a_single_task_run_does_not_train_into_its_folder(trained, data, capsys):
    flags = {"task_name": "sst-2", "data_dir": data / "SST-2", "model_dir": trained}
    error = support.refusal(run_classifier.main, capsys, **flags, do_train=True)
    assert "another task: multitask" in error


def test_the_first_format_of_its_task_file_still_loads(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "copy")
    shutil.copy(support.ROOT / "tests/samples/multitask_v1/task.json", tmp_path / "copy")
    [answer] = xlnet_tf.load(tmp_path / "copy", task_name="topics").predict(["a loop x"])
    assert answer["label"] == "loop"
