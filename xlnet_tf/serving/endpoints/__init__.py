"""Each task's `encode` and `decode` in TensorFlow ops, so that they run inside the server."""
