"""Troubles that XLNet's users have reported, where a case spans several parts of the product."""

import json
import re
import textwrap
import uuid

import numpy as np
import pytest

from run_scripts.__main__ import command
from tests import pretraining_support, support
from tests.exports.exports import assert_exports
from tests.job_support import NO_DROPOUT, write_table
from xlnet_tf import XLNetTokenizer, files
from xlnet_tf.pretraining.options import CorpusOptions
from xlnet_tf.pretraining.records.reader import TrainingSource
from xlnet_tf.pretraining.writing.corpus import read_sentences
from xlnet_tf.tasks.classification.benchmark_files import read_benchmark
from xlnet_tf.tasks.race.reading import read_split
from xlnet_tf.tasks.squad.reading import read_questions
from xlnet_tf.tasks.tagging.conll import read_conll

pytestmark = pytest.mark.slow

ONE_LAYER = {"n_layer": 1, "d_model": 16, "n_head": 2, "d_head": 8, "d_inner": 16}


def run(name, **flags):
    support.run(command(name), **flags)


def test_a_500_piece_vocabulary_goes_from_a_remote_corpus_to_an_export(tmp_path):
    remote = f"ram://{uuid.uuid4().hex}"
    files.write_bytes(f"{remote}/text/1.txt", pretraining_support.prose(count=600).encode())
    files.write_bytes(f"{remote}/train.csv", b"text,label\na name,no\na key,yes\n")
    corpus, vocabulary = f"{remote}/text", f"{remote}/spiece.model"
    run("train_vocabulary", input_glob=corpus, sp_path=vocabulary, vocab_size=500)
    records = pretraining_support.create(corpus, vocabulary, f"{remote}/records")
    first, tuned = f"{remote}/pretrained", f"{remote}/tuned"
    run("run_pretraining", record_info_dir=records, model_dir=first, train_steps=1, **ONE_LAYER)
    training = {"train_file": f"{remote}/train.csv", "do_train": True, "train_steps": 1}
    run("run_classifier", init_checkpoint=first, model_dir=tuned, **training)
    assert files.read_json(f"{tuned}/xlnet_config.json")["n_token"] == 500
    assert XLNetTokenizer.from_checkpoint(tuned).vocabulary_size == 500
    assert_exports(tuned, tmp_path, ["a key", "Some other words."])


def test_a_vocabulary_of_another_size_is_refused(jobs, tmp_path, capsys):
    corpus, other = pretraining_support.write_corpus(tmp_path / "text"), tmp_path / "other.model"
    run("train_vocabulary", input_glob=corpus, sp_path=other, vocab_size=200)
    error = jobs["classification"].refusal(capsys, tmp_path / "run", spiece_model_file=other)
    assert "200 pieces" in error
    assert "500" in error


def test_training_leaves_the_release_as_it_was_and_counts_truncation(jobs, tmp_path, capsys):
    job = jobs["classification"]

    def release():
        folder = job.flags["init_checkpoint"]
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.iterdir()}

    before = release()
    rows = [["a", 0], ["a", 1], *[["key " * 50, 1]] * 3]
    write_table(tmp_path / "train.tsv", ["sentence", "label"], rows, "\t")
    job.run(tmp_path / "run", data_dir=tmp_path, train_steps=1)
    assert release() == before
    log = capsys.readouterr().err
    assert re.search(r"truncated at max_seq_length 32 \(first: number 3, .*\): 3\.", log)


@pytest.mark.parametrize("batch_size", [4, 8])
def test_records_train_alike_on_one_and_two_replicas_and_each_row_goes_on(
    jobs, tmp_path, capsys, monkeypatch, batch_size
):
    read, fed, logged = TrainingSource.__call__, [], []

    def noting(source, step, rows):
        fed.append(read(source, step, rows))
        return fed[-1]

    monkeypatch.setattr(TrainingSource, "__call__", noting)
    flags = {"global_batch_size": batch_size, "train_steps": 3, "iterations": 1, "clip": 0.01}
    flags |= {"init_checkpoint": None, **ONE_LAYER, **NO_DROPOUT}
    for replicas in (1, 2):
        fed.clear()
        jobs["pretraining"].run(tmp_path / str(replicas), **flags, cpu_devices=replicas)
        ids = np.stack([batch["token_ids"] for batch in fed])
        assert ids.shape[:2] == (3, batch_size)
        assert (ids[1:, :, 0] == ids[:-1, :, pretraining_support.SMALL["reuse_len"]]).all()
        log = capsys.readouterr().err
        logged.append(np.float64(re.findall(r"loss ([\d.]+).*gradient_norm ([\d.]+)", log)))
    assert logged[0].shape == (3, 2)
    assert (logged[0][:, 1] > flags["clip"]).all()
    np.testing.assert_allclose(logged[1], logged[0], rtol=1e-3)


