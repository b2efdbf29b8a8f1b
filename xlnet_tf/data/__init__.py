"""Readers of data sets, and the batching of encoded rows."""
