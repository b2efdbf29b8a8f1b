import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.data.rows import Padding
from xlnet_tf.errors import XLNetError
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.tasks.squad.options import SquadOptions
from xlnet_tf.tasks.squad.reading import Answer, Question, read_questions
from xlnet_tf.tasks.squad.task import SquadTask
from xlnet_tf.text.symbols import CLS_ID
from xlnet_tf.text.tokenizer import XLNetTokenizer

TEN_TOKENS = "the a of is to and in for that be"


@pytest.fixture(scope="module")
def make_task(tiny_release):
    tokenizer = XLNetTokenizer.from_checkpoint(tiny_release)
    assert len(tokenizer.encode(TEN_TOKENS)) == 10
    return lambda **settings: SquadTask(SquadOptions(**settings), tokenizer)


@pytest.fixture(scope="module")
def model(make_task, tiny_release):
    backbone = XLNetBackbone.from_checkpoint(tiny_release, query_stream=False, init_std=0.3)
    return make_task().build_model(backbone)


def labelled(context, answer, question="the"):
    return Question(context, question, (Answer(answer, context.find(answer)),) if answer else ())


def window(*spans, no_answer=-1.0):
    """Returns the head's outputs for (start, end, log-probability) triples."""
    starts, ends, log_probs = map(np.array, zip(*spans, strict=True))
    return {
        "start_positions": starts,
        "start_log_probs": log_probs,
        "end_positions": ends[:, None],
        "end_log_probs": np.zeros((len(spans), 1)),
        "no_answer_logit": np.array(no_answer),
    }


def decode(task, context, *outputs):
    question = Question(context, "the")
    return task.decode(question, task.encode(question), outputs)


def texts(prediction):
    return [candidate["text"] for candidate in prediction["candidates"]]


def recovered(task, question):
    """Returns the prediction of a model that gives exactly the training labels."""
    encoded = task.encode(question, training=True)
    outputs = [
        window((row["start"], row["end"], 0.0), no_answer=row["no_answer"] - 0.5)
        for row in encoded.rows
    ]
    return task.decode(question, encoded, outputs)


def test_a_window_without_the_whole_answer_points_at_its_cls(make_task):
    task = make_task(max_seq_length=8, doc_stride=2)
    rows = task.encode(labelled(TEN_TOKENS, "is to"), training=True).rows
    assert [(r["start"], r["end"], r["no_answer"]) for r in rows] == [(7, 7, 1), (1, 2, 0)] + [
        (7, 7, 1)
    ] * 2
    assert rows[0]["token_ids"][7] == CLS_ID
    assert rows[0]["segment_ids"].tolist() == [0, 0, 0, 0, 0, 1, 1, 2]


@pytest.mark.parametrize("options", [{}, {"uncased": True}, {"keep_accents": True}], ids=str)
@pytest.mark.parametrize(
    ("context", "answer"),
    [
        ("首都 是 北京市 ， 很 大", "北京市"),
        ("عاصمة مصر هي القَاهِرَة اليوم", "القَاهِرَة"),
        ("At the Café Noe\u0308 we met", "Café Noe\u0308"),
        ("  two   spaces\n\nand  a  newline  ", "spaces\n\nand  a"),
        ("In 1994, it ended", "1994"),
        ("\ufeffHe said ``ﬁne'' to İt", "``ﬁne''"),
        ("It is on the last token", "token"),
        ("It ends .", "."),
    ],
)
def test_an_answer_is_an_exact_slice_of_the_passage(tiny_vocabulary, options, context, answer):
    task = SquadTask(SquadOptions(), XLNetTokenizer.from_file(tiny_vocabulary, **options))
    prediction = recovered(task, labelled(context, answer))
    assert prediction["answer"] == context[prediction["start"] : prediction["end"]] == answer


@pytest.mark.parametrize("language", ["en", "zh", "ar"])
def test_labels_cover_the_gold_answers_in_any_script(shared, language):
    tokenizer = XLNetTokenizer.from_checkpoint(shared / "golden/release")
    task = SquadTask(SquadOptions(max_seq_length=4096, max_answer_length=4096), tokenizer)
    for question in read_questions(shared / f"data/squad/xquad/xquad.{language}.json"):
        assert question.answers[0].text in recovered(task, question)["answer"]


