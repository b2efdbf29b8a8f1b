"""The head for classes and for regression."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

import keras
import numpy as np
from keras import ops

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import refuse_lacking
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.base import Tensor
from xlnet_tf.model.headed import HeadedModel, head_inputs
from xlnet_tf.model.layers import Dense
from xlnet_tf.model.options import BackboneOptions
from xlnet_tf.model.summary import Summary
from xlnet_tf.options import checked_given
from xlnet_tf.tasks.classification.options import ClassificationOptions
from xlnet_tf.text.options import PRETRAINED_LENGTH

Classifier = TypeVar("Classifier", bound="XLNetClassifier")
Label = str | int | np.integer

_OF_ANY_HEAD = ("summary_type", "use_summ_proj", "max_seq_length")
"""Stored settings that a new head inherits."""
OF_OUTPUTS = ("labels", "label_type", "is_regression", "target_mean", "target_std")
"""Stored settings that hold only for a head of the same size."""
_OF_TRAINED_HEAD = ("head_scope", "multi_label", "pair", "predict_threshold", *OF_OUTPUTS)
_OF_BACKBONE = ("model_config_path", "keep_layers", *BackboneOptions.rules())


@keras.saving.register_keras_serializable("xlnet_tf")
class XLNetClassifier(HeadedModel):
    """Maps what `tokenizer(texts)` gives to float32 logits [B, C].

    >>> classifier = XLNetClassifier.from_checkpoint("xlnet-base-cased", num_classes=2)
    >>> loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    >>> classifier.compile(keras.optimizers.Adam(2e-5), loss)
    >>> classifier.fit(tokenizer(["A fine film.", "A waste."]), np.array([1, 0]))
    >>> xlnet_tf.save(classifier, "reviews", tokenizer=tokenizer, labels=["bad", "good"])

    Inputs, each [B, T], of which only the first is required. An unknown one is refused.
        token_ids, or transformers' `input_ids`.
        embeddings, or `inputs_embeds`: [B, T, D], in place of the ids.
        segment_ids, or `token_type_ids`.
        padding_mask, or `attention_mask`: true for real tokens. Of two masks, both must be.

    Args:
        backbone: The model below the head.
        num_classes: C; 1 for regression.
        head_scope: In a checkpoint, the last layer is `model/<head_scope>/logit`.
        summary_type: How a row becomes one vector: last, first, mean or attn.
        use_summ_proj: Whether that vector passes through a tanh layer.
        labels: The classes' names, in the order of the logits.
        label_type: "str", "int" or "bool": what a saved model answers with. By default, what
            `labels` are.
        max_seq_length, pair, is_regression, multi_label, predict_threshold: As for
            `xlnet_tf.save`, which takes them from here. They do not change the logits.
        target_mean, target_std: For a regression on large numbers, those of each target. The
            outputs are multiplied by the one and moved by the other, so the weights stay small.
        **kwargs: Keras's `name` and `trainable`.

    Attributes:
        labels: The classes' names as strings; none if they were never named.
        max_seq_length: The length to give the tokenizer, for the rows that `xlnet_tf.load` reads.
    """

    _options: tuple[str, ...] = (*_OF_ANY_HEAD, *_OF_TRAINED_HEAD, "name", "trainable")
    """What `from_checkpoint` hands to the constructor."""

    def __init__(
        self,
        backbone: XLNetBackbone,
        num_classes: int,
        head_scope: str = "classification",
        summary_type: str = "last",
        use_summ_proj: bool = True,
        *,
        labels: Iterable[Label] | None = None,
        label_type: str | None = None,
        max_seq_length: int = ClassificationOptions.max_seq_length,
        pair: bool | None = None,
        is_regression: bool = False,
        multi_label: bool = False,
        predict_threshold: float = 0.0,
        target_mean: Sequence[float] = (),
        target_std: Sequence[float] = (),
        **kwargs: Any,
    ) -> None:
        if not isinstance(num_classes, int | np.integer) or num_classes < 1:
            raise XLNetError(f"num_classes must be at least 1, not {num_classes!r}.")
        settings = checked_settings(
            num_classes,
            labels=labels,
            label_type=label_type,
            max_seq_length=max_seq_length,
            pair=pair,
            multi_label=multi_label,
            predict_threshold=predict_threshold,
        )
        head_config = {
            "num_classes": int(num_classes),
            "head_scope": head_scope,
            "summary_type": summary_type,
            "use_summ_proj": bool(use_summ_proj),
        }
        mean, std = (tuple(np.ravel(x).astype(float).tolist()) for x in (target_mean, target_std))
        if (mean or std) and not len(mean) == len(std) == num_classes:
            raise XLNetError(f"target_mean and target_std need {num_classes} number(s) each.")
        head_config |= {"target_mean": mean, "target_std": std} if std else {}
        head_config |= {"is_regression": True} if is_regression else {}
        super().__init__(backbone, head_config | settings, **kwargs)
        self.target_mean, self.target_std = mean, std
        self.num_classes = int(num_classes)
        self.labels: tuple[str, ...] = settings["labels"]
        self.max_seq_length: int = settings["max_seq_length"]
        self.pooling = Summary(backbone, summary_type, use_summ_proj)
        scope = backbone.scope / f"model/{head_scope}/logit"
        self.logit = Dense(scope, backbone.config.d_model, self.num_classes)

    @classmethod
    def from_checkpoint(
        cls: type[Classifier],
        path: files.Path,
        num_classes: int | None = None,
        dtype: str | keras.DTypePolicy | None = None,
        **options: Any,
    ) -> Classifier:
        """Loads a trained classifier with its head, or any model under a new head.

        >>> trained = XLNetClassifier.from_checkpoint("runs/sst-2")
        >>> new = XLNetClassifier.from_checkpoint("runs/sst-2", num_classes=5, dropout=0.2)

        Args:
            path: Any name of a model, such as "xlnet-base-cased", a folder or a `.keras` file.
            num_classes: The outputs of a new head. Where there is no trained head, `labels` is
                enough.
            dtype: A Keras precision policy, such as "mixed_bfloat16".
            **options: Those of the constructor and of `XLNetBackbone.from_checkpoint`.
                `summary_type`, `use_summ_proj`, `clamp_len` and `max_seq_length` default to the
                model's own, also under a new head.
        """
        for name in options.keys() - {*cls._options, *_OF_BACKBONE}:
            raise unknown("option", name, [*cls._options, *_OF_BACKBONE])
        for_backbone = {name: options.pop(name) for name in _OF_BACKBONE if name in options}
        source, labels = ModelSource.open(path), _listed(options.pop("labels", None))
        stored = source.settings

        is_classifier = source.task is not None and source.task.kind == "classification"
        keeps_head = num_classes is None and is_classifier
        if keeps_head:
            labels = _trained_labels(path, stored, label_names(labels))
        elif num_classes is None and not labels:
            refuse_lacking(source.checkpoint.folder, "head")
            raise XLNetError(
                f"{path} has no classifier's task.json. Give num_classes for a new head."
            )
        names = (*_OF_ANY_HEAD, *_OF_TRAINED_HEAD) if keeps_head else _OF_ANY_HEAD
        inherited = {name: stored[name] for name in names if name in stored}
        if keeps_head:
            inherited.setdefault("max_seq_length", PRETRAINED_LENGTH)

        backbone = cls.backbone_cls.from_checkpoint(
            source.checkpoint.prefix, **{"query_stream": False, "dtype": dtype, **for_backbone}
        )
        num_outputs = len(labels) or stored.get("num_outputs", 1)
        num_outputs = num_outputs if num_classes is None else num_classes
        classifier = cls(backbone, num_outputs, **{**inherited, **options, "labels": labels})
        if keeps_head:
            classifier._restore_head(source.checkpoint)
        return classifier

    def call(
        self, inputs: Mapping[str, Tensor], training: bool | None = None, seed: Tensor | None = None
    ) -> Tensor:
        seed = self.backbone.dropout_seed(seed, training)
        outputs = self._read(head_inputs(inputs), seed, self.logit)
        if not self.target_std:
            return outputs
        mean, std = np.array([self.target_mean, self.target_std], np.float32)
        return outputs * std + mean

    def pooled(self, inputs: Mapping[str, Tensor], training: bool = False) -> Tensor:
        """Returns the vector of each row from which its logits are made, float32 [B, d_model].

        It is the summary with its projection, as `get_pooled_out()` gave it in the 2019 code. The
        releases hold no projection, so a new head's is random until it is trained.

        >>> vectors = classifier.pooled(tokenizer(["A fine film."]))

        Args:
            inputs: As for calling the model.
            training: Whether to apply dropout.
        """
        return self._read(head_inputs(inputs), self.backbone.dropout_seed(None, training), None)

    def export(
        self,
        filepath: files.Path,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        input_signature: Sequence[Mapping[str, keras.InputSpec]] | None = None,
        **kwargs: Any,
    ) -> None:
        """Keras's `export`, by default for what `tokenizer(texts)` gives, of any batch and length.

        On JAX the length is `max_seq_length`. For an export that reads raw text, `xlnet_tf.save`
        the model and export its folder.

        >>> classifier.export("exported")
        >>> exported = tf.saved_model.load("exported")
        >>> logits = exported.serve(tokenizer(["A fine film."]))
        """
        dtypes = {"token_ids": "int32", "segment_ids": "int32", "padding_mask": "bool"}
        if not self.backbone.options.segments:
            del dtypes["segment_ids"]
        # JAX would take each input's open length for a different one.
        shape = (None, None if keras.backend.backend() == "tensorflow" else self.max_seq_length)
        specs = {name: keras.InputSpec(dtype, shape, name=name) for name, dtype in dtypes.items()}
        super().export(filepath, format, verbose, input_signature or [specs], **kwargs)

    def get_config(self) -> dict[str, Any]:
        current = {"labels": self.labels, "max_seq_length": self.max_seq_length}
        config = super().get_config()
        current["label_type"] = config["label_type"]
        return config | checked_settings(self.num_classes, **current)

    def _read(self, text: Mapping[str, Tensor], seed: Tensor | None, top: Dense | None) -> Tensor:
        """Returns each row's summary in float32, after the layer `top` if there is one."""
        vectors = self.pooling.of(self.backbone, text, seed)
        return ops.cast(vectors if top is None else top(vectors), "float32")


