"""Packaging. The TensorFlow Text and Keras bounds keep a plain `pip install .` consistent."""

import os
import runpy
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent
TENSORFLOW = ">=2.20,<2.23"

FOR_PREDICTING = [
    "absl-py>=2.1",
    "filelock>=3.13",
    "joblib>=1.4",
    "numpy>=2.0.2",
    "protobuf>=5.28.3",  # TensorFlow 2.20 needs that, but asks for less.
    "sentencepiece==0.2.1",  # Later versions break ties unlike TensorFlow Text.
    "tqdm>=4.66",
    "wrapt>=2",
]
FOR_TABLES_AND_SCORES = [
    "conllu>=5",
    "pyarrow>=16",  # The first that checks Parquet's pages and also runs with NumPy 2.
    "python-calamine>=0.3",
    "scikit-learn>=1.5",
    "scipy>=1.13",
]
FOR_TRAINING = [
    "google-crc32c>=1.5",
    "h5py>=3.11",
    "huggingface-hub>=0.34",
    "keras>=3.15,<3.16",  # keras-nlp 0.32 does not import with Keras 3.16.
    "matplotlib>=3.9",
    "requests>=2.32",
    "safetensors>=0.4.3",
    "tensorboard>=2.19",
]
FOR_EVERYTHING = [
    f"tensorflow{TENSORFLOW}",
    f"tensorflow-text{TENSORFLOW}",
    "tensorflow-serving-api>=2.20",
    "keras-nlp>=0.32,<0.33",
]
# Each of those brings plain TensorFlow, which would overwrite another build such as
# tensorflow-tpu. An extra can only add requirements, so a variable names the build to use instead.
OWN_TENSORFLOW = os.environ.get("XLNET_TF_TENSORFLOW", "")
TPU_BUILD = "tensorflow-tpu"
FOR_A_POD = ["google-api-python-client", "oauth2client"]  # TensorFlow finds a pod's name by them.


def tensorflow_requirements() -> list[str]:
    if OWN_TENSORFLOW == TPU_BUILD:
        return [f"{TPU_BUILD}==2.19.1", *FOR_A_POD]  # The last that pins a libtpu which it can use.
    if OWN_TENSORFLOW.startswith(TPU_BUILD):
        return [OWN_TENSORFLOW, *FOR_A_POD]
    return [OWN_TENSORFLOW] if OWN_TENSORFLOW else FOR_EVERYTHING


def requirements() -> list[str]:
    if OWN_TENSORFLOW == "none":  # Enough to predict from exports in ONNX and LiteRT.
        return FOR_PREDICTING
    return [*FOR_PREDICTING, *FOR_TABLES_AND_SCORES, *FOR_TRAINING, *tensorflow_requirements()]


setup(
    name="xlnet-tf",
    version=runpy.run_path(HERE / "xlnet_tf/version.py")["__version__"],
    description="XLNet for Keras 3 and TensorFlow",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=find_packages(include=["xlnet_tf*", "run_scripts*", "tfrecord_tools*"]),
    package_data={"xlnet_tf": ["py.typed", "jobs/recipes/*.flags"]},
    entry_points={"console_scripts": ["xlnet-tf = run_scripts.__main__:main"]},
    install_requires=requirements(),
    extras_require={
        "data": FOR_TABLES_AND_SCORES,
        "gpu": [f"tensorflow[and-cuda]{TENSORFLOW}"],
        "beam": ["apache-beam"],
        "dataflow": ["apache-beam[gcp]"],
        "onnx": ["onnx>=1.17", "onnxruntime>=1.20", "tf2onnx>=1.17"],
        "litert": ["ai-edge-litert>=2.4", "flatbuffers>=24.3.25"],
        "torch": ["torch>=2.10"],
        "test": ["hypothesis", "pytest", "pytest-xdist"],
        "oracles": [
            "datasets",
            "ir-measures",
            "jax",
            "openvino",
            "pandas",
            "peft",
            "polars",
            "seqeval",
            "torch>=2.10",
            "transformers",
        ],
        "lint": ["import-linter>=2.6", "mypy", "ruff", "types-requests", "types-tqdm"],
    },
)