@given(st.integers(0, 9), st.integers(5, 16), st.integers(1, 8))
def test_every_token_can_be_the_answer_however_windows_fall(make_task, index, length, stride):
    word = TEN_TOKENS.split()[index]
    question = Question(TEN_TOKENS, "the", (Answer(word, f" {TEN_TOKENS} ".index(f" {word} ")),))
    task = make_task(max_seq_length=length, doc_stride=stride)
    assert recovered(task, question)["answer"] == word


def test_wrong_starts_are_repaired_and_absent_answers_left_out(make_task):
    task = make_task()
    repaired = Question(TEN_TOKENS, "the", (Answer("absent", 0), Answer("for", -1)))
    assert recovered(task, repaired)["answer"] == "for"
    assert task.encode(labelled(TEN_TOKENS, "absent"), training=True).rows == []
    assert list(task.notes.values()) == [1, 1]


def test_a_long_question_is_cut_and_leaves_room_for_the_passage(make_task):
    for settings, kept in [({"max_query_length": 3}, 3), ({"max_seq_length": 8}, 4)]:
        encoded = make_task(**settings).encode(Question("the", TEN_TOKENS))
        assert encoded.truncated
        assert [len(row["token_ids"]) for row in encoded.rows] == [1 + kept + 3]


def test_candidates_are_valid_distinct_and_ranked(make_task):
    invalid = [(2, 1, 0.0), (0, 3, 0.0), (4, 5, 0.0), (8, 8, 0.0)]
    outputs = window(*invalid, (1, 1, -3.0), (0, 0, -1.0), (4, 4, -2.0), (0, 2, -4.0))
    prediction = decode(make_task(max_answer_length=3, n_best_size=2), "the a of is the", outputs)
    assert texts(prediction) == ["the", "a"]
    assert (prediction["start"], prediction["end"], prediction["score"]) == (0, 3, -1.0)
    assert prediction["candidates"][0]["probability"] == pytest.approx(1 / (1 + np.exp(-2)))


def test_a_span_counts_only_in_the_window_that_suits_its_start(make_task):
    task = make_task(max_seq_length=10, doc_stride=4)
    first, second = window((5, 5, 0.0), (4, 4, -2.0)), window((0, 0, 0.0), no_answer=-3.0)
    prediction = decode(task, TEN_TOKENS, first, second)
    assert texts(prediction) == ["to"]
    assert (prediction["score"], prediction["null_odds"]) == (-2.0, -3.0)


def test_the_threshold_hides_the_answer_but_not_the_candidates(make_task):
    outputs = window((1, 1, 0.0), no_answer=0.5)
    hidden = decode(make_task(), TEN_TOKENS, outputs)
    assert (hidden["answer"], hidden["no_answer"], texts(hidden)) == ("", True, ["a"])
    assert decode(make_task(no_answer_threshold=0.5), TEN_TOKENS, outputs)["answer"] == "a"


def test_an_empty_passage_has_the_empty_answer(make_task, model):
    task, question = make_task(), Question("", "")
    encoded = task.encode(question)
    outputs = task.predict(model, {name: value[None] for name, value in encoded.rows[0].items()})
    prediction = task.decode(question, encoded, [{k: v.numpy()[0] for k, v in outputs.items()}])
    assert prediction["candidates"] == [
        {"text": "", "probability": 1.0, "start_log_prob": -1e6, "end_log_prob": -1e6}
    ]


def test_the_loss_is_the_originals_and_reaches_the_no_answer_head(make_task, model):
    task = make_task()
    questions = [labelled(TEN_TOKENS, "is to"), labelled("the a", "")]
    batch = Padding(task.axes, 32).collate([task.encode(q, True).rows[0] for q in questions])
    with tf.GradientTape() as tape:
        total, count = task.loss(model, batch, None)
    head = [w for name, w in named_weights(model).items() if name.startswith("answer_class")]
    assert [bool(np.any(gradient)) for gradient in tape.gradient(total, head)] == [True] * 3

    outputs = {name: value.numpy() for name, value in model(batch).items()}
    span = outputs["start_log_probs"][[0, 1], [3, 5]] + outputs["end_log_probs"][[0, 1], [4, 5]]
    no_answer = np.logaddexp(0, outputs["no_answer_logit"] * [1, -1])
    assert float(total / count) == pytest.approx(np.mean(-span / 2 + no_answer / 2), rel=1e-5)


@pytest.mark.parametrize("value", ["text", ("text", 3), (["text"], "?"), {"context": "text"}])
def test_a_malformed_input_is_refused(make_task, value):
    with pytest.raises(XLNetError, match=r"context|question"):
        make_task().example(value)
