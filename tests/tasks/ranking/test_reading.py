import contextlib

import pytest
from hypothesis import given

from tests.data.damage import damaged
from xlnet_tf import files
from xlnet_tf.data.options import RankingTableOptions, TextColumns
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.ranking.reading import read_queries, write_qrels, write_run

COLUMNS = TextColumns("query", "answer")
WITH_IDS = RankingTableOptions(query_id_column="qid", candidate_id_column="doc")
TABLE = "qid,doc,query,answer,label\nq7,a,Who?,She,2.0\nq8,a,Who?,He,TRUE\nq7,b,Who? ,It,0\n"


def read(folder, content, options=WITH_IDS, **more):
    (folder / "a.csv").write_text(content)
    return read_queries(folder / "a.csv", COLUMNS, options, **more).examples


def test_rows_are_grouped_by_id_or_else_by_text(tmp_path):
    assert read(tmp_path, TABLE) == [
        ("q7", "Who?", [("a", "She", 2), ("b", "It", 0)]),
        ("q8", "Who?", [("a", "He", 1)]),
    ]
    assert read(tmp_path, TABLE, RankingTableOptions()) == [
        ("1", "Who?", [("1-1", "She", 2), ("1-2", "He", 1), ("1-3", "It", 0)])
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q7,a,Who?,Again,0", "the query q7 has the candidate a twice"),
        ("q7,c,Why?,So,0", "the query q7 has another text"),
        ("q 9,c,Why?,So,0", "the id 'q 9' is not one word"),
        ("q9,c,Why?,So,0.5", "the relevance '0.5' is not a small whole number"),
    ],
)
def test_mistakes_are_named(tmp_path, row, message):
    with pytest.raises(XLNetError, match=f"line 5: {message}"):
        read(tmp_path, TABLE + row)


@given(damaged(TABLE))
def test_a_damaged_table_gives_whole_trec_lines_or_is_refused_plainly(content):
    files.write_bytes("ram://ranking/a.csv", content)
    with contextlib.suppress(XLNetError):
        queries = read_queries("ram://ranking/a.csv", COLUMNS, WITH_IDS).examples
        write_qrels("ram://ranking/qrels", queries)
        lines = files.read_bytes("ram://ranking/qrels").decode().splitlines()
        assert {len(line.split()) for line in lines} == {4}


def test_trec_files(tmp_path):
    write_qrels(tmp_path / "qrels", read(tmp_path, TABLE + "q8,b,Who?,We,", need_labels=False))
    assert (tmp_path / "qrels").read_text() == "q7 0 a 2\nq7 0 b 0\nq8 0 a 1\n"
    query, _ = read(tmp_path, TABLE)
    a, b = query.candidates
    write_run(tmp_path / "run", [query], [[(b, 0.5), (a, -1.0)]])
    assert (tmp_path / "run").read_text() == "q7 Q0 b 1 0.5 xlnet-tf\nq7 Q0 a 2 -1.0 xlnet-tf\n"


@pytest.mark.parametrize(("split", "pairs"), [("train", 4718), ("dev", 1148), ("test", 1517)])
def test_trecqa_loses_no_pair(shared, split, pairs):
    path = shared / f"data/ranking/trecqa/{split}.csv"
    queries = read_queries(path, TextColumns("qtext", "atext")).examples
    assert sum(len(query.candidates) for query in queries) == pairs
