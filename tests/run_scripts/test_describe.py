import json
import shutil

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import xlnet_tf
from run_scripts.describe import main
from tests import support
from xlnet_tf.checkpoints.about import About, write_about

SAMPLES = support.ROOT / "tests/samples"


def printed(capsys, *paths):
    assert main([*map(str, paths)]) == 0
    return capsys.readouterr().out


def test_a_trained_folder_says_where_it_came_from(jobs, trained_classifier, capsys):
    flags, about = jobs["classification"].flags, xlnet_tf.describe(trained_classifier)
    assert (about["version"], about["labels"]) == (xlnet_tf.__version__, ["0", "1"])
    assert about["data"]["init_checkpoint"]["name"] == flags["init_checkpoint"].name
    text = printed(capsys, trained_classifier)
    for part in ("classification", "26 examples", "learning_rate=0.001", "at step 10"):
        assert part in " ".join(text.split())

    events = EventAccumulator(str(trained_classifier)).Reload()
    content = events.PluginTagToContent(metadata.PLUGIN_NAME)[metadata.SESSION_START_INFO_TAG]
    shown = metadata.parse_session_start_info_plugin_data(content).hparams
    assert shown["learning_rate"].number_value == 0.001
    assert shown["train/sha256"].string_value == about["data"]["train"]["sha256"]


def test_seeds_share_a_row_of_medians(tmp_path, capsys):
    runs = [(1e-3, 0, 0.5), (1e-3, 1, 0.9), (1e-3, 2, 0.6), (2e-3, 0, 0.7)]
    for number, (rate, seed, score) in enumerate(runs):
        path = shutil.copytree(SAMPLES / "model_v1", tmp_path / str(number))
        options = {"learning_rate": rate, "seed": seed, "clip": 1}
        write_about(path, About(options, {}, {"dev": {"eval_f1": score, "eval_f1/a": 0}}))
    assert printed(capsys, *sorted(tmp_path.iterdir())).splitlines() == [
        "| learning_rate | runs | eval_f1 |",
        "| ------------- | ---- | ------- |",
        "| 0.001         | 3    | 0.6     |",
        "| 0.002         | 1    | 0.7     |",
    ]


def test_older_folders_and_releases_say_what_they_can(tiny_release, capsys):
    text = printed(capsys, SAMPLES / "model_v1")
    assert "not recorded" in text
    assert "global_batch_size=4" in text
    assert "2 layers of width 32" in printed(capsys, f"--model_dir={tiny_release}")
    assert "Name a model" in support.refusal(main, capsys)


def test_the_first_format_of_about_json_is_read(tmp_path):
    path = shutil.copytree(SAMPLES / "model_v1", tmp_path / "model")
    shutil.copy(SAMPLES / "about_v1/about.json", path)
    about = xlnet_tf.describe(path)
    assert (about["version"], about["scores"]["dev"]["eval_accuracy"]) == ("0.2.0", 0.5)
    (path / "about.json").write_text('{"format_version": 1, "options": []}')
    with pytest.raises(xlnet_tf.XLNetError, match="is damaged"):
        xlnet_tf.describe(path)


def test_an_export_has_the_scores_of_its_own_checkpoint(tmp_path):
    model = shutil.copytree(SAMPLES / "model_v1", tmp_path / "model")
    scores = {"dev": {"eval_f1": 0.5, "global_step": 2}, "test": {"eval_f1": 1, "global_step": 9}}
    write_about(model, About({"seed": 3}, {}, scores, "0.1.0"))
    version = xlnet_tf.export(model, tmp_path / "export", ids_only=True)
    found, own = xlnet_tf.describe(tmp_path / "export"), xlnet_tf.describe(model)
    export = found["export"]
    assert found == own | {"scores": {"dev": scores["dev"]}, "export": export}
    assert (export["folder"], export["version"]) == (version, xlnet_tf.__version__)
    assert export["source"]["name"] == "model.ckpt-2"
    assert export["signatures"]["ids"]["inputs"]["length"] == {"dtype": "int32", "shape": [None]}


def test_the_first_format_of_export_json_is_read(tmp_path, capsys):
    for number in ("9", "10"):
        (tmp_path / number).mkdir()
        (tmp_path / number / "saved_model.pb").touch()
    (tmp_path / "11").mkdir()  # A version that is still arriving.
    shutil.copytree(SAMPLES / "export_v1", tmp_path / "10/assets.extra")
    text = " ".join(printed(capsys, tmp_path).split())
    for part in (
        "classification",
        "10: a saved_model",
        "serving_default",
        "rows=4096",
        "ids_only=True",
    ):
        assert part in text
    assert "Export its model again" in support.refusal(main, capsys, model_dir=tmp_path / "9")
    assert len(printed(capsys, tmp_path, SAMPLES / "model_v1").splitlines()) == 4

    path = tmp_path / "10/assets.extra/export.json"
    stored = support.read_json(path)
    for change, message in [({"limits": 3}, "lacks limits"), ({"format_version": 2}, "Upgrade")]:
        path.write_text(json.dumps(stored | change))
        assert message in support.refusal(main, capsys, model_dir=tmp_path)
