"""Measurements that are not installed. Run one from a clone, as `python -m benchmarks.NAME`.

`compare` times this package beside its peers. Each of the others gives a figure in the docs.
"""
