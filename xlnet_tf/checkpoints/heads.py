"""Heads as others store them: transformers, Keras's files, and the 2019 code.

Each task describes its own, and `register` makes them known to the readers of those formats.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values

Shapes = Mapping[str, tuple[int, ...]]

_SUMMARY = "model/sequnece_summary/summary"  # So spelled in the original.


class Link(NamedTuple):
    """A variable of a checkpoint, and the tensors that stand for it in transformers."""

    ours: str
    theirs: tuple[str, ...]
    """One name, or one a layer."""
    shape: tuple[int, ...]
    """Ours."""
    transposed: bool = False
    stacked: bool = False
    """Whether our first axis runs over `theirs`. If not, they all have the same value."""
    optional: bool = False
    """Whether a checkpoint may lack it. transformers needs it all the same, and gets zeros."""
    as_ours: Callable[[np.ndarray], np.ndarray] = np.asarray
    """What else turns their values into ours, such as another order of the outputs."""
    as_theirs: Callable[[np.ndarray], np.ndarray] = np.asarray
    """The reverse."""
    their_outputs: int | None = None
    """The length of the last of our axes there, if that differs."""


def dense(ours: str, theirs: str, inputs: int, outputs: int, bias: bool = True) -> Iterator[Link]:
    yield Link(f"{ours}/kernel", (f"{theirs}.weight",), (inputs, outputs), transposed=True)
    if bias:
        yield Link(f"{ours}/bias", (f"{theirs}.bias",), (outputs,))


def layer_norm(ours: str, theirs: str, width: int) -> Iterator[Link]:
    yield Link(f"{ours}/gamma", (f"{theirs}.weight",), (width,))
    yield Link(f"{ours}/beta", (f"{theirs}.bias",), (width,))


class Head:
    """No head at all, and the base of the others."""

    architecture = "XLNetModel"
    """The class that loads it in transformers."""
    their_mark = ""
    """A tensor by which to know this architecture."""
    our_mark = ""
    """A variable that only this head has."""
    pipeline = "feature-extraction"
    """The task of transformers' `pipeline` that runs it; "" if there is none."""

    def snippet(self, settings: Values) -> str:
        """Returns a program for the model card, which runs the model in transformers."""
        arguments = '"The ferry left the quay before dawn."'
        if settings.get("pair"):
            arguments = f'{{"text": {arguments}, "text_pair": "A boat set out early."}}'
        arguments += ", top_k=None" * bool(settings.get("multi_label"))
        arguments += ", truncation=True" * (self.pipeline == "text-classification")
        return (
            "from transformers import pipeline\n\n"
            f'model = pipeline("{self.pipeline}", model=".")\nprint(model({arguments}))'
        )

    def direct_snippet(self, lines: str) -> str:
        """Returns such a program for a head without a pipeline. `lines` use it as `model`."""
        return (
            f"from transformers import AutoTokenizer, {self.architecture}\n\n"
            'tokenizer = AutoTokenizer.from_pretrained(".")\n'
            f'model = {self.architecture}.from_pretrained(".")\n'
            f'passage, question = "The ferry left the quay before dawn.", "What left?"\n{lines}'
        )

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        """Yields the head's weights, each with its names here and in transformers."""
        yield from ()

    def to_theirs(self, settings: Values) -> dict[str, object]:
        """Returns this head's part of transformers' `config.json`."""
        return {}

    def to_ours(self, theirs: Values, shapes: Shapes, known: Values) -> dict[str, object]:
        """Returns the settings that `config.json` states, given those `known` from `task.json`.

        Raises an error that says why, if our head cannot compute what this one does.
        """
        return {}

    def infer(self, shapes: Shapes) -> dict[str, object] | None:
        """Returns the settings that a checkpoint's variables show; None if it lacks this head."""
        return {} if self.our_mark in shapes else None

    def of_2019_run(self, shapes: Shapes, given: Values) -> dict[str, object] | None:
        """Like `infer`, with the flags that a checkpoint without `task.json` was trained with."""
        return self.infer(shapes)

    def of_keras(self, config: Values) -> dict[str, object] | None:
        """Returns the settings in a Keras model's config; None if it is not of this head."""
        return None


class LanguageModelHead(Head):
    architecture = "XLNetLMHeadModel"
    their_mark, our_mark = "lm_loss.bias", "model/lm_loss/bias"

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        yield Link(self.our_mark, (self.their_mark,), (config.n_token,))


