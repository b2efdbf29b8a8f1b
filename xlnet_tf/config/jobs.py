"""What a command is asked to do, and where it finds and leaves its files."""

from dataclasses import dataclass

from xlnet_tf.config.multitask import MemberChoice
from xlnet_tf.config.options import Options, option


@dataclass(frozen=True)
class SourceOptions(Options):
    """Where a model is read from."""

    section = "The model"

    model_dir: str = option("", "The model: a folder, a zip, a checkpoint, or xlnet-base-cased.")
    model_config_path: str | None = option(None, "The config, if not beside the checkpoint.")
    spiece_model_file: str = option("", "The vocabulary, if not beside the checkpoint.")


@dataclass(frozen=True)
class ModelPaths(SourceOptions):
    """Where a model is trained, and what it starts from."""

    model_dir: str = option("", "The folder of the trained model, and of its training.")
    init_checkpoint: str | None = option(
        None, "The model to start from: a folder, a zip, a checkpoint, or xlnet-base-cased."
    )


@dataclass(frozen=True)
class FineTuningOptions(Options):
    section = "Training data"

    do_train: bool = option(False, "Train, or go on training.")
    num_epochs: float | None = option(
        None, "Passes over the training data, in place of --train_steps.", minimum=0.001
    )
    output_dir: str = option("", "Where to cache features; by default, in --model_dir.")
    overwrite_data: bool = option(False, "Make features anew, even if they are cached.")


@dataclass(frozen=True)
class EvaluationOptions(Options):
    section = "Scoring and predicting"

    do_eval: bool = option(
        False,
        "Score the newest checkpoint on --eval_split. For the best that --eval_steps kept, add "
        "/best to --model_dir.",
    )
    eval_split: str = option("dev", "The data to score and to predict.", choices=("dev", "test"))
    eval_batch_size: int = option(128, "Rows in a step of evaluation.", minimum=1)
    eval_all_ckpt: bool = option(False, "Score every checkpoint, and report the best.")


@dataclass(frozen=True)
class CalibrationOptions(Options):
    section = "Scoring and predicting"

    calibrate: bool = option(
        False,
        "Fit a temperature on the dev set, so that probabilities say how often answers are right. "
        "It is stored with the checkpoint, and another with the best one.",
    )


@dataclass(frozen=True)
class PredictionOptions(Options):
    section = "Scoring and predicting"

    do_predict: bool = option(False, "Write predictions into --predict_dir.")
    predict_dir: str | None = option(None, "Where to write them; by default, in --model_dir.")
    predict_ckpt: str | None = option(None, "The checkpoint to predict with, if not the newest.")
    predict_batch_size: int = option(128, "Rows in a step of prediction.", minimum=1)


@dataclass(frozen=True)
class PredictOptions(Options):
    section = "Reading files"

    model_dir: str = option("", "The trained model: its folder, or one of its checkpoints.")
    input_file: str = option("", "The examples; - for standard input.")
    text: str | None = option(None, "One text to predict, in place of --input_file.")
    text_pair: str | None = option(None, "Its second text, for a model that reads two.")
    output_file: str = option(
        "", "Where to write: .csv, .tsv, .json, or else JSON Lines; - for standard output."
    )
    input_columns: tuple[str, ...] = option(
        (),
        "The input's names for the task's fields, in their order. By default, those of the "
        "training file, or else the fields' own.",
    )
    batch_size: int = option(32, "Rows in a step.", minimum=1)


@dataclass(frozen=True)
class InspectionOptions(Options):
    section = "The task"

    kind: str = option(
        "classification", "The task: classification, tagging, ranking, squad or race."
    )
    init_checkpoint: str = option("", "A model, with whose vocabulary tokens are counted.")
    spiece_model_file: str = option("", "That vocabulary by itself.")
    num_examples: int = option(3, "Examples to show of each split.", minimum=0)


@dataclass(frozen=True)
class ChangedSettings(MemberChoice):
    section = "The task"

    max_seq_length: int | None = option(None, "Most tokens in a row; by default, as in training.")
    mem_len: int | None = option(
        None, "Memory with which a classifier reads long texts; by default, as in training."
    )
    min_confidence: float | None = option(
        None,
        "Mark an answer as `uncertain` if its probability is below this; by default, as in "
        "training.",
        minimum=0,
        maximum=1,
    )


@dataclass(frozen=True)
class TextJobOptions(SourceOptions):
    input_file: str = option("", "The texts: one a line, or a column of a table.")
    text_column: str = option("text", "Where a table, or each JSON object, has the text.")
    output_file: str = option("", "Where to write. Its ending chooses the format.")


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
