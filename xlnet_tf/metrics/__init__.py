"""Scores of predictions against gold answers."""