class SummaryHead(Head):
    """The base of the heads that map a row's summary to logits."""

    their_mark = "logits_proj.bias"
    pipeline = "text-classification"

    def last_layer(self, settings: Values) -> tuple[str, int]:
        """Returns its name in a checkpoint, and the number of its outputs."""
        return f"model/{settings['head_scope']}/logit", 1

    def links(self, config: ModelConfig, settings: Values) -> Iterator[Link]:
        if settings.get("use_summ_proj", True):
            yield from dense(_SUMMARY, "sequence_summary.summary", config.d_model, config.d_model)
        name, outputs = self.last_layer(settings)
        yield from dense(name, "logits_proj", config.d_model, outputs)

    def to_theirs(self, settings: Values) -> dict[str, object]:
        if settings.get("summary_type") == "attn":
            raise XLNetError("transformers has no summary of type attn, which this model uses.")
        projects = settings.get("use_summ_proj", True)
        return {
            "summary_type": settings.get("summary_type", "last"),
            "summary_use_proj": projects,
            "summary_activation": "tanh" if projects else "linear",
        }

    def to_ours(self, theirs: Values, shapes: Shapes, known: Values) -> dict[str, object]:
        projects, activation = bool(theirs["summary_use_proj"]), theirs["summary_activation"]
        if (activation or "linear") != ("tanh" if projects else "linear"):
            raise XLNetError(
                f"summary_activation is {activation!r} and summary_use_proj is {projects}. "
                "The summary here has both a projection and tanh, or neither."
            )
        summary = "last" if theirs["summary_type"] == "cls_index" else theirs["summary_type"]
        return {"summary_type": summary, "use_summ_proj": projects}

    def infer(self, shapes: Shapes) -> dict[str, object] | None:
        return self.summary_in(shapes) if self.our_mark in shapes else None

    def summary_in(self, shapes: Shapes) -> dict[str, object]:
        """Returns what a checkpoint's variables show of its summary."""
        settings: dict[str, object] = {"use_summ_proj": f"{_SUMMARY}/kernel" in shapes}
        attends = any("/abs_attn/" in name for name in shapes)
        return settings | {"summary_type": "attn"} if attends else settings


def label_tables(labels: Sequence[str]) -> dict[str, object]:
    """Returns the labels as transformers' config lists them."""
    return {
        "id2label": dict(enumerate(labels)),
        "label2id": {label: i for i, label in enumerate(labels)},
    }


def label_names(theirs: Values, count: int) -> list[str]:
    """Returns the labels' names. transformers does not save those that it made up itself."""
    numbers = [str(i) for i in range(count)]
    names = theirs.get("id2label") or {i: f"LABEL_{i}" for i in numbers}
    if not isinstance(names, dict) or set(names) != set(numbers):
        raise XLNetError(f"id2label must name the head's {count} outputs, from 0.")
    return [str(names[i]) for i in numbers]


def inexpressible(what: str) -> XLNetError:
    """Returns the error for a Keras model that has `what`."""
    return XLNetError(
        f"A model folder cannot express {what}. Keep this model in Keras's format, and open it "
        "with keras.saving.load_model, or keras-nlp's from_preset."
    )


HEADS: dict[str, Head] = {}
"""By the kind of their task. Of two with the same tensors, the first is the likelier."""


def register(heads: Mapping[str, Head]) -> None:
    HEADS.update({**heads, PRETRAINING: LanguageModelHead()})


def of_checkpoint(shapes: Shapes, task: StoredTask | None) -> tuple[Head, StoredTask]:
    """Returns a checkpoint's head, with the task that its variables or its `task.json` show."""
    if task and task.kind in HEADS.keys() - {PRETRAINING}:
        head = HEADS[task.kind]
        return head, StoredTask(task.kind, {**(head.infer(shapes) or {}), **task.settings})
    known = task.settings if task else {}
    for kind, head in HEADS.items():
        if (settings := head.infer(shapes)) is not None:
            return head, StoredTask(kind, {**settings, **known})
    return Head(), StoredTask(PRETRAINING, known)


def of_tensors(shapes: Shapes, theirs: Values, task: StoredTask | None) -> tuple[Head, StoredTask]:
    """Returns the head whose tensors transformers saved, and what is known of its task.

    Where several have the same tensors, the config decides, and then a `task.json` beside it.
    """
    mark = next((head.their_mark for head in HEADS.values() if shapes.get(head.their_mark)), None)
    kinds = [kind for kind, head in HEADS.items() if head.their_mark == mark]
    named = [kind for kind in kinds if theirs.get("architectures") == [HEADS[kind].architecture]]
    kinds = named or kinds or [PRETRAINING]
    known = task if task and task.kind in kinds else StoredTask(kinds[0], {})
    return HEADS[known.kind] if mark else Head(), known
