"""Exports: models that are run without this package.

Every format shares `loading`, `endpoints`, `limits`, `description`, `drafts` and `versions`. The
other modules make and check a SavedModel for TensorFlow Serving.
"""
