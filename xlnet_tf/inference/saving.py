"""From a classifier that Keras trained to a model folder."""

import os
from collections.abc import Iterable

from xlnet_tf import files
from xlnet_tf.checkpoints import folder, keras_files
from xlnet_tf.checkpoints.about import About, write_about
from xlnet_tf.checkpoints.weights import merged_arrays
from xlnet_tf.errors import XLNetError
from xlnet_tf.tasks.classification.long_text import LongTextClassifier
from xlnet_tf.tasks.classification.model import Label, XLNetClassifier, checked_settings
from xlnet_tf.text.tokenizer import XLNetTokenizer


def save(
    classifier: XLNetClassifier,
    model_dir: files.Path,
    tokenizer: XLNetTokenizer | None = None,
    labels: Iterable[Label] | None = None,
    *,
    max_seq_length: int | None = None,
    pair: bool | None = None,
    is_regression: bool | None = None,
    multi_label: bool | None = None,
    predict_threshold: float | None = None,
) -> None:
    """Writes a Keras-trained classifier as a model folder, for `load`, exports and all commands.

    >>> xlnet_tf.save(classifier, "reviews", tokenizer=tokenizer, labels=["bad", "good"])
    >>> xlnet_tf.load("reviews").predict(["A fine film."])

    What is not given is the classifier's own. The optimizer's state is not saved, and LoRA's
    adapters are merged.

    Args:
        classifier: An `XLNetClassifier`, or an `xlnet_tf.hub.XLNetTextClassifier`.
        model_dir: A new or empty folder. After a failure it is empty.
        tokenizer: The one that made the training inputs. A keras-nlp classifier has its own.
        labels: The classes' names, in the order of the logits. Without any, they are numbered.
        max_seq_length: The length at which the training inputs were cut.
        pair: Whether an example has two texts. If that is unknown, each input to `predict` decides,
            and an export reads single texts.
        is_regression: Whether the output is a number, as a single output is by default.
        multi_label: Whether any number of classes may apply, as with a sigmoid activation.
        predict_threshold: With two classes, by how much the second's logit must lead. With
            `multi_label`, the logit above which a class applies.
    """
    _check_is_ours(classifier)
    if not isinstance(model_dir, str | os.PathLike) or not os.fspath(model_dir):
        raise XLNetError(f"model_dir must be the path of a folder, not {model_dir!r:.80}.")
    tokenizer = _plain_tokenizer(classifier, tokenizer)
    given = {
        "uncased": bool(tokenizer.uncased),
        "keep_accents": bool(tokenizer.keep_accents),
        "labels": labels,
        "max_seq_length": max_seq_length,
        "pair": pair,
        "multi_label": multi_label,
        "predict_threshold": predict_threshold,
    }
    given = {name: value for name, value in given.items() if value is not None}
    config = classifier.get_config() | checked_settings(classifier.num_classes, **given)
    if isinstance(classifier, LongTextClassifier):
        config |= keras_files.long_text_settings(config)

    settings = keras_files.stored_task(config).settings
    if is_regression is not None and is_regression == bool(settings["labels"]):
        raise XLNetError(
            f"is_regression={is_regression} contradicts this head. A regression has one output, "
            "no labels and no multi_label, and nothing else is one."
        )
    if multi_label is not None and multi_label != settings["multi_label"]:
        raise XLNetError("multi_label=False contradicts this head's sigmoid activation.")
    weights = merged_arrays(classifier)
    with folder.filling(target := os.path.expanduser(model_dir), "model_dir"):
        write_about(target, About())
        keras_files.write_model(target, config, weights, tokenizer.vocabulary)


def _check_is_ours(classifier: XLNetClassifier) -> None:
    if not isinstance(classifier, XLNetClassifier):
        raise XLNetError(f"save takes an XLNetClassifier, not {classifier!r:.80}.")
    for model in (classifier, classifier.backbone):
        if not type(model).call.__module__.startswith("xlnet_tf."):
            raise XLNetError(
                f"{type(model).__name__} has its own `call`, which a model folder cannot express. "
                "Keep it in Keras's format, with `classifier.save`."
            )


def _plain_tokenizer(classifier: XLNetClassifier, given: object) -> XLNetTokenizer:
    if given is None:
        given = getattr(getattr(classifier, "preprocessor", None), "tokenizer", None)
    tokenizer = getattr(given, "plain", given)  # keras-nlp's wraps ours.
    if not isinstance(tokenizer, XLNetTokenizer):
        raise XLNetError(
            f"tokenizer must be the XLNetTokenizer that made the model's inputs, not {given!r:.80}."
        )
    tokenizer.check_fits(classifier.backbone.config.n_token)
    return tokenizer
