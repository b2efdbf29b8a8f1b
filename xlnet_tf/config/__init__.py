"""Options, as frozen dataclasses. Nothing here imports TensorFlow."""
