"""A copy of a model's weights, as a model folder or for transformers."""

import dataclasses

from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.conversion import Copy
from xlnet_tf.checkpoints.source import ModelSource, SourceOptions
from xlnet_tf.devices.environment import start_tensorflow
from xlnet_tf.errors import XLNetError, flag, with_aliases
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.loading import member_named, no_choice, tuned_settings
from xlnet_tf.model.options import SummaryOptions
from xlnet_tf.options import Values, checked_given, flags_of, option, resolve
from xlnet_tf.text.options import MemoryOptions, RowOptions, TextSettings
from xlnet_tf.text.tokenizer import XLNetTokenizer

_ORIGINAL_NAMES = {"model_dir": "clean_input_ckpt", "output_dir": "clean_output_model_dir"}


@dataclasses.dataclass(frozen=True)
class ConversionOptions(SummaryOptions, MemoryOptions, RowOptions, SourceOptions):
    """Which model is read, and what is written of it."""

    section = "The copy"

    output_dir: str = option("", "The folder to write: a new or empty one.")
    output_format: str = option(
        "checkpoint", "The format to write.", choices=("checkpoint", "huggingface")
    )
    average_last: int = option(
        1, "Write the mean of this many checkpoints, up to the one named.", minimum=1
    )
    task_name: str | None = option(None, "Which task to write, of a model that has several.")
    backbone_only: bool = option(False, "Leave out the model's heads.")
    renumber_tokens: bool = option(
        False, "Give the special tokens XLNet's ids, in a model whose tokenizer has others."
    )
    clean_input_ckpt: str = option("", "The 2019 code's name for --model_dir.")
    clean_output_model_dir: str = option("", "The 2019 code's name for --output_dir.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, original in _ORIGINAL_NAMES.items():
            if getattr(self, name) and getattr(self, original):
                raise XLNetError(f"{flag(original)} is another name for {flag(name)}. Give one.")
            self._set(name, getattr(self, name) or getattr(self, original))
        self.require(*_ORIGINAL_NAMES)
        if self.output_format != "huggingface":
            only = f"is only for {flag('output_format', 'huggingface')}"
            self.refuse([*self.stored(), "task_name"], only)
        if self.backbone_only:
            self.refuse(["task_name"], f"does not go with {flag('backbone_only', True)}")


FLAGS = flags_of(ConversionOptions)


def convert(path: files.Path, output_dir: files.Path, **options: object) -> str:
    """Writes a model's weights, without the state of its training, in our format or transformers'.

    >>> xlnet_tf.convert("runs/topics", "for-the-hub", output_format="huggingface")
    'for-the-hub'

    Args:
        path: Any name of a model, or a `Run`.
        output_dir: A new or empty folder. After a failure it is empty.
        **options: The flags of `xlnet-tf convert_checkpoint`, by the same names, such as
            `output_format` and `average_last`.

    Returns:
        The folder.
    """
    with with_aliases(model_dir="path"):
        return write_copy(
            checked_given({**options, "model_dir": path, "output_dir": output_dir}, FLAGS)
        )[0]


def write_copy(given: Values) -> tuple[str, str | None]:
    """Returns the copy's folder, and the name of transformers' class for it if it is for that."""
    options = resolve(ConversionOptions, given)
    path, target = options.model_dir, options.output_dir
    is_for_transformers = options.output_format == "huggingface"
    outputs.check_folder(target)
    start_tensorflow()
    if options.average_last > 1 and files.is_folder(path):
        path = files.join(path, "latest")
    source = ModelSource.open(path, options.model_config_path, options.spiece_model_file)
    if (options.spiece_model_file or is_for_transformers) and not options.renumber_tokens:
        XLNetTokenizer.from_file(source.vocabulary_path).check_fits(source.config.n_token)
    if options.task_name and not source.task:
        raise no_choice(options.task_name)
    resolve(ConversionOptions, given, source.settings)  # Refuses what contradicts the model.

    with folder.filling(target, "output_dir"):
        copy = Copy.of(source, options.average_last, options.renumber_tokens)
        if options.backbone_only:
            copy = copy.without_head()
        if not is_for_transformers:
            copy.write(target)
            return target, None
        casing = {name: v for name, v in source.settings.items() if name in TextSettings.rules()}
        settings = {name: value for name, value in options.stored().items() if name in given}
        one = _of_one_task(copy, source, options.task_name)
        return target, one.write_for_transformers(target, casing | settings, one is not copy)


def _of_one_task(copy: Copy, source: ModelSource, name: str | None) -> Copy:
    """Of a model with several tasks, keeps one, with its own scores and what was tuned for it."""
    if not copy.task or (task := member_named(copy.task, name)) == copy.task:
        return copy
    prefix = next(f"{key}/" for key, member in copy.task.members().items() if member == task)
    scores = {
        split: {key.removeprefix(prefix): v for key, v in own.items() if key.startswith(prefix)}
        for split, own in copy.about.scores.items()
    }
    tuned = copy.tuned and tuned_settings(source.checkpoint, task.kind, task.settings)
    return dataclasses.replace(
        copy,
        task=task,
        tuned={key: value for key, value in tuned.items() if "/" not in key},
        about=dataclasses.replace(copy.about, scores=scores),
    )
