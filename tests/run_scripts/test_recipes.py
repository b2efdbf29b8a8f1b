import pytest

from run_scripts.__main__ import command
from tests.reading_sets import write_random_race, write_random_squad
from tests.support import ROOT, read_json, run
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS

RECIPES = ROOT / "xlnet_tf/jobs/recipes"

# Length, global batch, rate, steps and warm-up; None where the authors gave no figure.
PUBLISHED = {
    "mnli": (128, 128, 3e-5, 10_000, 1000),
    "qqp": (None, 128, 3e-5, 14_000, 1000),
    "sst-2": (None, 32, 2e-5, 10_000, 1000),
    "cola": (None, 128, 3e-5, 3000, 500),
    "sts-b": (128, 32, 5e-5, 1200, 120),
    "mrpc": (None, 32, 5e-5, 800, 200),
    "rte": (None, 32, 3e-5, 800, 200),
    "imdb": (512, 32, 2e-5, 4000, 500),
    "yelp5": (512, 128, 2e-5, 10_000, None),
    "squad": (512, 48, 3e-5, 8000, 1000),
    "squad_base": (512, 24, 2e-5, 12_000, 1000),
    "race": (512, 32, 2e-5, 12_000, 1000),
}


def write_benchmark(folder, benchmark):
    labels = benchmark.labels or ("0.5", "4.0")
    for split in (folder / benchmark.splits[name] for name in ("train", "dev")):
        if benchmark.layout == "imdb":
            for label in labels:
                (split / label).mkdir(parents=True)
                (split / label / "0.txt").write_text(label)
            continue
        columns = benchmark.header or (*benchmark.text_columns, benchmark.label_column)
        rows = [[label] * len(columns) for label in labels]
        delimiter = "," if benchmark.layout == "yelp" else "\t"
        split.write_text(
            "\n".join(map(delimiter.join, rows if benchmark.header else [columns, *rows]))
        )


def command_and_data(recipe, folder):
    if recipe.startswith("squad"):
        return "run_squad", {"train_file": write_random_squad(folder / "train.json", 2)}
    if recipe == "race":
        for split in ("train", "test"):
            write_random_race(folder / split, 2)
        return "run_race", {"data_dir": folder}
    write_benchmark(folder, BENCHMARKS.get(recipe, BENCHMARKS["mnli_matched"]))
    return "run_classifier", {"data_dir": folder}


def test_every_recipe_is_published():
    assert {path.stem for path in RECIPES.glob("*.flags")} == PUBLISHED.keys()


@pytest.mark.parametrize("recipe", PUBLISHED)
def test_a_recipe_and_three_paths_take_a_step(recipe, one_layer_release, tmp_path):
    path, model_dir = RECIPES / f"{recipe}.flags", tmp_path / "model"
    name, data = command_and_data(recipe, tmp_path)
    assert f"xlnet-tf {name} --flagfile" in path.read_text()
    flags = {"init_checkpoint": one_layer_release, "model_dir": model_dir, **data}
    run(command(name), flagfile=path, **flags, train_steps=1)
    assert (model_dir / "model.ckpt-1.index").exists()

    assert f"--train_steps={PUBLISHED[recipe][3]}\n" in path.read_text()
    used = read_json(model_dir / "run.json")["options"]
    used |= read_json(model_dir / "task.json")["settings"]
    length, batch, rate, _, warmup = PUBLISHED[recipe]
    assert (used["global_batch_size"], used["learning_rate"]) == (batch, rate)
    assert length in (used["max_seq_length"], None)
    assert warmup in (used["warmup_steps"], None)
    assert used["lr_layer_decay_rate"] == (0.75 if name == "run_squad" else 1)
    assert (used["adam_epsilon"], used["weight_decay"], used["dropout"]) == (1e-6, 0, 0.1)
