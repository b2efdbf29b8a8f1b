"""A copy of a model's weights, as a model folder or for transformers."""

from dataclasses import dataclass

from xlnet_tf import files
from xlnet_tf.checkpoints import conversion
from xlnet_tf.checkpoints.source import ModelSource, SourceOptions
from xlnet_tf.devices.environment import start_tensorflow
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.jobs import outputs
from xlnet_tf.jobs.loading import member_named, no_choice
from xlnet_tf.model.options import SummaryOptions
from xlnet_tf.options import Values, option, resolve
from xlnet_tf.text.options import RowOptions
from xlnet_tf.text.tokenizer import XLNetTokenizer

_ORIGINAL_NAMES = {"model_dir": "clean_input_ckpt", "output_dir": "clean_output_model_dir"}


@dataclass(frozen=True)
class ConversionOptions(SummaryOptions, RowOptions, SourceOptions):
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


def convert(given: Values) -> tuple[str, str | None]:
    """Returns the copy's path, and the name of transformers' class for it if it is for that."""
    options = resolve(ConversionOptions, given)
    path, target, count = options.model_dir, options.output_dir, options.average_last
    outputs.check_folder(target)
    start_tensorflow()
    if count > 1 and files.is_folder(path):
        path = files.join(path, "latest")
    source = ModelSource.open(path, options.model_config_path, options.spiece_model_file)
    if options.spiece_model_file or options.output_format == "huggingface":
        XLNetTokenizer.from_file(source.vocabulary_path).check_fits(source.config.n_token)
    if options.output_format == "checkpoint":
        return conversion.to_checkpoint(source, target, count).prefix, None

    if options.task_name and not source.task:
        raise no_choice(options.task_name)
    task = source.task and member_named(source.task, options.task_name)
    resolve(ConversionOptions, given, source.settings)  # Refuses what contradicts the model.
    settings = {name: value for name, value in options.stored().items() if name in given}
    return target, conversion.to_huggingface(source, target, settings, count, task)
