import io
import json

import numpy as np
import pytest

from run_scripts.extract_features import main
from tests import support
from xlnet_tf import files
from xlnet_tf.data.vector_files import write_as_array
from xlnet_tf.errors import XLNetError
from xlnet_tf.inference.vectorizer import XLNetVectorizer

TEXTS = ["the value", "Names aren't bound to objects, or else they are.", "a list"]
OPTIONS = {"max_seq_length": 12, "mem_len": 8, "pretokenized": True}


@pytest.fixture(scope="module")
def vectorizer(one_layer_release):
    return XLNetVectorizer.from_checkpoint(one_layer_release, layers=[0, -1], **OPTIONS)


@pytest.fixture
def flags(one_layer_release, tmp_path):
    (tmp_path / "texts.txt").write_text(f"{TEXTS[0]}\n{TEXTS[1]}\r\n{TEXTS[2]}\n\n")
    paths = {"input_file": tmp_path / "texts.txt", "output_file": tmp_path / "vectors.npy"}
    return {"model_dir": one_layer_release, **paths}


def json_lines(path):
    return [json.loads(line) for line in files.read_bytes(path).splitlines()]


def test_one_command_turns_each_line_into_a_vector(flags, one_layer_release, tmp_path):
    flags["input_file"].write_text("\n".join(texts := [TEXTS[0], "", *TEXTS[1:]]))
    support.run(main, **flags)
    expected = XLNetVectorizer.from_checkpoint(one_layer_release).pooled(texts)
    np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), expected, atol=1e-6)
    assert json_lines(tmp_path / "vectors.index.jsonl") == [
        {"index": index, "line": index + 1, "truncated": False, "text": text}
        for index, text in enumerate(texts)
    ]


def test_only_our_own_vectors_are_replaced(flags, tmp_path, capsys):
    np.save(flags["output_file"], np.ones((2, 2)))
    assert "pass --overwrite" in support.refusal(main, capsys, **flags)
    support.run(main, **flags, overwrite=True)
    support.run(main, **flags)
    np.save(flags["output_file"], np.ones((2, 2)))
    (tmp_path / "a.jsonl").write_text('{"text": "a", "label": "b", "truncated": false}\n')
    for path in (flags["output_file"], tmp_path / "a.jsonl"):
        assert "pass --overwrite" in support.refusal(main, capsys, **flags | {"output_file": path})


def test_words_go_to_json_lines(flags, vectorizer, tmp_path):
    flags |= {"output_file": tmp_path / "words.jsonl", "level": "word", "layers": "0,-1"}
    support.run(main, **flags, **OPTIONS)
    records = json_lines(tmp_path / "words.jsonl")
    assert [record["word"] for record in records] == " ".join(TEXTS).split()
    assert all(TEXTS[r["index"]][r["start"] : r["end"]] == r["word"] for r in records)
    expected = np.concatenate([found["vectors"] for found in vectorizer.words(TEXTS)])
    np.testing.assert_allclose([record["vector"] for record in records], expected, atol=1e-6)


def test_tokens_of_a_remote_table_on_two_replicas(flags, vectorizer):
    table = "".join(f'{number};"{text}"\n' for number, text in enumerate(["", *TEXTS]))
    files.write_bytes("ram://features/texts.csv", f"id;Review\n{table}".encode("utf-16"))
    flags |= {"input_file": "ram://features/texts.csv", "output_file": "ram://features/tokens.npy"}
    options = {"max_seq_length": 12, "mem_len": 8, "layers": "0,-1", "cpu_devices": 2}
    support.run(main, **flags, text_column="review", level="token", **options)
    expected = vectorizer.tokens(TEXTS)
    found = np.load(io.BytesIO(files.read_bytes("ram://features/tokens.npy")))
    np.testing.assert_allclose(found, np.concatenate([e["vectors"] for e in expected]), atol=1e-5)
    assert [(r["index"], r["token"]) for r in json_lines("ram://features/tokens.index.jsonl")] == [
        (index, token) for index, each in enumerate(expected, 1) for token in each["tokens"]
    ]


def test_truncation_is_reported(flags, tmp_path, capsys):
    support.run(main, **flags, max_seq_length=12)
    assert "which mem_len would read whole: 1." in capsys.readouterr().err
    index = json_lines(tmp_path / "vectors.index.jsonl")
    assert [record["truncated"] for record in index] == [False, True, False]


def test_an_array_that_falls_short_leaves_no_file(tmp_path):
    with pytest.raises(XLNetError, match="input changed"):
        write_as_array(tmp_path / "a.npy", tmp_path / "a.jsonl", [({}, np.ones(3))], (2, 3))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"output_file": ""}, "Missing --output_file"),
        ({"output_file": "."}, "is a folder"),
        ({"input_file": "v.index.jsonl", "output_file": "v.npy"}, "would overwrite --input_file"),
        ({"input_file": "absent.txt"}, "absent.txt does not exist"),
        ({"input_file": "lists.jsonl"}, "line 2: expected a text"),
        ({"input_file": "lists.jsonl", "text_column": "body"}, "--text_column"),
        ({"layers": "last"}, "whole numbers"),
        ({"layers": "12"}, "no layer 12"),
        ({"level": "word", "pooling": "cls"}, "only for --level=pooled"),
    ],
)
def test_mistakes_are_refused(flags, changes, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists.jsonl").write_text('{"text": "a"}\n{"text": ["b"]}\n')
    assert message in support.refusal(main, capsys, **flags | changes)
    assert not (tmp_path / "vectors.npy").exists()
