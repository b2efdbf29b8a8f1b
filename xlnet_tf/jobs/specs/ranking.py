"""Ranking: a table of queries and candidates in, and TREC's run and qrels files out."""

from collections.abc import Sequence
from typing import Any

from xlnet_tf import files
from xlnet_tf.config.ranking import RankingSettings
from xlnet_tf.data.options import RankingTableOptions
from xlnet_tf.jobs.specs.spec import Answered, Settings, Split, TaskSpec
from xlnet_tf.tasks.ranking.reading import check_learnable, read_queries, write_qrels, write_run


class RankingSpec(TaskSpec):
    def read_split(self, split: str, known: Settings, labelled: bool) -> Split:
        source, settings = self.source(split), self.given.get(RankingSettings, known)
        queries = read_queries(source, settings, self.given.get(RankingTableOptions), labelled)
        if split == "train":
            check_learnable(source, queries, settings.ranking_loss == "listwise")
        return Split(queries)

    def records(self, examples: Sequence[Any]) -> list[dict[str, Any]]:
        return [
            {"query": query.text, "candidate": candidate.text, "label": candidate.relevance}
            for query in examples
            for candidate in query.candidates
        ]

    def result_names(self) -> Sequence[str]:
        return [f"{self.split_to_predict}.run", f"{self.split_to_predict}.qrels"]

    def write(self, paths: Sequence[str], task: Any, answered: Answered) -> None:
        (run_path, qrels_path), queries = paths, [query for query, _ in answered]
        write_run(run_path, queries, (task.ranking(query, answer) for query, answer in answered))
        if any(c.relevance is not None for query in queries for c in query.candidates):
            write_qrels(qrels_path, queries)
        else:
            files.remove(qrels_path)  # One that another file left would not fit this run.
