"""The requests in docs/guide/serving.md, sent to a Session in place of the network."""

import base64
import json
import os
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2

from tests.docs.pages import DOCS, blocks, command_lines
from xlnet_tf.exports.client import Request, docker_line, serialized_examples

BLOCKS = blocks(DOCS / "guide/serving.md")
LINES = [words for b in BLOCKS if b.language == "bash" for words in command_lines(b.code)]


def request_in(text, loaded):
    """Returns the request that a REST body stands for."""
    body = json.loads(text, object_hook=lambda o: base64.b64decode(o["b64"]) if "b64" in o else o)
    signature = body.get("signature_name", "serving_default")
    if "examples" in body:
        return Request(signature, {"inputs": serialized_examples(body["examples"])})
    rows = body.get("instances")
    columns = {name: [row[name] for row in rows] for name in rows[0]} if rows else body["inputs"]
    wanted = loaded.meta_graph.signature_def[signature].inputs
    assert columns.keys() == set(wanted)
    return Request(signature, {n: tf.constant(columns[n], wanted[n].dtype).numpy() for n in wanted})


def test_the_first_docker_line_is_the_printed_one(monkeypatch):
    monkeypatch.setenv("PWD", os.getcwd())
    lines = [words for b in BLOCKS if b.language == "bash" for words in command_lines(b.code)]
    [printed] = command_lines(docker_line("exports/sst-2"))
    assert next(words for words in lines if words[0] == "docker") == printed


def test_each_curl_line_is_answered(exported):
    ask, curls = exported("multi_label").ask, [words for words in LINES if words[0] == "curl"]
    assert len(curls) == 3
    for _, url, _, body in curls:
        request = request_in(body, ask)
        method = ask.meta_graph.signature_def[request.signature].method_name
        assert method == f"tensorflow/serving/{url.rpartition(':')[2]}"
        assert {len(rows) for rows in ask(request).values()} == {1}


def test_both_clients_get_the_same_answers(exported):
    ask, names = exported("backbone").ask, {}

    def predict(proto, timeout):
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in proto.inputs.items()}
        wanted = ask.meta_graph.signature_def[proto.model_spec.signature_name].inputs
        assert {n: t.dtype for n, t in proto.inputs.items()} == {n: wanted[n].dtype for n in wanted}
        outputs = ask(Request(proto.model_spec.signature_name, inputs))
        tensors = {name: tf.make_tensor_proto(rows) for name, rows in outputs.items()}
        return predict_pb2.PredictResponse(outputs=tensors)

    def post(url, text, timeout):
        outputs = {name: rows.tolist() for name, rows in ask(request_in(text, ask)).items()}
        return mock.Mock(json=lambda: {"outputs": outputs})

    with mock.patch("grpc.insecure_channel"):
        exec(next(block.code for block in BLOCKS if "def tour" in block.code), names)
    names |= {"stub": mock.Mock(Predict=predict), "requests": mock.Mock(post=post)}
    by_grpc, by_rest = (names["tour"](names[client]) for client in ("by_grpc", "by_rest"))
    for title, outputs in by_grpc.items():
        assert {name: rows.tolist() for name, rows in outputs.items()} == by_rest[title]
    assert by_grpc["memory"]["memory_mask"].sum() > by_grpc["text"]["memory_mask"].sum() > 0
    np.testing.assert_allclose(
        by_grpc["examples"]["pooled"], by_grpc["pooled"]["pooled"], atol=1e-6
    )
