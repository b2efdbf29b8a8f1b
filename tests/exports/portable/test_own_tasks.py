"""A task with its own head and encoding, and no endpoint, exports to every format."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import ops

from tests import support
from tests.exports.exports import assert_passes, text_request
from xlnet_tf import XLNetBackbone, XLNetError, XLNetTokenizer
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import write_description
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.data.rows import Padding
from xlnet_tf.exports import saved_model
from xlnet_tf.exports.checks import Check
from xlnet_tf.exports.client import Request, load_export
from xlnet_tf.exports.endpoint import LogitsEndpoint
from xlnet_tf.exports.options import ExportOptions, PortableOptions
from xlnet_tf.exports.portable.export import export_portable
from xlnet_tf.exports.signatures import with_length
from xlnet_tf.inference.predictor import Predictor
from xlnet_tf.inference.runtimes import open_runner
from xlnet_tf.model.fast.grid import pick
from xlnet_tf.model.layers import Dense
from xlnet_tf.task import TOKEN_AXES, Encoded, Task, text_inputs
from xlnet_tf.task_options import TaskOptions
from xlnet_tf.text.packing import fitted_row

INPUTS = [
    {"text": "the name of a class", "places": [1, 0, 2], "weight": 0.5},
    {"text": "A key, and 12 more.", "places": [3], "weight": -2.0},
]


class Head(keras.Model):
    def __init__(self, backbone):
        super().__init__()
        self.backbone = backbone
        self.scores = Dense(backbone.scope / "own", backbone.config.d_model, 2)

    def call(self, inputs):
        return self.scores(self.backbone(inputs)["hidden"])  # [B, T, 2]


class Plain(Task):
    """Its rows are a classifier's, and its answer is not its model's output."""

    kind = "own"
    losses = score = None

    def build_model(self, backbone):
        return Head(backbone)

    def encode(self, example, training=False):
        row, truncated = fitted_row([self.tokenizer.encode(example["text"])], self.max_length)
        return Encoded([row], truncated)

    def predict(self, model, batch):
        return {"scores": model(text_inputs(batch))[:, 0]}

    def decode(self, example, encoded, outputs):
        return {"scores": (2 * outputs[0]["scores"]).tolist()}


class WithoutLinks(Plain):
    def encode(self, example, training=False):
        return super().encode({"text": example["text"].replace("https://", "")})


class AtPlaces(Plain):
    """Reads a list of positions and a number, and carries a feature that its model ignores."""

    input_fields = ("text", "places", "weight")
    axes = TOKEN_AXES | {"places": "E", "weight": "", "count": ""}

    def sample_input(self, texts):
        return {"text": texts[0], "places": [0, 1, 0, 1], "weight": 1.5}

    def encode(self, example, training=False):
        encoded, places = super().encode(example), np.array(example["places"], np.int32)
        own = {"places": places, "weight": np.array(example["weight"], np.float32)}
        encoded.rows[0].update(own, count=np.array(len(places), np.int32))
        return encoded

    def predict(self, model, batch):
        at_places = pick(model(text_inputs(batch)), batch["places"])  # [B, E, 2]
        return {"scores": ops.tanh(at_places[:, :, 0]) * batch["weight"][:, None]}

    def decode(self, example, encoded, outputs):
        return {"scores": outputs[0]["scores"][: len(example["places"])].tolist()}


@pytest.fixture(scope="module")
def endpoint_of(tmp_path_factory, tiny_vocabulary):
    folder, config = tmp_path_factory.mktemp("own"), dataclasses.replace(support.TINY, n_layer=1)
    model = Head(XLNetBackbone(config, init_std=0.2, query_stream=False))
    Checkpoint.write(folder / "model.ckpt-1", named_weights(model))
    write_description(folder, config, tiny_vocabulary.read_bytes(), None)

    def make(task_type, format):
        task = task_type(TaskOptions(max_seq_length=32), XLNetTokenizer.from_file(tiny_vocabulary))
        options = ExportOptions(export_dir=str(tmp_path_factory.mktemp("export")), format=format)
        return LogitsEndpoint(task, ModelSource.open(folder), options)

    return make


def outputs_alone(endpoint, rows):
    batches = [{name: values[None] for name, values in row.items()} for row in rows]
    return [{"scores": endpoint.run_now(batch)["scores"][0]} for batch in batches]


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_its_own_features_go_through_onnx_and_litert(endpoint_of, format):
    endpoint = endpoint_of(AtPlaces, format)
    version = export_portable(endpoint, PortableOptions(), [])
    export = Predictor(endpoint.task, open_runner(version, endpoint.axes, 8))
    expected = outputs_alone(endpoint, [endpoint.encode(sample).rows[0] for sample in INPUTS])
    for answer, outputs in zip(export.predict(INPUTS), expected, strict=True):
        np.testing.assert_allclose(answer["scores"], outputs["scores"], atol=1e-5)

    many = [INPUTS[0] | {"places": [0] * 5}]
    if format == "onnx":
        assert len(export.predict(many)[0]["scores"]) == 5
    else:
        with pytest.raises(XLNetError, match=r"takes at most 4\. One in ONNX takes any width"):
            export.predict(many)


@pytest.mark.parametrize("task_type", [Plain, AtPlaces])
def test_a_saved_model_takes_its_rows_and_plain_ones_as_text(endpoint_of, task_type):
    endpoint = endpoint_of(task_type, "saved_model")
    rows = [endpoint.encode(sample).rows[0] for sample in INPUTS]
    requests = [Request("ids", with_length(Padding(endpoint.axes, 32).collate(rows)))]
    if task_type is Plain:
        requests.append(text_request([{"text": sample["text"]} for sample in INPUTS]))
    with load_export(saved_model.export(endpoint)) as ask:
        default = ask.meta_graph.signature_def["serving_default"]
        assert set(default.inputs) == set(requests[-1].inputs)
        for request in requests:
            outputs = ask(request)
            assert outputs.keys() - {"truncated"} == {"scores"}
            assert_passes(Check(request, outputs_alone(endpoint, rows)), outputs)


def test_a_task_that_cleans_its_text_is_not_served_as_if_it_did_not(endpoint_of):
    assert not endpoint_of(WithoutLinks, "saved_model").inputs


def test_a_task_that_takes_no_made_up_input_is_told_what_to_write(endpoint_of, monkeypatch):
    monkeypatch.delattr(AtPlaces, "sample_input")
    with pytest.raises(XLNetError, match="Give it a `sample_input`"):
        export_portable(endpoint_of(AtPlaces, "onnx"), PortableOptions(), [])


@pytest.mark.parametrize("format", ["onnx", "litert"])
def test_an_op_that_a_format_lacks_is_named(endpoint_of, format):
    class Odd(Plain):
        def predict(self, model, batch):
            return {"scores": tf.math.digamma(super().predict(model, batch)["scores"])}

    with pytest.raises(XLNetError, match="has the op Digamma, which this format lacks"):
        export_portable(endpoint_of(Odd, format), PortableOptions(), [])
