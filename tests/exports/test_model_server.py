"""A real `tensorflow_model_server`, on loopback, when one is on the PATH."""

import json
import os
import shutil
import socket
import subprocess
import time

import grpc
import numpy as np
import pytest
import requests
import tensorflow as tf
from tensorflow_serving.apis import prediction_service_pb2_grpc

from tests.exports.exports import assert_passes
from xlnet_tf.exports.checks import checks

SERVER = shutil.which("tensorflow_model_server")
SECONDS = 120

pytestmark = pytest.mark.skipif(not SERVER, reason="tensorflow_model_server is not on the PATH")


def free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


def wait_until_available(server, http, url):
    deadline = time.monotonic() + SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            if "AVAILABLE" in http.get(url, timeout=SECONDS).text:
                return
        except requests.ConnectionError:
            pass
        time.sleep(0.2)
    pytest.fail("The server did not load the export.")


def test_the_server_answers_by_rest_and_grpc(exported):
    endpoint, version, _, _ = exported("squad")
    all_checks = checks(endpoint)
    grpc_port, rest_port = free_ports()
    flags = [f"--port={grpc_port}", f"--rest_api_port={rest_port}", "--model_name=squad"]
    flags += ["--enable_batching", "--enable_per_model_batching_parameters"]
    server = subprocess.Popen([SERVER, *flags, f"--model_base_path={os.path.dirname(version)}"])
    url = f"http://127.0.0.1:{rest_port}/v1/models/squad"
    try:
        with requests.Session() as http:
            http.trust_env = False  # No proxy.
            wait_until_available(server, http, url)
            reply = http.post(f"{url}:predict", all_checks[0].request.rest_body(), timeout=SECONDS)
        rows = json.loads(reply.content)["predictions"]
        outputs = {name: np.array([row[name] for row in rows]) for name in rows[0]}
        outputs["answer"] = np.array([row["answer"].encode() for row in rows], object)
        assert_passes(all_checks[0], outputs)

        address, no_proxy = f"127.0.0.1:{grpc_port}", [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(address, no_proxy) as channel:
            predict = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict
            for check in all_checks:
                reply = predict(check.request.proto("squad"), SECONDS)
                assert_passes(check, {k: tf.make_ndarray(v) for k, v in reply.outputs.items()})
    finally:
        server.kill()
        server.wait()