def mnli(votes):
    """A file of one row, whose gold label differs from the votes before it."""
    row = dict.fromkeys("abcdefgh", "0") | {"sentence1": '"A', "sentence2": "B"}
    if votes:
        row |= {f"label{n + 1}": "neutral" for n in range(votes)} | {"gold_label": "entailment"}
    return "\t".join(row) + "\n" + "\t".join(row.values()) + "\n"


@pytest.mark.parametrize(
    ("task", "file", "content", "expected"),
    [
        (
            "sts-b",
            "test.tsv",
            'index\tsentence1\tsentence2\n0\t"A\tB\n1\tC\tD"\n',
            [('"A', "B", None), ("C", 'D"', None)],
        ),
        ("mrpc", "dev.tsv", "\ufeffQuality\t#1 String\t#2 String\n1\tA\tB\n", [("A", "B", "1")]),
        ("cola", "dev.tsv", "x\t1\t\tA\nx\t0\t*\tB", [("A", None, "1"), ("B", None, "0")]),
        ("qqp", "dev.tsv", "question1\tquestion2\tis_duplicate\r\nA\tB\t0\r\n", [("A", "B", "0")]),
        ("mnli_matched", "train.tsv", mnli(1), [('"A', "B", "entailment")]),
        ("mnli_matched", "dev_matched.tsv", mnli(5), [('"A', "B", "entailment")]),
        ("mnli_matched", "test_matched.tsv", mnli(0), [('"A', "B", None)]),
    ],
    ids=["quotes", "mark", "no header", "CRLF", "12 columns", "16 columns", "10 columns"],
)
def test_glue_is_read_as_it_is_published(tmp_path, task, file, content, expected):
    (tmp_path / file).write_bytes(content.encode())
    assert read_benchmark(task, tmp_path, re.split(r"[_.]", file)[0]) == expected


@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_a_passage_keeps_its_newlines_and_byte_order_marks(tmp_path, ensure_ascii):
    context = "\ufeffIt\nends \ufeff."
    answers = [{"text": ".", "answer_start": len(context) - 1}]
    paragraph = {"context": context, "qas": [{"question": "How?", "answers": answers}]}
    text = json.dumps({"data": [{"paragraphs": [paragraph]}]}, ensure_ascii=ensure_ascii)
    (tmp_path / "squad.json").write_bytes(text.encode())
    [question] = read_questions(tmp_path / "squad.json")
    assert question.context == context
    assert question.answers[0].find(context) == len(context) - 1


def test_a_race_file_may_have_no_questions(tmp_path):
    folder = tmp_path / "dev" / "high"
    folder.mkdir(parents=True)
    for count in (0, 1):
        lists = {"questions": ["Why?"], "options": [["a", "b"]], "answers": ["B"]}
        record = {"article": "Text."} | {key: value * count for key, value in lists.items()}
        (folder / f"{count}.txt").write_text(json.dumps(record))
    assert [question.question for question in read_split(tmp_path, "dev")] == ["Why?"]


def test_a_lone_tab_ends_a_sentence_and_a_hash_may_start_one(tmp_path):
    (tmp_path / "wnut.conll").write_text("#Oslo\tB-LOC\n#\tO\n\t\n#\tO\nrain\tO\n\n")
    sentences, _ = read_conll(tmp_path / "wnut.conll")
    words = [[sentence.text[a:b] for a, b in sentence.spans] for sentence in sentences]
    assert words == [["#Oslo", "#"], ["#", "rain"]]


def test_a_hard_wrapped_book_with_crlf_gives_its_sentences(tmp_path):
    paragraph = ["The ferry left before the sun came up.", "Nobody on deck said a word."]
    wrapped = textwrap.fill(" ".join(paragraph), 20)
    (tmp_path / "book.txt").write_bytes(f"{wrapped}\n\n{wrapped}\n".replace("\n", "\r\n").encode())
    sentences = read_sentences(str(tmp_path / "book.txt"), CorpusOptions(join_lines=True))
    assert list(sentences) == [*paragraph, "", *paragraph]
