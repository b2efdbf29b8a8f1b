"""The package's version. `setup.py` reads it, and model folders record it."""

__version__ = "0.2.0"
