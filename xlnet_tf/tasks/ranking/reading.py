"""Tables of queries and candidates in, and TREC's run and qrels files out."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xlnet_tf import files
from xlnet_tf.data import layouts
from xlnet_tf.data.columns import Record
from xlnet_tf.data.lines import error_at
from xlnet_tf.data.numbers import parse_number
from xlnet_tf.data.options import RankingTableOptions, TextColumns
from xlnet_tf.data.sources import Source
from xlnet_tf.data.text_rows import read_rows
from xlnet_tf.data.weights import shared_weight, weights_in
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.task import Split

_RUN_NAME = "xlnet-tf"
_HIGHEST_GRADE = 1_000_000
_GRADE_OF_WORD = {"false": 0, "true": 1}


class Candidate(NamedTuple):
    """A text that may answer a query."""

    id: str
    text: str
    relevance: int | None = None
    """From 1 up is relevant; more is better."""


class Query(NamedTuple):
    id: str
    text: str
    candidates: Sequence[Candidate]


def read_queries(
    path: Source,
    columns: TextColumns,
    options: RankingTableOptions | None = None,
    need_labels: bool = True,
) -> Split:
    """Groups a table's rows, one a candidate, by query. A query's rows need not be together."""
    options = options or RankingTableOptions()
    id_flags = {name: getattr(options, name) for name in ("query_id_column", "candidate_id_column")}
    known_ids = query_ids, candidate_ids = (
        options.query_id_column or layouts.QUERY_ID,
        options.candidate_id_column or layouts.CANDIDATE_ID,
    )
    queries: dict[str, tuple[str, str, dict[str, Candidate]]] = {}
    if options.negative_column:
        rows = _from_triples(path, columns, options)
    else:
        rows = read_rows(path, columns, options, need_labels, others=id_flags, optional=known_ids)
    rows = [row for row in rows if any(row.cells.values())]  # Answers go by id, and not by row.
    weights, weighted = weights_in(path, rows, options), collections.defaultdict(list)
    for index, (line, cells) in enumerate(rows):
        try:
            text = cells[columns.text_column]
            given_id = _checked_id(cells[query_ids]) if query_ids in cells else ""
            query_id, first_text, candidates = queries.setdefault(
                given_id or text.strip(), (given_id or str(len(queries) + 1), text, {})
            )
            if text.split() != first_text.split():
                raise XLNetError(f"the query {query_id} has another text further up.")
            numbered = f"{query_id}-{len(candidates) + 1}"
            candidate_id = _checked_id(cells.get(candidate_ids, numbered))
            if candidate_id in candidates:
                raise XLNetError(f"the query {query_id} has the candidate {candidate_id} twice.")
            grade = _grade(cells[columns.label_column]) if columns.label_column in cells else None
        except XLNetError as error:
            raise error_at(path, line, error) from None
        candidates[candidate_id] = Candidate(candidate_id, cells[columns.text_pair_column], grade)
        if weights:
            weighted[query_id].append((line, weights[index]))
    return Split(
        [Query(key, text, list(found.values())) for key, text, found in queries.values()],
        weights=weights and [shared_weight(path, own, "query") for own in weighted.values()],
    )


def check_learnable(source: Source, queries: Sequence[Query], is_listwise: bool) -> None:
    """Refuses training data in which no candidate is better than another."""
    grades = [{candidate.relevance or 0 for candidate in query.candidates} for query in queries]
    can_compare = any(len(own) > 1 and max(own) > 0 for own in grades)
    if can_compare if is_listwise else len({grade > 0 for own in grades for grade in own}) > 1:
        return
    listwise = f" To learn their grades alone, pass {flag('ranking_loss', 'listwise')}."
    raise XLNetError(
        f"{source} needs both relevant candidates, from 1 up, and others, with 0."
        + (listwise if can_compare else " Add rows of both kinds for its queries.")
    )


def _from_triples(path: Source, columns: TextColumns, options: RankingTableOptions) -> list[Record]:
    """Returns a row for each distinct candidate of a query: relevant if any triple says so."""
    others = {name: getattr(options, name) for name in ("query_id_column", "negative_column")}
    rows: dict[tuple[str, str], Record] = {}
    for line, cells in read_rows(path, columns, options, need_labels=False, others=others):
        if not any(cells.values()):
            continue
        query = cells[options.query_id_column or columns.text_column].strip()
        for column, grade in ((columns.text_pair_column, "1"), (options.negative_column, "0")):
            if not (text := cells[column]).strip() or not query:
                raise error_at(path, line, "a triple needs a query and both of its candidates.")
            key = query, " ".join(text.split())
            if grade == "1" or key not in rows:
                pair = {columns.text_pair_column: text, columns.label_column: grade}
                rows[key] = Record(line, cells | pair)
    return list(rows.values())


def write_run(
    path: files.Path,
    queries: Iterable[Query],
    rankings: Iterable[Sequence[tuple[Candidate, float]]],
) -> None:
    """Writes each query's ranking: its candidates with their scores, best first."""
    with files.writing_text(path) as text:
        for query, ranking in zip(queries, rankings, strict=True):
            for rank, (candidate, score) in enumerate(ranking, 1):
                text.write(f"{query.id} Q0 {candidate.id} {rank} {score!r} {_RUN_NAME}\n")


def write_qrels(path: files.Path, queries: Iterable[Query]) -> None:
    """Writes the relevance of each candidate that has one."""
    with files.writing_text(path) as text:
        for query in queries:
            for candidate in query.candidates:
                if candidate.relevance is not None:
                    text.write(f"{query.id} 0 {candidate.id} {candidate.relevance}\n")


def _checked_id(cell: str) -> str:
    if len(cell.split()) != 1:
        raise XLNetError(f"the id {cell!r:.40} is not one word, as TREC's files require.")
    return cell.strip()


def _grade(cell: object) -> int:
    written = str(cell).strip().lower()
    if written in _GRADE_OF_WORD:
        return _GRADE_OF_WORD[written]
    number = parse_number(written, "," if "," in written else ".")
    if number is None or not number.is_integer() or abs(number) > _HIGHEST_GRADE:
        raise XLNetError(f"the relevance {cell!r:.40} is not a small whole number, such as 0 or 1.")
    return int(number)
