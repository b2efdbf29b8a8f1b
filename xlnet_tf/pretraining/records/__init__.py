"""Pretraining records: their format, finding them with their settings, and reading batches."""
