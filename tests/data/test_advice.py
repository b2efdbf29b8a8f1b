"""Data that could mean two things is refused, and each option that the message advises works."""

import ast
import re
import shlex

import pytest

from run_scripts import inspect_data
from tests.data.formats import write_workbook
from tests.support import ROOT, refusal, run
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
    "tags without a prefix": (
        "tagging",
        [{"words": ["Ann", "Lee"], "tags": ["PER", "PER"]}],
        {},
        {"tag_scheme='io'": ["B-PER I-PER"], "tag_scheme='words'": ["PER PER"]},
    ),
    "bare tags in CoNLL": (
        "tagging",
        "Ann\tPER\nLee\tPER\n",
        {},
        {"tag_scheme='io'": ["B-PER I-PER"], "tag_scheme='words'": ["PER PER"]},
    ),
    "two columns like ids": (
        "tagging",
        "1\t2019\tB-YEAR\n2\t747\tO\n",
        {},
        {"word_column=1": ["B-YEAR O"], "word_column=2": ["B-YEAR O"]},
    ),
    "spans that mostly cut words": (
        "tagging",
        [{"text": "<b>Anna left", "spans": [[0, 4, "PER"]]}] * 3,
        {},
        {"widen_spans": ["B-PER I-PER I-PER I-PER O"] * 3},
    ),
    "another encoding": (
        "classification",
        "text,label\nx,café\n".encode("cp1252"),
        {},
        {"encoding": ["café"]},
    ),
    "lines that look like a table": (
        "classification",
        "a,b\nc,d\n",
        {"labelled": False},
        {"delimiter": [None, None]},
    ),
    "no first and no last option": (
        "race",
        questions(1, 2, 3),
        {},
        {"first_option=0": [1, 2, 3], "first_option=1": [0, 1, 2]},
    ),
    "no passages": (
        "race",
        [{"question": "?", "options": [*"ab"], "label": "B"}],
        {},
        {"text_column": [1]},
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
    if isinstance(source, str | bytes):
        (tmp_path / "a.csv").write_bytes(source.encode() if isinstance(source, str) else source)
        source = tmp_path / "a.csv"
    with pytest.raises(XLNetError) as refused:
        read(kind, source, **options)
    followed = {}
    for advice in _ADVICE.finditer(str(refused.value).replace("header=False", "")):  # See below.
        records = read(kind, source, **options | {advice[1]: ast.literal_eval(advice[2])})
        followed[advice[0] if advice[0] in expected else advice[1]] = outcome(records)
    assert followed == expected


WORDS = {"s": [1, 2], "words": ["Ann", "ran"], "tags": ["B-PER", "O"]}
TO_NAME = [  # The task, the data, its options, the message, and the options that then settle it.
    ("classification", [{"a": "x", "label": "y"}], {}, "Set text_column", {"text_column": "a"}),
    ("classification", [{"text": "x", "a": "y"}], {}, "Set label_column", {"label_column": "a"}),
    (
        "classification",
        [{"text": "x", "a": "z", "label": "y"}],
        {"text_pair_column": "b"},
        "Set text_pair_column",
        {"text_pair_column": "a"},
    ),
    (
        "classification",
        [{"text": "x", "a": 2, "label": "y"}],
        {"weight_column": "b"},
        "Check weight_column",
        {"weight_column": "a"},
    ),
    (
        "classification",
        [{"text": "x", "id": 2}],
        {"keep_columns": "b", "labelled": False},
        "Check keep_columns",
        {"keep_columns": "id"},
    ),
    (
        "classification",
        "y,Some words\nz,More words\n",
        {},
        "pass header=False and number columns from 1",
        {"header": False, "label_column": 1, "text_column": 2},
    ),
    ("classification", labelled("(1, 2)"), {}, "list it in labels", {"labels": ["(1, 2)"]}),
    (
        "classification",
        [{"text": "x", "label": bits, "a": 1, "b": 0} for bits in ([1, 0, 1], [1, 0])],
        {"multi_label": True},
        "list those in label_column",
        {"label_column": "a,b"},
    ),
    ("tagging", [{"a": ["x"], "tags": ["O"]}], {}, "Set word_column", {"word_column": "a"}),
    ("tagging", [{"words": ["x"], "a": ["O"]}], {}, "Set tag_column", {"tag_column": "a"}),
    ("tagging", WORDS, {}, "with sentence_column", {"sentence_column": "s"}),
    ("tagging", "Ann B-PER\n", {"weight_column": "w"}, "Drop weight_col", {"weight_column": None}),
    (
        "race",
        [{"context": "", "question": "?", "a": "x", "b": "y", "label": "B"}],
        {},
        "Set option_columns",
        {"option_columns": "a,b"},
    ),
]


@pytest.mark.parametrize(("kind", "source", "options", "message", "settling"), TO_NAME)
def test_naming_what_a_message_asks_for_reads_the_data(
    tmp_path, kind, source, options, message, settling
):
    if isinstance(source, str):
        (tmp_path / "a.csv").write_text(source)
        source = tmp_path / "a.csv"
    with pytest.raises(XLNetError, match=message):
        read(kind, source, **options)
    assert read(kind, source, **options | settling)


def test_the_sheet_that_is_advised_is_read(tmp_path):
    rows = [["text", "label"], ["a", "x"]]
    path = write_workbook(tmp_path / "a.xlsx", first=rows, notes=[["Read me"]])
    with pytest.raises(XLNetError, match="Name one: sheet='first'"):
        read("classification", path)
    assert outcome(read("classification", path, sheet="first")) == ["x"]


def test_grades_that_are_all_relevant_are_learned_listwise(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("query,candidate,label\nq,a,1\nq,b,2\n")
    flags = {"kind": "ranking", "train_file": path}
    assert "pass --ranking_loss=listwise" in refusal(inspect_data.main, capsys, **flags)
    run(inspect_data.main, **flags, ranking_loss="listwise")


def test_a_commands_advice_keeps_a_label_with_a_comma_whole(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text('text,label\nx,"it\'s a, b"\ny,b\n')
    message = refusal(inspect_data.main, capsys, train_file=path)
    advice = shlex.split(re.search(r"--labels=.*?(?=\. If)", message)[0])
    assert inspect_data.main([f"--train_file={path}", *advice]) == 0
    assert "2 of 2 kinds" in capsys.readouterr().out


def test_imdb_refuses_a_third_class_and_names_the_folder_that_reads():
    with pytest.raises(XLNetError, match=r"has the class neutral.*without task_name") as error:
        read("classification", CASES / "folder-a-class", task_name="imdb")
    assert "neutral" in outcome(read("classification", str(error.value).partition(" also")[0]))
