"""An endpoint as a SavedModel's signatures."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.data.rows import Batch
from xlnet_tf.exports.chunks import widened
from xlnet_tf.exports.endpoint import PREDICT, STRINGS, Endpoint, Forward, Variant
from xlnet_tf.exports.limits import Tensors, after, of_valid_shape, require, require_between
from xlnet_tf.exports.versions import without_paths
from xlnet_tf.inference.export_folder import Signature, TensorTypes

if TYPE_CHECKING:
    from xlnet_tf.text.graph import GraphTokenizer

Specs = Mapping[str, tf.TensorSpec]

DEFAULT = tf.saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY
IDS = "ids"
EXAMPLES = "examples"
WITH_MEMORY = {DEFAULT: "with_memory", IDS: "ids_with_memory"}
"""The signature that takes an endpoint's state as well, for each that returns it."""
API_EXAMPLES = tf.saved_model.CLASSIFY_INPUTS
"""What both the Classify and the Regress API call their serialized examples."""


def save(endpoint: Endpoint, folder: files.Path) -> dict[str, Signature]:
    """Returns the `inputs` and `outputs` of each signature, for the export's description."""
    root = tf.Module()
    # The bare variables: a Keras model kept here would not load in a Session.
    root.weights = [weight.value for weight in endpoint.model.weights]
    if endpoint.inputs:
        from xlnet_tf.text.graph import GraphTokenizer

        root.tokenizer = GraphTokenizer(without_paths(endpoint.tokenizer))
        signatures = _Signatures(endpoint).with_text(root.tokenizer)
    else:
        signatures = _Signatures(endpoint).without_text()
    functions = {key: signature.function for key, signature in signatures.items()}
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, os.fspath(folder), functions, options)
    _name_methods(folder, {k: s.method for k, s in signatures.items() if s.method != PREDICT})
    return {key: signature.described() for key, signature in signatures.items()}


def with_length(batch: Batch) -> Batch:
    """Returns a batch as the `ids` signature takes it: with `length` in place of the mask.

    A server that batches requests pads each tensor with its first element, which ruins a mask.
    """
    inputs = dict(batch)
    inputs["length"] = inputs.pop("padding_mask").sum(-1, dtype=np.int32)
    return inputs


class _Signature(NamedTuple):
    function: tf.types.experimental.ConcreteFunction
    method: str = PREDICT

    def described(self) -> Signature:
        def listed(tensors: Specs) -> TensorTypes:
            return {n: {"dtype": t.dtype.name, "shape": list(t.shape)} for n, t in tensors.items()}

        _, inputs = self.function.structured_input_signature
        return {"inputs": listed(inputs), "outputs": listed(self.function.structured_outputs)}


