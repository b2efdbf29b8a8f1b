"""The workloads, on the code paths that the commands take."""

import contextlib
import dataclasses
import functools
import io
import os
import timeit
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sentencepiece
import tensorflow as tf

from run_scripts import convert_checkpoint, export_model
from run_scripts.benchmarking import workloads
from run_scripts.benchmarking.workloads import SST2_BATCH, SST2_LENGTH, Setup, Work, random_ids
from xlnet_tf import files
from xlnet_tf.checkpoints import folder
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.config.classification import ClassificationSettings
from xlnet_tf.config.devices import DeviceOptions
from xlnet_tf.config.model import ModelConfig
from xlnet_tf.config.training import OptimizerOptions
from xlnet_tf.data.batches import padding_for
from xlnet_tf.data.rows import Batch, Row
from xlnet_tf.data.sources import chunks
from xlnet_tf.devices.replicas import Replicas
from xlnet_tf.devices.strategies import connect
from xlnet_tf.inference.generator import XLNetGenerator
from xlnet_tf.inference.loading import load, stored_task, trained_model
from xlnet_tf.inference.runner import BatchRunner, KerasPredictor
from xlnet_tf.jobs.api import export
from xlnet_tf.model.backbone import XLNetBackbone
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.pretraining.objective import Pretraining
from xlnet_tf.pretraining.options import RecordSettings
from xlnet_tf.task import Task
from xlnet_tf.tasks.classification.model import XLNetClassifier
from xlnet_tf.tasks.classification.reading import TextExample
from xlnet_tf.text.packing import pack
from xlnet_tf.text.symbols import SPECIAL_SYMBOLS
from xlnet_tf.text.tokenizer import XLNetTokenizer
from xlnet_tf.training.batch_plan import BatchPlan
from xlnet_tf.training.objective import STATE, Objective
from xlnet_tf.training.trainer import Trainer

_ONE_DEVICE = DeviceOptions(num_core_per_host=1)
_OPEN = contextlib.ExitStack()  # What stays open until the process ends.


def write_seeded_release(path: str, config: ModelConfig) -> None:
    """Writes new weights, and a vocabulary of made-up words."""
    words = (f"w{number}" for number in range(config.n_token - len(SPECIAL_SYMBOLS)))
    vocabulary = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=words,
        model_writer=vocabulary,
        model_type="word",
        vocab_size=config.n_token,
        control_symbols=list(SPECIAL_SYMBOLS[3:]),
        character_coverage=1.0,
        minloglevel=2,
    )
    folder.write_description(path, config, vocabulary.getvalue(), None)
    model = XLNetLanguageModel(XLNetBackbone(config))
    Checkpoint.write(f"{path}/xlnet_model.ckpt", named_weights(model))


def write_models(setup: Setup, for_peer: bool) -> ModelConfig:
    """Writes the release with an SST-2 head; and both as the peer reads them."""
    source = ModelSource.open(setup.release)
    settings = ClassificationSettings(
        labels=("0", "1"), pair=False, head_scope="classification_sst-2", task_name="sst-2"
    )
    backbone = XLNetBackbone.from_checkpoint(setup.release, query_stream=False)
    model = XLNetClassifier(backbone, len(settings.labels), settings.head_scope)
    Checkpoint.write(folder.step_prefix(setup.classifier, 0), named_weights(model))
    with tf.io.gfile.GFile(source.vocabulary_path, "rb") as vocabulary:
        task = folder.StoredTask("classification", settings.to_dict())
        folder.write_description(setup.classifier, source.config, vocabulary.read(), task)
    tokenizer = XLNetTokenizer.from_checkpoint(setup.release)
    words = (tokenizer.decode([number]) for number in range(tokenizer.vocabulary_size))
    files.write_json(
        setup.words, [w for w in words if w.isalnum() and len(tokenizer.encode(w)) == 1][:400]
    )
    for name in ("release", "classifier") if for_peer else ():
        paths = [f"--model_dir={getattr(setup, name)}", f"--output_dir={setup.for_peer(name)}"]
        convert_checkpoint.main([*paths, "--output_format=huggingface", "--verbose"])
    return source.config


def write_export(setup: Setup, path: str, length: int) -> None:
    """`path` ends in the format, and then any quantization: `onnx` or `onnx-int8`."""
    format_name, _, quantize = os.path.basename(path).partition("-")
    options = {"format": format_name, "quantize": quantize or None, "max_seq_length": length}
    export(setup.classifier, path, **options)


def product_rate() -> float:
    """Returns the operations a second of a large matrix product."""
    left, right = tf.random.normal((2048, 768)), tf.random.normal((768, 3072))
    seconds = min(timeit.repeat(lambda: tf.matmul(left, right)[0, 0].numpy(), number=1, repeat=20))
    return 2 * 2048 * 768 * 3072 / seconds


def predict(setup: Setup, batch: int, length: int) -> Work:
    model = _classifier(setup, length)
    step = functools.partial(model.task.predict, model.model)
    runner = BatchRunner(step, model.replicas, model.task.axes, length, batch)
    return functools.partial(runner, _full_rows(batch, length))


