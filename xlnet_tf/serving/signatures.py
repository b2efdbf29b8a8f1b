"""An endpoint as a SavedModel's signatures."""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.data.rows import Axes, Batch
from xlnet_tf.serving.endpoints.endpoint import STRINGS, Endpoint, Tensors

DEFAULT = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
IDS = "ids"
EXAMPLES = "examples"
WITH_MEMORY = {DEFAULT: "with_memory", IDS: "ids_with_memory"}
"""The signature that takes an endpoint's state as well, for each that returns it."""

Specs = Mapping[str, tf.TensorSpec]


def save(endpoint: Endpoint, folder: files.Path, ids_only: bool) -> None:
    root = tf.Module()
    # The bare variables: a Keras model kept here would not load in a Session.
    root.weights = [weight.value for weight in endpoint.model.weights]
    # As functions, `forward` and `from_text` are stored once for all signatures.
    forward = tf.function(endpoint.forward, autograph=False)

    def from_ids(inputs: Tensors, state: Tensors) -> Tensors:
        return forward(_with_mask(inputs, endpoint.axes) | state)

    @tf.function(autograph=False)
    def from_text(inputs: Tensors, state: Tensors) -> Tensors:
        return endpoint.answer(inputs, root.tokenizer, lambda batch: forward(batch | state))

    def from_examples(inputs: Tensors, state: Tensors) -> Tensors:
        return from_text(_parse(inputs[EXAMPLES], endpoint.inputs), state)

    functions: dict[str, tuple[Callable, Specs]] = {IDS: (from_ids, _id_specs(endpoint))}
    if not ids_only:
        from xlnet_tf.text.graph import GraphTokenizer

        root.tokenizer = GraphTokenizer(endpoint.tokenizer)
        functions[DEFAULT] = from_text, endpoint.inputs
        functions[EXAMPLES] = from_examples, {EXAMPLES: STRINGS}
    signatures = {}
    for key, (function, specs) in functions.items():
        signatures[key] = _trace(function, specs, {})
        if endpoint.state and key in WITH_MEMORY:
            signatures[WITH_MEMORY[key]] = _trace(function, specs, endpoint.state)
    signatures.setdefault(DEFAULT, signatures[IDS])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, os.fspath(folder), signatures, options)


def with_length(batch: Batch) -> Batch:
    """Returns a batch as the `ids` signature takes it: with `length` in place of the mask.

    A server that batches requests pads each tensor with its first element, which ruins a mask.
    """
    inputs = dict(batch)
    inputs["length"] = inputs.pop("padding_mask").sum(-1, dtype=np.int32)
    return inputs


def _with_mask(inputs: Tensors, axes: Axes) -> Tensors:
    real = tf.sequence_mask(inputs["length"], tf.shape(inputs["token_ids"])[-1])
    return {"padding_mask": real} | {
        name: tf.where(real, value, tf.zeros_like(value))
        if axes[name] == axes["padding_mask"]
        else value
        for name, value in inputs.items()
        if name != "length"
    }


def _id_specs(endpoint: Endpoint) -> Specs:
    row = with_length(endpoint.rows(endpoint.samples()[0])[0])
    return {name: tf.TensorSpec([None] * (1 + v.ndim), v.dtype) for name, v in row.items()}


def _parse(examples: tf.Tensor, specs: Specs) -> Tensors:
    one = tf.io.FixedLenFeature([], tf.string)
    several = tf.io.FixedLenSequenceFeature([], tf.string, allow_missing=True)
    features = {name: one if spec.shape.rank == 1 else several for name, spec in specs.items()}
    parsed = tf.io.parse_example(examples, features)
    return {name: parsed[name] for name in specs}


def _trace(function: Callable[[Tensors, Tensors], Tensors], specs: Specs, state: Specs) -> Any:
    def signature(**inputs: tf.Tensor) -> Tensors:
        return function(*({name: inputs[name] for name in group} for group in (specs, state)))

    named = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in {**specs, **state}.items()}
    return tf.function(signature, autograph=False).get_concrete_function(**named)
