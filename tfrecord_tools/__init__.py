"""The commands that turn a corpus into a vocabulary and pretraining records."""
