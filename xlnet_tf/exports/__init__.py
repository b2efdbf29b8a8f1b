"""Exports: models that are run without this package.

An `Endpoint` says what an export computes. `saved_model.py` writes one for TensorFlow Serving, and
`portable/` for ONNX Runtime or LiteRT. Each checks what it wrote, and `versions.py` publishes it.
"""
