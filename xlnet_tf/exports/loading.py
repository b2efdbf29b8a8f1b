"""From a model on disk to its endpoint."""

from collections.abc import Collection

from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.exports.backbone import BackboneEndpoint
from xlnet_tf.exports.endpoint import Endpoint, LogitsEndpoint
from xlnet_tf.exports.fill_mask import FillMaskEndpoint
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.inference.export_folder import SAVED_MODEL
from xlnet_tf.inference.loading import is_language_model, text_handling
from xlnet_tf.inference.options import FillOptions, GeneratorSettings, VectorSettings
from xlnet_tf.options import Values
from xlnet_tf.task import Task

_FILL_SETTINGS = ("preamble", "num_candidates")


def load_endpoint(
    source: ModelSource, task: Task | None, options: ExportOptions, given: Values
) -> Endpoint:
    """Returns the endpoint of a model, with the `given` settings changed."""
    if task:
        return (task.endpoint_type() or LogitsEndpoint)(task, source, options)
    of_vectors = VectorSettings.rules()
    _refuse_others(given, {*of_vectors, "normalize", *_FILL_SETTINGS}, "a backbone without a head")
    own = {name: value for name, value in given.items() if name in of_vectors}
    settings, tokenizer = text_handling(source, VectorSettings, own)

    serves_text = options.format == SAVED_MODEL and not (options.backbone_only or options.ids_only)
    fill_mask = None
    if serves_text and is_language_model(source):
        reading = GeneratorSettings.from_dict({**given, "max_seq_length": settings.max_seq_length})
        num_candidates = FillOptions.from_dict(given).num_candidates
        fill_mask = FillMaskEndpoint(source, options, tokenizer, reading, num_candidates)
    else:
        without = "an export without fill_mask, which needs a language model's head and text"
        _refuse_others(given, {*of_vectors, "normalize"}, without)
    normalize = bool(given.get("normalize"))
    return BackboneEndpoint(source, options, tokenizer, settings, normalize, fill_mask)


def _refuse_others(given: Values, known: Collection[str], model: str) -> None:
    for name in given:
        if name not in known:
            raise XLNetError(f"{flag(name)} does not apply to {model}.")
