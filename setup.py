"""Packaging. The TensorFlow Text and Keras bounds keep a plain `pip install .` consistent."""

from pathlib import Path

from setuptools import find_packages, setup

TENSORFLOW = ">=2.20,<2.23"

setup(
    name="xlnet-tf",
    version="0.1.0",
    description="XLNet for Keras 3 and TensorFlow",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["xlnet_tf*", "run_scripts*", "tfrecord_tools*"]),
    package_data={"xlnet_tf": ["py.typed"], "run_scripts": ["recipes/*.flags"]},
    entry_points={"console_scripts": ["xlnet-tf = run_scripts.__main__:main"]},
    install_requires=[
        f"tensorflow{TENSORFLOW}",
        f"tensorflow-text{TENSORFLOW}",
        "keras>=3.15,<3.16",  # keras-nlp 0.32 does not import with Keras 3.16.
        "keras-nlp>=0.32,<0.33",
        "sentencepiece==0.2.1",  # Later versions break ties unlike TensorFlow Text.
        "tensorboard",
        "tensorflow-serving-api>=2.20",
        "absl-py",
        "filelock",
        "google-crc32c",
        "huggingface-hub",
        "matplotlib",
        "numpy",
        "requests",
        "safetensors",
        "scikit-learn",
        "scipy",
        "tqdm",
        "wrapt",
    ],
    extras_require={
        "gpu": [f"tensorflow[and-cuda]{TENSORFLOW}"],
        "beam": ["apache-beam"],
        "torch": ["torch>=2.6"],
        "test": ["hypothesis", "pytest", "pytest-xdist"],
        "oracles": ["ir-measures", "jax", "seqeval", "torch>=2.6", "transformers"],
        "lint": ["import-linter", "mypy", "ruff", "types-requests", "types-tqdm"],
    },
)