def checked_settings(num_classes: int, **settings: Any) -> dict[str, Any]:
    """Returns some `ClassificationOptions` as plain Python values, if they fit the head."""
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in settings.items()}
    if "labels" in plain:
        labels = _listed(plain["labels"])
        plain["labels"] = label_names(labels)
        plain["label_type"] = _type_of(labels, plain.get("label_type"))
        if labels and len(labels) != num_classes:
            raise XLNetError(f"There are {len(labels)} labels for {num_classes} outputs.")
    checked_given(plain, ClassificationOptions.rules())
    return plain


def label_names(labels: Iterable[Label] | None) -> tuple[str, ...]:
    """Returns the names of classes as a model folder stores them."""
    names = tuple(map(str, _listed(labels)))
    if len(set(names)) < len(names):
        raise XLNetError(f"labels must name each class once, not {list(names)!r:.60}.")
    return names


def _listed(labels: Iterable[Label] | None) -> tuple[Label, ...]:
    if labels is None:
        return ()
    if isinstance(labels, str | bytes | Mapping | Set) or not np.iterable(labels):
        raise XLNetError(f"labels must be a list, in the order of the logits, not {labels!r:.60}.")
    listed = tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
    for label in listed:
        if not isinstance(label, str | int):
            raise XLNetError(f"A label must be a string or an integer, not {label!r:.60}.")
    return listed


def _type_of(labels: Sequence[Label], stated: str | None) -> str:
    """Returns the labels' own type; or for strings the `stated` one, if they spell its values."""
    types = {type(label) for label in labels}
    if types in ({int}, {bool}):
        return types.pop().__name__
    spelling = {"int": r"[-+]?\d+", "bool": "(?i)true|false"}.get(stated or "", r"(?s).*")
    return stated if stated and all(re.fullmatch(spelling, str(x)) for x in labels) else "str"


def _trained_labels(
    path: files.Path, stored: Mapping[str, Any], given: tuple[str, ...]
) -> tuple[str, ...]:
    if stored.get("mem_len"):
        raise XLNetError(f"{path} reads long texts in segments. Use xlnet_tf.load for it.")
    labels = tuple(stored.get("labels", ()))
    if given and given != labels:
        raise XLNetError(
            f"The head of {path} was trained for the labels {list(labels)!r:.80}. "
            f"Leave out labels to keep it, or add num_classes={len(given)} for a new one."
        )
    return labels
