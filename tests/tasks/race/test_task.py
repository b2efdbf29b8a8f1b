import numpy as np
import pytest

from xlnet_tf.data.rows import Padding
from xlnet_tf.errors import XLNetError
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.task import Encoded
from xlnet_tf.tasks.race.options import RaceOptions
from xlnet_tf.tasks.race.reading import MultipleChoice
from xlnet_tf.tasks.race.task import RaceTask
from xlnet_tf.text.packing import pack
from xlnet_tf.text.tokenizer import XLNetTokenizer


@pytest.fixture(scope="module")
def tokenizer(tiny_release):
    return XLNetTokenizer.from_checkpoint(tiny_release)


@pytest.mark.parametrize(
    ("settings", "question", "expected", "truncated"),
    [
        (
            {},
            "to _ be _",
            [("the a of", "to is be is"), ("the a of", "to in for be in for")],
            False,
        ),
        ({}, "to", [("the a of", "to is"), ("the a of", "to in for")], False),
        ({"max_qa_length": 2}, "to", [("the a of", "to is"), ("the a of", "in for")], True),
        ({"max_seq_length": 8}, "to", [("the a of", "to is"), ("the a", "to in for")], True),
        ({"max_seq_length": 6}, "to", [("the", "to is"), ("the", "in for")], True),
    ],
)
def test_each_option_is_packed_by_itself(tokenizer, settings, question, expected, truncated):
    task = RaceTask(RaceOptions(**settings), tokenizer)
    encoded = task.encode(MultipleChoice("the a of", question, ("is", "in for")))
    [row] = encoded.rows
    for ids, real, texts in zip(row["token_ids"], row["padding_mask"], expected, strict=True):
        assert ids[real].tolist() == pack(*map(tokenizer.encode, texts))["token_ids"].tolist()
    assert encoded.truncated == truncated


@pytest.mark.parametrize("skip_padding", [False, True])
def test_an_options_logit_ignores_the_other_options(tiny_release, tokenizer, skip_padding):
    task = RaceTask(RaceOptions(), tokenizer)
    backbone = XLNetBackbone.from_checkpoint(tiny_release, init_std=0.3, skip_padding=skip_padding)
    model = task.build_model(backbone)
    options, orders = ["is", "in for", "a class name"], [[0, 1, 2], [2, 0, 1], [1, 0]]
    questions = [MultipleChoice("the a of", "to", [options[i] for i in o], 0) for o in orders]
    batch = Padding(task.axes, 32).collate([task.encode(q, True).rows[0] for q in questions])

    logits = model(batch).numpy()
    assert len(set(logits[0])) == 3
    for own, order in zip(logits, orders, strict=True):
        np.testing.assert_allclose(own[: len(order)], logits[0, order], atol=1e-5)

    predictions = [
        task.decode(q, Encoded([]), [{"logits": logits[i]}]) for i, q in enumerate(questions)
    ]
    total, count = task.loss(model, batch, None)
    assert float(total / count) == pytest.approx(
        task.score(questions, predictions)["eval_loss"], rel=1e-5
    )


def test_each_level_has_its_accuracy(tokenizer):
    levels = [("middle", 0), ("middle", 1), ("high", 0)]
    questions = [MultipleChoice("", "", ("a", "b"), answer, level) for level, answer in levels]
    predictions = [{"choice": 0, "logits": [0.0, 0.0]}] * 3
    assert RaceTask(RaceOptions(), tokenizer).score(questions, predictions) == pytest.approx(
        {
            "eval_accuracy": 2 / 3,
            "eval_loss": np.log(2),
            "eval_accuracy_middle": 1 / 2,
            "eval_accuracy_high": 1,
        }
    )


def test_options_are_a_list_a_tuple_or_json(tokenizer):
    task = RaceTask(RaceOptions(), tokenizer)
    for options in (["a", "b"], ("a", "b"), '["a", "b"]'):
        assert task.example(("text", "?", options)).options == ("a", "b")
    for options in ("a, b", [], ["a", 2], "[" * 100_000):
        with pytest.raises(XLNetError, match="options"):
            task.example(("text", "?", options))
