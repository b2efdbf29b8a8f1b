"""What holds for the exports of single tasks."""

import bisect

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.exports.exports import assert_passes, text_request
from tests.text.test_graph import AWKWARD
from xlnet_tf.exports.checks import Check, checks
from xlnet_tf.exports.client import Request, serialized_examples, text_inputs
from xlnet_tf.exports.endpoint import sample_texts
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.inference.vectorizer import XLNetVectorizer
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.text.packing import pack

TEXT = st.lists(st.sampled_from([*AWKWARD, "_", "it's", "@a-b", "http://x.y/z"])).map("".join)


def check(exported, samples):
    request = text_request(samples)
    outputs = exported.ask(request)
    assert_passes(Check(request, exported.endpoint.expected(samples)), outputs)
    return outputs


@pytest.mark.parametrize("name", ["squad", "race", "tagging"])
@settings(max_examples=25)
@given(texts=st.lists(TEXT, min_size=1, max_size=4))
def test_awkward_text_is_answered_as_by_predict(exported, name, texts):
    first = exported(name).endpoint.samples()[0]
    field = {"squad": "context", "race": "question", "tagging": "text"}[name]
    check(exported(name), [first | {field: text} for text in texts])


def test_a_passage_of_several_windows_is_one_row_with_a_slice_of_it(exported):
    squad, long = exported("squad"), sample_texts(0, 600)[-1]
    samples = [{"context": long[i : i + 20 * i], "question": "Who left?"} for i in range(1, 20)]
    assert {1, 2, 3, 4} <= {len(squad.endpoint.encode(sample).rows) for sample in samples}
    outputs = check(squad, samples)
    slices = zip(samples, outputs["start"], outputs["end"], strict=True)
    assert outputs["answer"].tolist() == [s["context"][a:b].encode() for s, a, b in slices]
    assert any(outputs["answer"])
    assert not outputs["truncated"].any()


@pytest.mark.parametrize(
    ("name", "option"),
    [("squad", "max_windows"), ("tagging", "max_windows"), ("long_text", "max_segments")],
)
def test_a_text_gets_the_answer_of_predict_or_is_refused(exported, name, option):
    endpoint, words = exported(name).endpoint, sample_texts(0, 600)[-1].split() * 9

    def first(count):
        return endpoint.sample([" ".join(words[:count]), "Why?"][: len(endpoint.fields)])

    too_many = bisect.bisect(range(len(words)), False, key=lambda n: not endpoint.takes(first(n)))
    assert not check(exported(name), [first(too_many - 1)])["truncated"].any()
    for count in (too_many, len(words)):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"with a larger {option}"):
            exported(name).ask(text_request([first(1), first(count)]))


def test_a_missing_option_has_no_probability(exported):
    race = exported("race")
    outputs = check(race, race.endpoint.samples()[:2])
    assert (outputs["probabilities"] > 0).sum(1).tolist() == [3, 2]


def test_empty_options_at_the_end_are_padding_for_predict_too(exported):
    race = exported("race")
    outputs = check(race, [race.endpoint.samples()[0] | {"options": ["", "a", "", ""]}])
    assert outputs["probabilities"].shape == (1, 2)


def test_many_blanks_and_a_long_option_do_not_multiply(exported):
    sample = {"context": "A text.", "question": "_" * 200_000, "options": ["word " * 40_000, "a"]}
    assert exported("race").ask(text_request([sample]))["truncated"].tolist() == [True]


def test_a_request_is_padded_to_its_own_longest_row(exported, tiny_release):
    texts = ["the name", "the name of the class"]
    outputs = exported("backbone").ask(text_request([{"text": text} for text in texts]))
    assert outputs["hidden"].shape[1] == outputs["length"].max() < 12
    assert not outputs["hidden"][0, outputs["length"][0] :].any()
    pooled = XLNetVectorizer.from_checkpoint(tiny_release).pooled(texts)
    np.testing.assert_allclose(outputs["pooled"], pooled, atol=1e-4)


