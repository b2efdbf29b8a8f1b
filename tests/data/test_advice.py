"""Data that could mean two things is refused, and each option that the message advises works."""

import ast
import re
import shlex

import pytest

from run_scripts import inspect_data
from tests.support import ROOT, refusal
from xlnet_tf import XLNetError, read

CASES = ROOT / "tests/cases"

_ADVICE = re.compile(r"""\b([a-z_]+)=(\[.*?\]|'[^']*'|True|False|\d+)""")


def labelled(*labels):
    return [{"text": "words", "label": label} for label in labels]


def questions(*labels):
    return [{"context": "", "question": "?", "options": [*"abcd"], "label": n} for n in labels]


def outcome(records):
    """Returns each record's label, or its tags, and for pairs whether it has a second text."""
    if "tags" in records[0]:
        return [" ".join(record["tags"]) for record in records]
    return [r["label"] if r.get("text_pair") is None else (r["label"], "pair") for r in records]


NESTED = "Ann\tB-ORG\tB-PER\nInc\tI-ORG\tO\n"
DOUBTS = {  # The task, the data, its options, and what following each piece of advice gives.
    **{
        f"{label} among names": (
            "classification",
            labelled("a", label, "b"),
            {},
            {"labels": ["a", label, "b"], "skip_labels": ["a", "b"]},
        )
        for label in ("-1", "-", "NA", "None", "NULL", "?", "-100")
    },
    "NA among numbers": (
        "classification",
        "text,label\nx,1\ny,NA\nz,0\n",
        {},
        {"labels": ["1", "NA", "0"], "skip_labels": [1, 0]},
    ),
    "NA in a list": (
        "classification",
        labelled("a,b", "NA"),
        {"multi_label": True},
        {"labels": [["a", "b"], ["NA"]], "skip_labels": [["a", "b"]]},
    ),
    "a leading zero": (
        "classification",
        CASES / "zero-padded.csv",
        {},
        {"labels": ["01", "1", "01", "1", "2", "2"], "skip_labels": [1, 1, 2, 2]},
    ),
    "a fraction": (
        "classification",
        labelled(0, 0.73, 1),
        {},
        {"labels": ["0", "0.73", "1"], "skip_labels": [0, 1], "is_regression": [0, 0.73, 1]},
    ),
    "two classes in a cell": (
        "classification",
        labelled("a", "a,b", "b"),
        {},
        {
            "labels": ["a", "a,b", "b"],
            "skip_labels": ["a", "b"],
            "multi_label": [["a"], ["a", "b"], ["b"]],
        },
    ),
    "a list": ("classification", labelled(["a", "b"]), {}, {"multi_label": [["a", "b"]]}),
    "a label that is not listed": (
        "classification",
        labelled("a", "c"),
        {"labels": ["a", "b"]},
        {"skip_labels": ["a"]},
    ),
    "two separators": (
        "classification",
        labelled("a,b|c"),
        {"multi_label": True},
        {"label_separator='|'": [["a,b", "c"]], "label_separator=','": [["a", "b|c"]]},
    ),
    "a hash": (
        "classification",
        labelled("a#b"),
        {"multi_label": True},
        {"label_separator='#'": [["a", "b"]], "label_separator=','": [["a#b"]]},
    ),
    "a comma in a number": (
        "classification",
        labelled("1,234"),
        {"is_regression": True},
        {"decimal_mark=','": [1.234], "decimal_mark='.'": [1234]},
    ),
    "few second texts": (
        "classification",
        [{"text": "a", "text_pair": pair, "label": "x"} for pair in ("", "b", None)],
        {},
        {"text_pair_column='text_pair'": [("x", "pair")], "text_pair_column=''": ["x"] * 3},
    ),
    **{
        f"a stray quote in {content!r}": (
            "classification",
            content,
            {},
            {"quoting=True": expected, "quoting=False": ["a", "b", "c"]},
        )
        for content, expected in [
            ('text,label\n"Fine,a\nso so,b\n15",c\n', ["c"]),
            ('label;text\na;"Fine\n\nb;so, so\nc;15"\n', ["a"]),
            ('text, label\n"Fine, a\nso so, b\n15", c\n', ["c"]),
            ('text\tlabel\n"Fine\ta\nso so\tb\n15"\tc\n', ["c"]),
        ]
    },
    "an open quote": ("classification", 'text,label\n"Fine,a\n', {}, {"quoting": ["a"]}),
    "two delimiters": (
        "classification",
        "3,5;one\n2,5;two\n",
        {"header": False, "label_column": "1", "text_column": "2"},
        {"delimiter=','": [3, 2], "delimiter=';'": ["3,5", "2,5"]},
    ),
    "two columns of entities": (
        "tagging",
        NESTED,
        {},
        {"tag_column=2": ["B-ORG I-ORG"], "tag_column=3": ["B-PER O"]},
    ),
    "a title above bare labels": (
        "tagging",
        "Bo\tpet\nAnn\tperson\nLee\tperson\n",
        {"tag_scheme": "io"},
        {"labels": ["B-pet B-person I-person"]},
    ),
    "no first and no last option": (
        "race",
        questions(1, 2, 3),
        {},
        {"first_option=0": [1, 2, 3], "first_option=1": [0, 1, 2]},
    ),
    "letters and digits": (
        "race",
        CASES / "answer-keys-from-one.jsonl",
        {"text_column": "", "label_column": "answerKey"},
        {"first_option=0": [0, 2, 3, 3], "first_option=1": [0, 1, 2, 3]},
    ),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_each_piece_of_advice_settles_the_doubt(tmp_path, doubt):
    kind, source, options, expected = DOUBTS[doubt]
    if isinstance(source, str):
        (tmp_path / "a.csv").write_text(source)
        source = tmp_path / "a.csv"
    with pytest.raises(XLNetError) as refused:
        read(kind, source, **options)
    followed = {}
    for advice in _ADVICE.finditer(str(refused.value)):
        records = read(kind, source, **options | {advice[1]: ast.literal_eval(advice[2])})
        followed[advice[0] if advice[0] in expected else advice[1]] = outcome(records)
    assert followed == expected


def test_a_commands_advice_keeps_a_label_with_a_comma_whole(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text('text,label\nx,"it\'s a, b"\ny,b\n')
    message = refusal(inspect_data.main, capsys, train_file=path)
    advice = shlex.split(re.search(r"--labels=.*?(?=\. If)", message)[0])
    assert inspect_data.main([f"--train_file={path}", *advice]) == 0
    assert "2 of 2 kinds" in capsys.readouterr().out


def test_imdb_refuses_a_third_class():
    with pytest.raises(XLNetError, match="also has the class neutral"):
        read("classification", CASES / "folder-a-class", task_name="imdb")