def serve(setup: Setup, batch: int, length: int) -> Work:
    from xlnet_tf.exports.client import Request, load_export
    from xlnet_tf.exports.signatures import IDS, with_length

    path = f"{setup.scratch}/export"
    export_model.main([f"--model_dir={setup.classifier}", f"--export_dir={path}", "--verbose"])
    rows = _full_rows(batch, length)
    inputs = with_length({name: np.stack([row[name] for row in rows]) for name in rows[0]})
    return functools.partial(_OPEN.enter_context(load_export(f"{path}/1")), Request(IDS, inputs))


def fine_tune(setup: Setup, batch: int, length: int, **options: Any) -> Work:
    rows = [row | {"label": np.array(1, np.int32)} for row in _full_rows(batch, length)]
    return _fine_tuning(setup, lambda task: [rows], **options)


lora = functools.partial(fine_tune, lora_rank=8)
in_bfloat16 = functools.partial(fine_tune, use_bfloat16=True)


def pretrain(setup: Setup, batch: int, length: int, memory: int, targets: int) -> Work:
    replicas, source = connect(_ONE_DEVICE), ModelSource.open(setup.release)
    settings = RecordSettings(seq_len=length, reuse_len=length // 2, num_predict=targets)
    options = replicas.backbone_options() | {"mem_len": memory, "reuse_len": settings.reuse_len}
    model = XLNetLanguageModel(XLNetBackbone(source.config, **options))
    restore(named_weights(model), source.checkpoint)
    task = Pretraining(model, settings)
    ranks = np.tile(np.random.default_rng(0).permutation(length), (batch, 1)).astype(np.int32)
    records = {
        "token_ids": random_ids(batch, length),
        "segment_ids": np.zeros((batch, length), np.int32),
        "is_masked": ranks < targets,
        "ranks": ranks,
        "backward": np.zeros(batch, bool),
        "continues": np.ones(batch, bool),
    }
    objective = Objective(
        named_weights(model),
        lambda rows, seed: task.loss(rows, rows[STATE], seed),
        lambda step, share: records,
        task.first_memory,
    )
    return _steps(objective, replicas, [records])


def generate(setup: Setup, length: int, new: int) -> Work:
    model, prompts = XLNetGenerator.from_checkpoint(setup.release), random_ids(1, length).tolist()
    return lambda: model.generate(prompts, sampler="greedy", max_new_tokens=new)


def predict_sst2(setup: Setup) -> Work:
    texts = [text for text, _ in workloads.sst2_rows(setup.data_dir, "dev")]
    return functools.partial(_classifier(setup).predict, texts)


def fine_tune_sst2(setup: Setup) -> Work:
    def steps(task: Task) -> Iterable[Sequence[Row]]:
        examples = workloads.sst2_rows(setup.data_dir, "train")
        rows = (task.encode(TextExample(x, label=y), training=True).rows[0] for x, y in examples)
        return chunks(rows, SST2_BATCH)

    return _fine_tuning(setup, steps)


def score_sst2(setup: Setup) -> Work:
    command = ["run_scripts.run_classifier", "--do_eval", "--task_name=sst-2"]
    command += [f"--model_dir={setup.classifier}", f"--data_dir={setup.data_dir}"]
    command += [f"--eval_batch_size={SST2_BATCH}", "--num_core_per_host=1"]
    return functools.partial(workloads.run_process, *command)


def _classifier(setup: Setup, length: int = SST2_LENGTH) -> KerasPredictor:
    return load(setup.classifier, SST2_BATCH, max_seq_length=length, num_core_per_host=1)


def _full_rows(batch: int, length: int) -> list[Row]:
    return [pack(ids) for ids in random_ids(batch, length - 2).tolist()]


def _fine_tuning(
    setup: Setup,
    steps: Callable[[Task], Iterable[Sequence[Row]]],
    lora_rank: int = 0,
    **devices: Any,
) -> Work:
    replicas = connect(dataclasses.replace(_ONE_DEVICE, **devices))
    source = ModelSource.open(setup.classifier)
    task = stored_task(source, {"max_seq_length": SST2_LENGTH})
    model = trained_model(task, source, replicas)
    if lora_rank:
        with replicas.scope():
            model.backbone.enable_lora(lora_rank)
    weights = {name: w for name, w in named_weights(model).items() if w.trainable}
    batches = list(map(padding_for(replicas, task.axes, SST2_LENGTH).collate, steps(task)))
    loss = functools.partial(task.loss, model)
    return _steps(Objective(weights, loss, lambda step, share: batches[step]), replicas, batches)


def _steps(objective: Objective, replicas: Replicas, batches: Sequence[Batch]) -> Work:
    options = OptimizerOptions(train_steps=10_000)
    trainer = Trainer(objective, options, BatchPlan(len(batches[0]["token_ids"])), replicas)
    return lambda: [trainer.train_step(batch) for batch in batches]
