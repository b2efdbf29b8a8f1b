"""From a corpus to a vocabulary and to pretraining records."""
