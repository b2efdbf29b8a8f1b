"""Tags that are each a word's own, such as parts of speech."""

import dataclasses

import pytest

import xlnet_tf
from run_scripts import convert_checkpoint, inspect_data
from tests import support
from xlnet_tf import XLNetError, read

CONLLU = support.ROOT / "tests/cases/pos-tags.conllu"
TAGS = ["ADJ", "AUX", "DET", "NOUN", "PART", "PROPN", "PUNCT", "VERB"]


def test_conllu_gives_each_words_universal_tag(capsys):
    records = read("tagging", CONLLU)
    assert [len(record["words"]) for record in records] == [9, 5, 7]
    assert sorted({tag for record in records for tag in record["tags"]}) == TAGS
    assert records[0]["words"][4:6] == ["did", "n't"]
    assert records[1]["tags"] == ["PROPN", "PROPN", "VERB", "NOUN", "PUNCT"]
    support.run(inspect_data.main, kind="tagging", train_file=CONLLU, dev_file=CONLLU)
    assert capsys.readouterr().out.count("21 of 8 kinds: NOUN 33.3%") == 2


def test_any_layout_may_hold_such_tags(tmp_path):
    records = [{"words": ["a", "b", "c", "d"], "tags": ["I-a", "O", "n", "N"]}]
    (path := tmp_path / "a.txt").write_text("a I-a\nb O\nc n\nd N\n")
    for source in (records, path):
        assert read("tagging", source, tag_scheme="words") == records
        with pytest.raises(XLNetError, match="pass tag_scheme='words'"):
            read("tagging", source)


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_vocabulary):
    folder = tmp_path_factory.mktemp("pos")
    config = dataclasses.replace(support.TINY, n_layer=1, d_head=16)  # As transformers needs.
    release = support.write_release(tmp_path_factory.mktemp("release"), tiny_vocabulary, config)
    dev = read("tagging", CONLLU)
    dev[1]["tags"][0] = "NOUN"
    options = {"train_steps": 80, "learning_rate": 1e-2, "dropout": 0, "dropatt": 0}
    options |= {"init_checkpoint": release, "model_dir": folder, "max_seq_length": 48}
    return xlnet_tf.fine_tune("tagging", CONLLU, dev, CONLLU, class_weights={"ADJ": 2}, **options)


@pytest.mark.slow
def test_words_are_learned_and_scored_one_by_one(run):
    assert run.scores["eval_accuracy"] == pytest.approx(20 / 21)
    assert (run.scores["eval_precision/PROPN"], run.scores["eval_support/NOUN"]) == (0.5, 8)
    assert run.scores["eval_macro_f1"] == pytest.approx((6 + 2 / 3 + 14 / 15) / 8)
    assert xlnet_tf.evaluate(run, CONLLU)["eval_accuracy"] == 1
    with open(f"{run.model_dir}/test_predictions.conll") as lines:
        assert next(lines) == "The\tDET\tDET\n"
    with pytest.raises(XLNetError, match="its word_tags is True"):
        xlnet_tf.evaluate(run, CONLLU, tag_scheme="iob")


@pytest.mark.slow
def test_words_that_are_split_already_stay_as_they_are(run):
    model, records = run.load(), read("tagging", CONLLU)
    assert [answer["tags"] for answer in model.predict(records)] == [r["tags"] for r in records]
    odd, empty = model.predict([{"words": ["New York", "a,b"]}, {"words": []}])
    assert [entity["text"] for entity in odd["entities"]] == ["New York", "a,b"]
    assert (odd["starts"], empty["tags"], model.labels) == ([0, 9], [], TAGS)
    with pytest.raises(XLNetError, match="Input 0: words must be a list"):
        model.predict([{"words": "Ann left"}])


@pytest.mark.slow
def test_a_saved_model_and_a_hugging_face_folder_give_the_same_tags(run, tmp_path):
    import tensorflow as tf

    text, tags = "Bram Holt mends nets.", ["PROPN", "PROPN", "VERB", "NOUN", "PUNCT"]
    served = tf.saved_model.load(xlnet_tf.export(run, tmp_path / "export"))
    [row] = served.signatures["serving_default"](text=tf.constant([text]))["tags"].numpy()
    assert [tag.decode() for tag in row] == tags
    flags = {"output_dir": tmp_path / "hf", "output_format": "huggingface"}
    support.run(convert_checkpoint.main, model_dir=run.model_dir, **flags)
    assert [*support.read_json(tmp_path / "hf/config.json")["id2label"].values()] == TAGS
    (tmp_path / "hf/task.json").unlink(missing_ok=True)  # As if transformers had written it.
    assert xlnet_tf.load(tmp_path / "hf").predict([text])[0]["tags"] == tags
