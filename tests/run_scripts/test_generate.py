import io
import json
import sys

import pytest

from run_scripts.generate import main
from tests import support
from xlnet_tf.inference.generator import XLNetGenerator


@pytest.fixture(scope="module")
def generator(one_layer_release):
    return XLNetGenerator.from_checkpoint(one_layer_release)


def test_it_prints_the_continued_text(one_layer_release, generator, capsys):
    options = {"sampler": "top_p", "seed": 3, "max_new_tokens": 5}
    support.run(main, model_dir=one_layer_release, text="the value ", **options)
    [answer] = generator.generate(["the value"], **options)
    assert capsys.readouterr().out == f"the value{answer['continuation']}\n"


def test_it_prints_the_candidates_of_each_gap(one_layer_release, generator, capsys):
    text = "the <mask> is <mask>."
    support.run(main, model_dir=one_layer_release, mode="fill", text=text, num_candidates=1)
    [answer] = generator.fill_in([text])
    assert capsys.readouterr().out.splitlines()[1:] == [
        f"  {number}: {best['word']!r} {best['probability']:.3f}"
        for number, (best, *_) in enumerate(answer["candidates"], 1)
    ]


def test_it_prints_to_a_terminal_that_has_only_ascii(one_layer_release, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    support.run(main, model_dir=one_layer_release, mode="score", text="café")
    assert printed.getvalue().startswith(b"caf\\xe9\n  log-probability -")


def test_it_scores_a_file_in_order(one_layer_release, generator, tmp_path, capsys):
    texts = ["the value of a list", "a", "not a name"]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    paths = {"input_file": tmp_path / "texts.txt", "output_file": tmp_path / "scores.jsonl"}
    paths["output_file"].write_text('{"text": "mine"}\n')
    flags = {"model_dir": one_layer_release, "mode": "score", "batch_size": 2, **paths}
    assert "pass --overwrite" in support.refusal(main, capsys, **flags)
    paths["output_file"].write_text('{"text": "a", "continuation": "b", "ids": [], "ended": true}')
    support.run(main, **flags)
    records = [json.loads(line) for line in paths["output_file"].read_text().splitlines()]
    assert [record["text"] for record in records] == texts
    expected = [answer["log_prob"] for answer in generator.score(texts)]
    assert [record["log_prob"] for record in records] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "either --text or --input_file"),
        ({"text": "a", "input_file": "texts.txt"}, "either --text or --input_file"),
        ({"text": "a <mask>"}, "give --mode=fill"),
        ({"text": "a", "mode": "score", "top_k": 2}, "--top_k is for --mode=continue"),
        ({"text": "a", "num_beams": 2}, "num_beams is for sampler=beam"),
        ({"input_file": "texts.txt", "mode": "fill"}, "texts.txt, line 3: There is no <mask>"),
        ({"input_file": "texts.txt", "max_seq_length": 2}, "line 1: The text that starts"),
    ],
)
def test_mistakes_are_refused(one_layer_release, flags, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts.txt").write_text("a <mask> list\n\na list\n")
    assert message in support.refusal(main, capsys, model_dir=one_layer_release, **flags)