class _Signatures:
    """Each checks its request, answers it in chunks, and pads the answer if widths are fixed."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        # As functions, these are traced and stored once for all signatures.
        self._model = _function(endpoint.forward)
        self._forward = _function(functools.partial(endpoint.run, self._model))

    def without_text(self) -> dict[str, _Signature]:
        found = self._of_ids()
        found[DEFAULT] = found[IDS]
        for key, variant in self._endpoint.variants().items():
            if variant.fits_ids:
                forward = functools.partial(self._endpoint.run, variant.of(self._model))
                from_ids = functools.partial(self._from_ids, forward)
                found[key] = self._signature(from_ids, self._id_specs())
        return found

    def with_text(self, tokenizer: "GraphTokenizer") -> dict[str, _Signature]:
        endpoint, answer = self._endpoint, self._answer_function(tokenizer)
        from_text = _function(functools.partial(endpoint.read, answer))
        found = self._of_ids()
        found[DEFAULT] = self._signature(from_text, endpoint.inputs)
        found[EXAMPLES] = self._of_examples(from_text, EXAMPLES)
        if endpoint.state:
            specs = {**endpoint.inputs, **endpoint.state}
            found[WITH_MEMORY[DEFAULT]] = self._signature(from_text, specs)
        for key, variant in endpoint.variants().items():
            found[key] = self._of_variant(variant, answer)
        for key, companion in endpoint.companions.items():
            own = _Signatures(companion)
            found[key] = own._of_variant(Variant(), own._answer_function(tokenizer))
        return found

    def _of_ids(self) -> dict[str, _Signature]:
        from_ids, specs = functools.partial(self._from_ids, self._forward), self._id_specs()
        found = {IDS: self._signature(from_ids, specs)}
        if state := self._endpoint.state:
            found[WITH_MEMORY[IDS]] = self._signature(from_ids, {**specs, **state})
        return found

    def _of_examples(self, from_text: Forward, name: str) -> _Signature:
        return self._signature(
            lambda inputs: from_text(self._parsed(inputs[name])), {name: STRINGS}
        )

    def _of_variant(self, variant: Variant, answer: Forward) -> _Signature:
        def from_text(inputs: Tensors) -> Tensors:
            return self._endpoint.read(variant.of(answer), variant.inputs(inputs))

        if variant.method == PREDICT:
            more = dict.fromkeys(variant.more_inputs, tf.TensorSpec([None], tf.int32))
            return self._signature(from_text, self._endpoint.inputs | more)
        return self._of_examples(from_text, API_EXAMPLES)._replace(method=variant.method)

    def _signature(self, function: Forward, specs: Specs) -> _Signature:
        endpoint = self._endpoint
        letters = {**endpoint.axes, "length": endpoint.axes["padding_mask"][:-1]}
        axes = {name: "B" + letters.get(name, "") for name in specs}

        def signature(**inputs: tf.Tensor) -> Tensors:
            inputs = of_valid_shape({name: inputs[name] for name in specs}, axes, endpoint.limits)
            outputs = function(after(endpoint.refusals(inputs), inputs))
            return self._at_fixed_widths(outputs) if endpoint.options.fixed_widths else outputs

        named = {name: tf.TensorSpec.from_spec(spec, name) for name, spec in specs.items()}
        return _Signature(_function(signature).get_concrete_function(**named))

    def _answer_function(self, tokenizer: "GraphTokenizer") -> Forward:
        endpoint = self._endpoint

        def answer(inputs: Tensors) -> Tensors:
            state = {name: inputs[name] for name in endpoint.state if name in inputs}
            return endpoint.answer(inputs, tokenizer, lambda batch: self._forward(batch | state))

        return _function(answer)

    def _from_ids(self, forward: Forward, inputs: Tensors) -> Tensors:
        """Whatever lies beyond a row's `length` is neither checked nor read."""
        axes = self._endpoint.axes
        real = tf.sequence_mask(inputs["length"], tf.shape(inputs["token_ids"])[-1])
        batch = {"padding_mask": real} | {
            name: tf.where(real, value, tf.zeros_like(value))
            if axes[name] == axes["padding_mask"]
            else value
            for name, value in inputs.items()
            if name != "length"
        }
        return forward(after(self._id_refusals(batch["token_ids"], inputs["length"]), batch))

    def _id_refusals(self, token_ids: tf.Tensor, length: tf.Tensor) -> Iterator[tf.Operation]:
        least, shape = self._endpoint.least_length, tf.shape(token_ids)
        has_ids = (shape[0] == 0) | (tf.size(token_ids) > 0)
        yield require(has_ids, "token_ids must have an id in each row, and has the shape", shape)
        rule = f"length must be from {least} to the width of token_ids"
        yield require_between(length, least, shape[-1], rule)
        last = self._endpoint.tokenizer.vocabulary_size - 1
        yield require_between(token_ids, 0, last, f"token_ids must be from 0 to {last}")

    def _id_specs(self) -> Specs:
        row = with_length(self._endpoint.encode(self._endpoint.samples()[0]).rows[0])
        return {name: tf.TensorSpec([None] * (1 + v.ndim), v.dtype) for name, v in row.items()}

    def _parsed(self, examples: tf.Tensor) -> Tensors:
        specs, most = self._endpoint.inputs, self._endpoint.limits.options
        one, several = tf.io.FixedLenFeature([], tf.string), tf.io.RaggedFeature(tf.string)
        features = {name: one if spec.shape.rank == 1 else several for name, spec in specs.items()}
        parsed = tf.io.parse_example(examples, features)
        for name, lists in parsed.items():
            if features[name] is several:  # Checked first, as one long list widens every row.
                rule = f"{name} may have at most {most} options a row"
                with tf.control_dependencies([require_between(lists.row_lengths(), 0, most, rule)]):
                    parsed[name] = lists.to_tensor()
        return parsed

    def _at_fixed_widths(self, outputs: Tensors) -> Tensors:
        endpoint, fixed = self._endpoint, dict(outputs)
        for name, rows in outputs.items():
            if not rows.shape[1:].is_fully_defined():
                widths = [size or endpoint.widest(name) for size in rows.shape[1:]]
                padded = widened(rows, widths, endpoint.fills.get(name))
                fixed[name] = tf.ensure_shape(padded, [None, *widths])
        return fixed


def _function(function: Callable[..., Tensors]) -> tf.types.experimental.PolymorphicFunction:
    return tf.function(function, autograph=False)


def _name_methods(folder: files.Path, methods: dict[str, str]) -> None:
    """`tf.saved_model.save` marks every signature as one for the Predict API."""
    if methods:
        saved = tf.compat.v1.saved_model.signature_def_utils.MethodNameUpdater(os.fspath(folder))
        for key, method in methods.items():
            saved.replace_method_name(key, method)
        saved.save()
