"""What every task does: on two replicas it learns a rule, and it saves, reloads and exports."""

import random

import pytest

from tests import support
from tests.exports.exports import assert_exports
from tests.job_support import FINE_TUNING, NO_DROPOUT, write_table
from tests.long_text_support import write_one_layer_release
from tests.reading_sets import WORDS, squad_question, write_json, write_squad
from xlnet_tf import load
from xlnet_tf.data.writing import write_records
from xlnet_tf.tasks import TASKS
from xlnet_tf.tasks.tagging.conll import write_conll

pytestmark = pytest.mark.slow

TEXTS = ["key", "a list of the names of a class, and a key", ""]
INPUTS = {
    "squad": [{"context": text, "question": "name"} for text in TEXTS],
    "race": [{"context": text, "question": "a _", "options": ["key", "type"]} for text in TEXTS],
    "ranking": [("name", text) for text in TEXTS],
}
OTHER_WORDS = [word for word in WORDS if word != "key"]


def write_split(folder, split, texts):
    """Writes `texts` in every task's format. The rule is always to find the word "key"."""
    rows = [(" ".join(words), int("key" in words)) for words in texts]
    write_table(folder / f"{split}.tsv", ["sentence", "label"], rows, "\t")
    write_table(folder / f"{split}.csv", ["text", "label"], rows)
    several = ({"text": text, "label": ["key" if has else "none", "any"]} for text, has in rows)
    write_records(folder / f"{split}.jsonl", several)
    lists = [(f"name {number // 4}", *row) for number, row in enumerate(rows)]
    write_table(folder / f"{split}.lists.csv", ["query", "candidate", "label"], lists)
    tagged = ([(word, "B-KEY" if word == "key" else "O") for word in words] for words in texts)
    write_conll(folder / f"{split}.conll", tagged)
    write_squad(
        folder / f"{split}.json",
        *((text, [squad_question(text, "name", text, "key" * has)]) for text, has in rows),
    )
    pairs = [(rows[i][0], rows[i + 1][0])[:: (-1) ** (i // 2)] for i in range(0, len(rows), 2)]
    exam = {"article": "a list", "questions": ["_"] * len(pairs), "options": pairs}
    answers = ["AB"["key" in second] for _, second in pairs]
    write_json(folder / split / "high/0.txt", exam | {"answers": answers})


@pytest.fixture(scope="module")
def flags(tmp_path_factory, tiny_vocabulary):
    """For each job, a model to start from, and data with other texts to score than to learn."""
    folder, draw = tmp_path_factory.mktemp("contract"), random.Random(0)
    distinct = dict.fromkeys(tuple(draw.choices(OTHER_WORDS, k=3 + n % 5)) for n in range(400))
    texts = [list(words) for words in distinct]
    for words in texts[1::2]:
        words.insert(draw.randrange(len(words) + 1), "key")
    write_split(folder, "train", texts[:320])
    write_split(folder, "dev", texts[320:360])

    def files(ending):
        return {f"{split}_file": str(folder / f"{split}{ending}") for split in ("train", "dev")}

    names = {"task_name": "names", "kind": "tagging", **files(".conll")}
    tasks = [{"task_name": "sst-2", "data_dir": str(folder)}, names]
    data = {
        "regression": files(".csv"),
        "multi-label": files(".jsonl"),
        "squad": {"train_file": folder / "train.json", "predict_file": folder / "dev.json"},
        "tagging": files(".conll"),
        "ranking": files(".lists.csv"),
        "listwise ranking": files(".lists.csv"),
        "multi-task": {"tasks_file": write_json(folder / "tasks.json", tasks)},
    }
    start = {"init_checkpoint": write_one_layer_release(folder / "release", tiny_vocabulary)}
    return {name: start | data.get(name, {"data_dir": folder}) for name in FINE_TUNING}


@pytest.mark.parametrize("name", FINE_TUNING)
def test_a_task_learns_saves_reloads_and_exports(jobs, flags, tmp_path, name):
    learning = {"train_steps": 120, "learning_rate": 5e-3, "warmup_steps": 10, **NO_DROPOUT}
    model_dir = tmp_path / "model"
    jobs[name].run(model_dir, **flags[name], **learning, cpu_devices=2, do_eval=True)

    choice = {"task_name": "names"} if name == "multi-task" else {}
    task = load(model_dir, **choice).task
    scores = support.read_json(model_dir / "eval_results.json")
    score = scores["eval_average" if choice else task.main_metric]
    assert score / (100 if task.kind == "squad" else 1) > 0.9

    assert_exports(model_dir, tmp_path / "export", INPUTS.get(task.kind, TEXTS), **choice)


def test_no_kind_of_task_is_left_out():
    assert TASKS.keys() <= set(FINE_TUNING)
