"""Requests to an export, and the warm-up file in which the server finds them."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from xlnet_tf import files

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


def serialized_examples(inputs: Arrays) -> np.ndarray:
    """Returns a `tf.Example` for each row of `inputs`, with a feature for each of its keys."""
    examples = []
    for row in zip(*inputs.values(), strict=True):
        example = tf.train.Example()
        for (name, column), value in zip(inputs.items(), row, strict=True):
            feature = example.features.feature[name]
            values = np.array(value, column.dtype).ravel().tolist()
            if column.dtype == object:
                feature.bytes_list.value.extend(values)
            else:
                feature.int64_list.value.extend(map(int, values))
        examples.append(example.SerializeToString())
    return np.array(examples, object)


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
