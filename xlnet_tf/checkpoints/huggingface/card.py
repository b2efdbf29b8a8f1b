"""The model card: the `README.md` that the Hugging Face hub shows as a model's page."""

import json
import re
from collections.abc import Iterator, Mapping

from huggingface_hub import ModelCardData

from xlnet_tf.checkpoints.about import IN_TRAIN, About
from xlnet_tf.checkpoints.bundle import GLOBAL_STEP
from xlnet_tf.checkpoints.folder import PRETRAINING, StoredTask
from xlnet_tf.checkpoints.heads import Head
from xlnet_tf.checkpoints.releases import RELEASES
from xlnet_tf.version import __version__

CARD_FILE = "README.md"

_ONLY_OURS = {"temperature": 1, "predict_threshold": 0, "min_confidence": None}
"""Settings that transformers has no place for, each with the value at which it does nothing."""
_OF_TRAINING = ("learning_rate", "global_batch_size", "train_steps", "max_seq_length")
_NO_SCORES = (GLOBAL_STEP, IN_TRAIN)


def card(head: Head, task: StoredTask, about: About) -> str:
    """Returns the page. Of the user's own words it has only labels, and the names of scores and of
    the base model.
    """
    base = about.data.get("init_checkpoint", {})
    header = ModelCardData(
        library_name="transformers",
        pipeline_tag=head.pipeline or None,
        base_model=f"xlnet/{base['name']}" if base.get("name") in RELEASES else None,
        tags=["xlnet", "xlnet-tf"],
    )
    sections = [f"---\n{header.to_yaml()}\n---", *_sections(head, task, about, base)]
    return "\n\n".join(sections) + "\n"


def _sections(head: Head, task: StoredTask, about: About, base: Mapping) -> Iterator[str]:
    has_task = task.kind != PRETRAINING
    yield f"# XLNet for {task.kind}" if has_task else "# XLNet"
    yield f"This is an `{head.architecture}`, written by xlnet-tf {__version__}."
    if base:
        name, digest = _literal(base.get("name")), _literal(base.get("sha256"))
        yield f"Its base model is {name}, whose checkpoint's index has the SHA-256 {digest}."
    if labels := task.settings.get("labels"):
        yield f"## Labels\n\n```json\n{json.dumps(labels, ensure_ascii=False)}\n```"
    if trained := [
        f"`{n}={about.options[n]}`" for n in _OF_TRAINING if _is_number(about.options.get(n))
    ]:
        yield f"## Training\n\nIt was trained with {', '.join(trained)}."
    sizes = {split: own.get("examples") for split, own in about.data.items() if "/" not in split}
    if counted := [f"{n:,} in {_literal(split)}" for split, n in sizes.items() if _is_number(n)]:
        yield f"The numbers of examples were {', '.join(counted)}."
    rows = [
        f"| {_literal(split)} | {_literal(name)} | {value:.6g} |"
        for split, scores in about.scores.items()
        for name, value in scores.items()
        if "/" not in name and name not in _NO_SCORES and _is_number(value)
    ]
    if rows:
        yield "\n".join(["## Scores\n", "| Split | Score | Value |", "|---|---|---|", *rows])
    for split, scores in about.scores.items():
        if _is_number(count := scores.get(IN_TRAIN)):
            yield f"Of the examples in {_literal(split)}, {count:g} were also trained on."
    yield '## Use\n\nRun this in the model\'s folder, or put its name on the hub in place of `"."`.'
    yield f"```python\n{head.snippet(task.settings)}\n```"
    if has_task:
        yield 'With xlnet-tf, `xlnet_tf.load(".")` opens it.'
    own = [name for name, off in _ONLY_OURS.items() if task.settings.get(name, off) != off]
    if stated := ", ".join(f"`{name}={task.settings[name]}`" for name in own):
        yield f"transformers gives the same logits, but only xlnet-tf then applies {stated}."


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)


def _literal(value: object) -> str:
    """Writes as a character reference all that Markdown or HTML could take for markup."""
    markup = r"[^\w .-]|(?<![^\W_])_|_(?![^\W_])"  # An underscore inside a word is none.
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", str(value))
