"""Pretraining: from a corpus to records, and permutation language modelling on them."""
