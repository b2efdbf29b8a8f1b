import subprocess
import sys

import pytest

from run_scripts import inspect_data
from tests import support

CASES = support.ROOT / "tests/cases"


def shown(capsys, **flags):
    support.run(inspect_data.main, **flags)
    return capsys.readouterr()


def test_counts_shares_lengths_and_shared_rows(tmp_path, tiny_vocabulary, capsys):
    (train := tmp_path / "train.csv").write_text(
        f"Body;label\nthe;x\nthe;x\n林;x\n{'the ' * 9};y\n"
    )
    (dev := tmp_path / "dev.jsonl").write_text('{"body": "the", "label": "y"}')
    flags = {"text_column": "body", "spiece_model_file": tiny_vocabulary, "max_seq_length": 8}
    out, err = shown(capsys, train_file=train, dev_file=dev, num_examples=1, **flags)
    assert "';' between cells and its header on line 1, taking the columns body, label" in err
    assert out.splitlines()[:7] == [
        f"train: 4 examples in {train}",
        "  labels    4 of 2 kinds: x 75.0%, y 25.0%",
        "  tokens    median 4, 95% up to 11, most 11",
        "  too long  1 (25.0%) for --max_seq_length=8",
        "  <unk>     7.69% of the tokens",
        "  repeated  1 (25.0%)",
        '  example   {"text": "the", "label": "x"}',
    ]
    assert "  in train  1 (100.0%)" in out


@pytest.mark.parametrize(
    ("kind", "name", "labels"),
    [
        ("tagging", "ner-json-lines.jsonl", "5 of 3 kinds: PER 40.0%, LOC 40.0%, ORG 20.0%"),
        ("squad", "squad-flat.json", "answerable 66.7%, unanswerable 33.3%"),
    ],
)
def test_other_kinds(capsys, tiny_release, kind, name, labels):
    assert (
        labels
        in shown(capsys, kind=kind, train_file=CASES / name, init_checkpoint=tiny_release).out
    )


def test_data_is_inspected_and_checked_without_tensorflow(tmp_path, tiny_release):
    common = [f"--train_file={CASES}/totals.csv", f"--init_checkpoint={tiny_release}"]
    program = f"""if True:
        import sys, xlnet_tf
        from run_scripts.__main__ import main
        assert len(xlnet_tf.read("tagging", "{CASES}/ner-json-lines.jsonl")) == 4
        assert main(["inspect_data", "--label_column=score", *{common}]) == 0
        assert main(["run_classifier", "--do_train", "--model_dir={tmp_path}", *{common}]) == 1
        assert not {{"tensorflow", "keras"}} & sys.modules.keys()"""
    done = subprocess.run([sys.executable, "-c", program], cwd=support.ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"Unknown column 'label'" in done.stderr
