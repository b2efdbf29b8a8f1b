"""Exports for runtimes without TensorFlow: ONNX and LiteRT. Begin with `graph.py`."""
