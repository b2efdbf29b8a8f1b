"""The heads that transformers has too: their weights, and their settings in either config."""
