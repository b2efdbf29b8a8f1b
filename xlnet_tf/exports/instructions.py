"""The shell lines that serve an export and call it."""

import json
import os
import re
import shlex

from xlnet_tf import files
from xlnet_tf.exports.request import Request

_IMAGE = "tensorflow/serving:2.20.0"
_PORTS = {"grpc": 8500, "rest": 8501}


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
    return shlex.join(["curl", url, "-d", rest_body(request)])


def rest_body(request: Request) -> str:
    """Returns a request of text or of ids as the JSON that the REST API takes."""
    columns = {name: array.tolist() for name, array in request.inputs.items()}
    instances = [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
    return json.dumps({"instances": instances}, default=bytes.decode)


def _model_name(export_dir: str) -> str:
    folder = os.path.basename(os.path.abspath(export_dir))
    return re.sub(r"[^\w-]", "_", folder, flags=re.ASCII) or "xlnet"
