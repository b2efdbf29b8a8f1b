"""What makes the equations fast. Leaving any of it out changes a result by rounding at most.

`transformer.py` imports none of it, and takes it in three forms: a `Layout` (`grid.py`), a `Shift`
(`positions.py`) and a `Fuse` (the other modules, which need TensorFlow).
"""
