"""Ranking: a score for each of a query's candidates."""
