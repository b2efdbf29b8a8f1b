"""The options of `convert_checkpoint`."""

from dataclasses import dataclass

from xlnet_tf.config.options import Options, option


@dataclass(frozen=True)
class ConversionOptions(Options):
    """Which model is read, and what is written of it."""

    model_dir: str = option("", "The model to read: a folder, a checkpoint, a zip or a name.")
    output_dir: str = option("", "The folder to write: a new or empty one.")
    output_format: str = option(
        "checkpoint", "The format to write.", choices=("checkpoint", "huggingface")
    )
    average_last: int = option(
        1, "Write the mean of this many checkpoints, up to the one named.", minimum=1
    )
    model_config_path: str = option("", "The config, if it is not beside the checkpoint.")
    spiece_model_file: str = option("", "The vocabulary, if it is not beside the checkpoint.")
    clean_input_ckpt: str = option("", "The 2019 code's name for --model_dir.")
    clean_output_model_dir: str = option("", "The 2019 code's name for --output_dir.")
