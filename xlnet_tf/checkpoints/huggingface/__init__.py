"""Hugging Face's format, read and written without transformers."""
