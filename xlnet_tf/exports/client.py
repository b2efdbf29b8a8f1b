"""The client's side of a SavedModel: requests, a Session that answers them, and shell lines."""

import contextlib
import dataclasses
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from xlnet_tf import files
from xlnet_tf.data.rows import Batch

_WARM_UP_FILE = "assets.extra/tf_serving_warmup_requests"
_IMAGE = "tensorflow/serving:2.20.0"
_PORTS = {"grpc": 8500, "rest": 8501}


class Request(NamedTuple):
    signature: str
    inputs: Batch
    """A row an example. Strings are `bytes`, in arrays of objects."""

    def proto(self, model_name: str = "") -> predict_pb2.PredictRequest:
        return predict_pb2.PredictRequest(
            model_spec={"name": model_name, "signature_name": self.signature},
            inputs={name: tf.make_tensor_proto(array) for name, array in self.inputs.items()},
        )

    def rest_body(self) -> str:
        """Returns a request of text or of ids as the JSON that the REST API takes."""
        rows = zip(*(array.tolist() for array in self.inputs.values()), strict=True)
        instances = [dict(zip(self.inputs, row, strict=True)) for row in rows]
        return json.dumps({"instances": instances}, default=bytes.decode)


@dataclasses.dataclass(frozen=True, eq=False)
class LoadedExport:
    """A SavedModel as the server loads it: in a Session, without any Python object."""

    session: tf.compat.v1.Session
    meta_graph: MetaGraphDef

    def __call__(self, request: Request) -> Batch:
        signature = self.meta_graph.signature_def[request.signature]
        feeds = {signature.inputs[name].name: array for name, array in request.inputs.items()}
        return self.session.run({name: t.name for name, t in signature.outputs.items()}, feeds)


@contextlib.contextmanager
def load_export(version: files.Path) -> Iterator[LoadedExport]:
    """Loads an export on the CPU. One that reads text needs `text.graph` imported, for its ops."""
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    with contextlib.closing(tf.compat.v1.Session(graph=tf.Graph(), config=config)) as session:
        graph = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], os.fspath(version))
        yield LoadedExport(session, graph)


def text_inputs(samples: Sequence[Mapping[str, object]]) -> Batch:
    """Returns a request's strings. Lists of them are filled up with empty ones."""
    inputs = {}
    for name, first in samples[0].items():
        rows = [_as_bytes(sample[name]) for sample in samples]
        width = max(map(len, rows))
        column = np.array([row + [b""] * (width - len(row)) for row in rows], object)
        inputs[name] = column if isinstance(first, list | tuple) else column[:, 0]
    return inputs


def serialized_examples(samples: Sequence[Mapping[str, object]]) -> np.ndarray:
    """Returns a `tf.Example` for each sample, with a bytes feature for each of its keys."""
    examples = [tf.train.Example() for _ in samples]
    for example, sample in zip(examples, samples, strict=True):
        for name, value in sample.items():
            example.features.feature[name].bytes_list.value.extend(_as_bytes(value))
    return np.array([example.SerializeToString() for example in examples], object)


def write_warm_up(version: files.Path, requests: Iterable[Request]) -> None:
    with tf.io.TFRecordWriter(files.join(version, _WARM_UP_FILE)) as out:
        for request in requests:
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request.proto()})
            out.write(log.SerializeToString())


def read_warm_up(version: files.Path) -> list[Request]:
    requests = []
    for record in tf.data.TFRecordDataset(files.join(version, _WARM_UP_FILE)).as_numpy_iterator():
        proto = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in proto.inputs.items()}
        requests.append(Request(proto.model_spec.signature_name, inputs))
    return requests


def docker_line(export_dir: str) -> str:
    """Leaves batching off, under which one client's request can fail or stall another's."""
    name = _model_name(export_dir)
    words = ["docker", "run", "--rm"]
    for port in _PORTS.values():
        words += ["-p", f"127.0.0.1:{port}:{port}"]
    words += ["-e", f"MODEL_NAME={name}", "-e", "TF_ENABLE_ONEDNN_OPTS=1"]
    if files.is_remote(export_dir):
        return shlex.join([*words, _IMAGE, f"--model_base_path={export_dir}"])
    mount = f"{os.path.abspath(export_dir)}:/models/{name}:ro"
    return shlex.join([*words, "-v", mount, _IMAGE])


def curl_line(export_dir: str, request: Request) -> str:
    url = f"http://localhost:{_PORTS['rest']}/v1/models/{_model_name(export_dir)}:predict"
    return shlex.join(["curl", url, "-d", request.rest_body()])


def _model_name(export_dir: str) -> str:
    folder = os.path.basename(os.path.abspath(export_dir))
    return re.sub(r"[^\w-]", "_", folder, flags=re.ASCII) or "xlnet"


def _as_bytes(value: object) -> list[bytes]:
    texts = value if isinstance(value, list | tuple) else [value]
    return list(map(tf.compat.as_bytes, texts))
