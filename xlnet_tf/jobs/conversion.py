"""A copy of a model's weights, as a model folder or for transformers."""

from xlnet_tf.checkpoints import conversion
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.config.given import Given
from xlnet_tf.config.jobs import ConversionOptions
from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.task import SummarySettings
from xlnet_tf.tasks.multitask import chosen, no_choice
from xlnet_tf.text.tokenizer import XLNetTokenizer


def convert(given: Given) -> tuple[str, str | None]:
    """Returns the copy's path, and the name of transformers' class for it if it is for that."""
    options = given.get(ConversionOptions)
    path = options.model_dir or options.clean_input_ckpt
    target = options.output_dir or options.clean_output_model_dir
    source = ModelSource.open(path, options.model_config_path, options.spiece_model_file)
    if options.spiece_model_file or options.output_format == "huggingface":
        XLNetTokenizer.from_file(source.vocabulary_path).check_fits(source.config.n_token)
    if options.output_format == "checkpoint":
        return conversion.to_checkpoint(source, target, options.average_last).prefix, None

    task_name = given.get(MemberChoice).task_name
    task = source.task and chosen(source.task, task_name)
    if task_name and not task:
        raise no_choice(task_name)
    given.get(SummarySettings, source.settings)  # Refuses an option that contradicts the model.
    settings = given.among(SummarySettings)
    return target, conversion.to_huggingface(source, target, settings, options.average_last, task)
