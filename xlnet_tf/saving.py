"""From a classifier or a backbone that Keras trained to a model folder."""

import inspect
import os
from collections.abc import Iterable

from xlnet_tf import files
from xlnet_tf.checkpoints import folder, keras_files
from xlnet_tf.checkpoints.about import About, write_about
from xlnet_tf.checkpoints.weights import merged_arrays
from xlnet_tf.errors import XLNetError
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.tasks.classification.long_text import LongTextClassifier
from xlnet_tf.tasks.classification.model import Label, XLNetClassifier, checked_settings
from xlnet_tf.text.tokenizer import XLNetTokenizer


def save(
    classifier: XLNetClassifier | XLNetBackbone,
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
    """Writes a Keras-trained model as a model folder, for `load`, exports and all commands.

    >>> xlnet_tf.save(classifier, "reviews", tokenizer=tokenizer, labels=["bad", "good"])
    >>> xlnet_tf.load("reviews").predict(["A fine film."])

    What is not given is the classifier's own. The optimizer's state is not saved, and LoRA's
    adapters are merged. A backbone takes only a `tokenizer`. Its folder is like a release's: it
    gives vectors, and fine-tuning can start from it.

    Args:
        classifier: An `XLNetClassifier`, a bare `XLNetBackbone`, or their like in `xlnet_tf.hub`.
        model_dir: A new or empty folder. After a failure it is empty.
        tokenizer: The one that made the training inputs. A keras-nlp classifier has its own.
        labels: The classes' names, in the order of the logits. Integers and booleans come back as
            such. Without any, the names are "0", "1" and so on.
        max_seq_length: The length at which the training inputs were cut.
        pair: Whether an example has two texts. If that is unknown, each input to `predict` decides,
            and an export reads single texts.
        is_regression: Whether the output is a number, as a single output is by default.
        multi_label: Whether any number of classes may apply, as with a sigmoid activation.
        predict_threshold: With two classes, by how much the second's logit must lead. With
            `multi_label`, the logit above which a class applies.
    """
    backbone = _checked_backbone(model := classifier)
    if not isinstance(model_dir, str | os.PathLike) or not os.fspath(model_dir):
        raise XLNetError(f"model_dir must be the path of a folder, not {model_dir!r:.80}.")
    tokenizer = _plain_tokenizer(model, tokenizer)
    tokenizer.check_fits(backbone.config.n_token)
    of_head: dict[str, object] = {
        "labels": labels,
        "max_seq_length": max_seq_length,
        "pair": pair,
        "is_regression": is_regression,
        "multi_label": multi_label,
        "predict_threshold": predict_threshold,
    }
    given = {name: value for name, value in of_head.items() if value is not None}
    if model is backbone and given:
        raise XLNetError(f"{min(given)} is for a classifier, and a backbone has no head.")
    config = model.get_config() if model is backbone else _classifier_config(model, given)
    config |= {"uncased": bool(tokenizer.uncased), "keep_accents": bool(tokenizer.keep_accents)}
    keras_files.stored_task(config)  # Refuses what a folder cannot express.
    weights = merged_arrays(model)
    with folder.filling(target := os.path.expanduser(model_dir), "model_dir"):
        write_about(target, About())
        keras_files.write_model(target, config, weights, tokenizer.vocabulary)


def _classifier_config(classifier: XLNetClassifier, given: dict[str, object]) -> dict[str, object]:
    """Returns Keras's config of a classifier, with what the caller says of its head."""
    is_regression = given.pop("is_regression", None)
    config = classifier.get_config() | checked_settings(classifier.num_classes, **given)
    if isinstance(classifier, LongTextClassifier):
        config |= keras_files.long_text_settings(config)
    if is_regression and classifier.num_classes > 1:
        config["is_regression"] = True
    settings = keras_files.stored_task(config).settings
    if is_regression is not None and is_regression == bool(settings["labels"]):
        raise XLNetError(
            f"is_regression={is_regression} contradicts this head. A regression has no labels and "
            "no multi_label, and a single output without those is one."
        )
    if given.get("multi_label", settings["multi_label"]) != settings["multi_label"]:
        raise XLNetError("multi_label=False contradicts this head's sigmoid activation.")
    return config


def _checked_backbone(model: XLNetClassifier | XLNetBackbone) -> XLNetBackbone:
    if not isinstance(model, XLNetClassifier | XLNetBackbone):
        raise XLNetError(f"save takes an XLNetClassifier or an XLNetBackbone, not {model!r:.80}.")
    backbone = model if isinstance(model, XLNetBackbone) else model.backbone
    for part in (model, backbone):
        if not inspect.getattr_static(type(part), "call").__module__.startswith("xlnet_tf."):
            raise XLNetError(
                f"{type(part).__name__} has its own `call`, which a model folder cannot express. "
                "Keep it in Keras's format, with its `save` method."
            )
    return backbone


def _plain_tokenizer(model: object, given: object) -> XLNetTokenizer:
    if given is None:
        given = getattr(getattr(model, "preprocessor", None), "tokenizer", None)
    tokenizer = getattr(given, "plain", given)  # keras-nlp's wraps ours.
    if not isinstance(tokenizer, XLNetTokenizer):
        raise XLNetError(
            f"tokenizer must be the XLNetTokenizer that made the model's inputs, not {given!r:.80}."
        )
    return tokenizer
