"""Requests to an export: made-up ones to check it with, and the file that warms the server up."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from xlnet_tf import files

Sample = Mapping[str, Any]
"""One example of a request: a value for each string input."""

_SENTENCES = (
    "The ferry left the harbour at noon.",
    "When did the ferry leave?",
    "In 1994,  the café by the ``old'' bridge sold 1,200 tickets; 北京 was far away.",
    "Nobody waited.",
)
_MOST_WORDS = 600


def sample_texts(offset: int, max_length: int) -> list[str]:
    """Returns three short texts, an empty one and last a long one. Each `offset` gives others."""
    short = [_SENTENCES[(offset + index) % len(_SENTENCES)] for index in range(3)]
    # In random order: a text that repeats itself has answers that tie.
    words = random.Random(offset).choices(" ".join(_SENTENCES).split(), k=_MOST_WORDS)
    return [*short, "", " ".join(words[:max_length])]


WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"

Arrays = Mapping[str, np.ndarray]


class Request(NamedTuple):
    signature: str
    inputs: Arrays
    """A row an example. Strings are `bytes`, in arrays of objects."""

    def proto(self, model_name: str = "") -> predict_pb2.PredictRequest:
        return predict_pb2.PredictRequest(
            model_spec={"name": model_name, "signature_name": self.signature},
            inputs={name: tf.make_tensor_proto(array) for name, array in self.inputs.items()},
        )


def text_inputs(samples: Sequence[Sample]) -> Arrays:
    """Returns a request's strings. Lists of them are filled up with empty ones."""
    inputs = {}
    for name, first in samples[0].items():
        rows = [_as_bytes(sample[name]) for sample in samples]
        width = max(map(len, rows))
        column = np.array([row + [b""] * (width - len(row)) for row in rows], object)
        inputs[name] = column[:, 0] if isinstance(first, str | bytes) else column
    return inputs


def serialized_examples(samples: Sequence[Sample]) -> np.ndarray:
    """Returns a `tf.Example` for each sample, with a bytes feature for each of its keys."""
    examples = [tf.train.Example() for _ in samples]
    for example, sample in zip(examples, samples, strict=True):
        for name, value in sample.items():
            example.features.feature[name].bytes_list.value.extend(_as_bytes(value))
    return np.array([example.SerializeToString() for example in examples], object)


def write_warm_up(version: files.Path, requests: Iterable[Request]) -> None:
    with files.staged(files.join(version, WARM_UP_FILE)) as path, tf.io.TFRecordWriter(path) as out:
        for request in requests:
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request.proto()})
            out.write(log.SerializeToString())


def read_warm_up(version: files.Path) -> list[Request]:
    requests = []
    for record in tf.data.TFRecordDataset(files.join(version, WARM_UP_FILE)).as_numpy_iterator():
        proto = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in proto.inputs.items()}
        requests.append(Request(proto.model_spec.signature_name, inputs))
    return requests


def _as_bytes(value: str | bytes | Sequence[str]) -> list[bytes]:
    texts = [value] if isinstance(value, str | bytes) else value
    return [tf.compat.as_bytes(text) for text in texts]