def test_memory_goes_on_from_each_rows_own_text(exported, tiny_release):
    endpoint, _, _, ask = exported("backbone")
    parts = sample_texts(0, 0)[:3]
    documents, state = [[*parts, "the end"], [parts[2], "", "a", parts[0]]], {}
    for texts in zip(*documents, strict=True):
        inputs = {**text_inputs([{"text": text} for text in texts]), **state}
        outputs = ask(Request("with_memory" if state else "serving_default", inputs))
        state = {name: outputs[name] for name in endpoint.state}

    for row, document in enumerate(documents):
        memory = None
        for text in filter(None, document):
            ids = endpoint.tokenizer.encode(text)[:46]
            backbone = XLNetBackbone.from_checkpoint(tiny_release, mem_len=60, reuse_len=len(ids))
            alone = backbone({k: v[None] for k, v in pack(ids).items()} | {"memory": memory})
            memory = alone["memory"]
        assert outputs["memory_mask"][row].all()
        np.testing.assert_allclose(outputs["memory"][row], memory[0], atol=1e-4)
        hidden = outputs["hidden"][row, : outputs["length"][row]]
        np.testing.assert_allclose(hidden, alone["hidden"][0], atol=1e-4)


@pytest.mark.parametrize("name", ["pairs", "multi_label", "ranking"])
def test_classify_and_regress_have_the_form_that_their_apis_want(exported, name):
    endpoint, _, _, ask = exported(name)
    samples, key = endpoint.samples(), "regress" if name == "ranking" else "classify"
    assert ask.meta_graph.signature_def[key].method_name == f"tensorflow/serving/{key}"
    usual = ask(text_request(samples))
    outputs = ask(Request(key, {"inputs": serialized_examples(samples)}))
    if key == "regress":
        assert outputs.keys() == {"outputs"}
        np.testing.assert_allclose(outputs["outputs"], usual["logits"][:, 0], atol=1e-6)
    else:
        labels = [label.encode() for label in endpoint.task.options.labels]
        assert outputs.keys() == {"classes", "scores"}
        assert outputs["classes"].tolist() == [labels] * len(samples)
        np.testing.assert_allclose(outputs["scores"], usual["probabilities"], atol=1e-6)


def test_pooled_leaves_hidden_out_and_may_be_normalised(exported):
    endpoint, _, _, ask = exported("backbone")
    request = text_request(endpoint.samples())
    outputs = ask(request._replace(signature="pooled"))
    assert outputs.keys() == {"pooled", "truncated"}
    np.testing.assert_allclose(outputs["pooled"], ask(request)["pooled"], atol=1e-6)

    endpoint, _, _, ask = exported("fixed_ids")
    unit = ask(checks(endpoint)[0].request._replace(signature="pooled"))["pooled"]
    lengths = np.linalg.norm(outputs["pooled"], axis=1, keepdims=True)
    np.testing.assert_allclose(unit, outputs["pooled"] / lengths, atol=1e-5)


@pytest.mark.parametrize("name", ["backbone", "fixed_backbone"])
def test_masks_are_filled_as_by_the_generator(exported, tiny_release, name):
    endpoint, _, _, ask = exported(name)
    texts = ["<mask>", "the <MASK>'s name is<mask><mask>.", "<Mask> é 1994, <eop><mask> ''x"]
    unfilled = ["no gap", "", "word " * 60 + "<mask>"]
    outputs = ask(Request("fill_mask", text_inputs([{"text": t} for t in texts + unfilled])))
    assert outputs["length"].tolist() == [1, 3, 2, 0, 0, 0]
    assert outputs["truncated"].tolist() == [False] * 5 + [True]
    assert not outputs["probabilities"][3:].any()

    settings = endpoint.settings
    generator = XLNetGenerator.from_checkpoint(tiny_release, preamble=settings["preamble"])
    answers = generator.fill_in(texts, num_candidates=settings["num_candidates"])
    for row, answer in enumerate(answers):
        for gap, best in enumerate(answer["candidates"]):
            assert outputs["ids"][row, gap].tolist() == [c["id"] for c in best]
            assert outputs["words"][row, gap].tolist() == [c["word"].encode() for c in best]
            wanted = [c["probability"] for c in best]
            np.testing.assert_allclose(outputs["probabilities"][row, gap], wanted, rtol=1e-4)
