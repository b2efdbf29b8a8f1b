import numpy as np
import pytest

import xlnet_tf
from tests.job_support import stored_arrays
from tests.jobs.records import TEXTS
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.weights import EMBEDDINGS
from xlnet_tf.errors import XLNetError

MARKERS = ["[E1]", "[e1]"]
"""Lower-cased, the two would be one text, so only their own ids can tell them apart."""
ROWS = [
    {"text": f"{text}{marker} a", "label": name}
    for text in TEXTS
    for name, marker in zip("ab", MARKERS, strict=True)
]
INPUTS, LABELS = ([row[name] for row in ROWS] for name in ("text", "label"))
LEARNING = {"add_tokens": MARKERS, "uncased": True, "summary_type": "mean", "dropout": 0}
LEARNING |= {"train_steps": 40, "global_batch_size": 8, "learning_rate": 0.03, "min_lr_ratio": 1}


def tune(folder, quick, **options):
    options = {**quick, **LEARNING, "model_dir": folder, **options}
    return xlnet_tf.fine_tune("classification", ROWS, **options)


def labels(model):
    return [answer["label"] for answer in model.predict(INPUTS)]


@pytest.fixture(scope="module")
def adapted(quick, tmp_path_factory):
    return tune(tmp_path_factory.mktemp("lora"), quick, lora_rank=2)


def test_a_new_token_starts_as_the_mean_of_its_pieces(quick, tmp_path):
    run = tune(tmp_path, quick, train_steps=1, learning_rate=0)
    old, new = (stored_arrays(p)[EMBEDDINGS] for p in (quick["init_checkpoint"], run.model_dir))
    pieces = xlnet_tf.XLNetTokenizer.from_checkpoint(quick["init_checkpoint"]).encode("[E1]")
    np.testing.assert_array_equal(new[:501], [*old, old[pieces].mean(0)])
    assert xlnet_tf.XLNetTokenizer.from_checkpoint(run.model_dir).encode("[e1][E1]") == [501, 500]
    with pytest.raises(XLNetError, match=r"lacks add_tokens=\['\[E2\]'\].*overwrite=True"):
        tune(tmp_path, quick, add_tokens=["[E2]"])


def test_lora_trains_and_stores_only_the_added_rows(adapted, quick):
    assert labels(adapted.load()) == LABELS
    old, new = (stored_arrays(p)[EMBEDDINGS] for p in (quick["init_checkpoint"], adapted.model_dir))
    np.testing.assert_array_equal(new[:500], old)
    assert new.shape == (502, 32)
    assert EMBEDDINGS not in Checkpoint(adapted.checkpoint).shapes


@pytest.mark.parametrize("part", [{}, {"freeze_layers": 1}], ids=str)
def test_the_same_call_resumes_even_if_it_names_the_first_models_files(quick, tmp_path, part):
    release = quick["init_checkpoint"]
    options = {**part, "spiece_model_file": release / "spiece.model"}
    options |= {"model_config_path": release / "xlnet_config.json", "save_steps": 2}
    whole = tune(tmp_path, quick, train_steps=4, **options)
    expected = stored_arrays(whole.model_dir)
    Checkpoint(whole.checkpoint).remove()
    assert (stored_arrays(tmp_path)[EMBEDDINGS][500:] != expected[EMBEDDINGS][500:]).all()
    tune(tmp_path, quick, train_steps=4, **options)
    np.testing.assert_equal(stored_arrays(tmp_path), expected)


def test_a_later_run_keeps_the_tokens_and_adds_its_own(adapted, quick, tmp_path):
    options = {"init_checkpoint": adapted.model_dir, "lora_rank": 2, "learning_rate": 0}
    run = tune(tmp_path, quick, add_tokens=["[E2]", "[E1]"], train_steps=1, **options)
    assert xlnet_tf.XLNetTokenizer.from_checkpoint(run.model_dir).encode("[E1][E2]") == [500, 502]
    assert labels(run.load()) == LABELS


@pytest.mark.slow
@pytest.mark.parametrize("format", ["saved_model", "onnx", "litert"])
def test_every_export_knows_them(adapted, tmp_path, format):
    version = xlnet_tf.export(adapted, tmp_path, format=format)
    if format == "saved_model":
        import tensorflow as tf

        answers = tf.saved_model.load(version).signatures["serving_default"](text=INPUTS)
        assert [label.decode() for label in answers["label"].numpy()] == LABELS
    else:
        assert labels(xlnet_tf.load(version)) == LABELS


@pytest.mark.slow
def test_a_tagger_reads_one_as_a_word_in_training_prediction_and_serving(quick, tmp_path):
    import tensorflow as tf

    rows = [{"text": f"a[E1]b {text}", "label": [[1, 5, "MARK"]]} for text in TEXTS]
    options = {**quick, "add_tokens": ["[E1]"], "model_dir": tmp_path / "run", "train_steps": 40}
    run = xlnet_tf.fine_tune("tagging", rows, rows, **options)
    [answer] = run.load().predict(["a[E1]b"])
    assert (answer["starts"], answer["tags"][1][2:]) == ([0, 1, 5], "MARK")
    served = tf.saved_model.load(xlnet_tf.export(run, tmp_path / "export"))
    assert served.signatures["serving_default"](text=["a[E1]b"])["starts"].numpy().tolist() == [
        [0, 1, 5]
    ]


def test_an_explanation_deletes_one_whole(adapted):
    [answer] = adapted.load().explain(["a[E1] b"])
    assert answer["words"] == ["a", "[E1]", "b"]
