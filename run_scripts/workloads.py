"""What `xlnet-tf benchmark` times: its models, its work and the ways to predict."""

import dataclasses
import functools
import io
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

import xlnet_tf
from run_scripts import timing
from run_scripts.timing import Lap, Work, repeat
from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.text.symbols import SPECIAL_SYMBOLS

BASE = ModelConfig(12, 768, 12, 64, 3072, "gelu", untie_r=True)
SHAPES = ((1, 32), (8, 128), (2, 512))
SST2_BATCH, SST2_LENGTH, SST2_STEPS = 32, 128, 4
_LONGEST = max(length for _, length in SHAPES)


@dataclasses.dataclass(frozen=True)
class Setup:
    """The files that the workloads read."""

    release: str
    scratch: str
    data_dir: str = ""

    def path(self, name: str) -> str:
        return f"{self.scratch}/{name}"

    def write(self) -> str:
        """Writes the release with a new head, and a list of its words. Returns a heading."""
        tokenizer = xlnet_tf.XLNetTokenizer.from_checkpoint(self.release)
        classifier = xlnet_tf.XLNetClassifier.from_checkpoint(self.release, 2)
        xlnet_tf.save(classifier, self.path("classifier"), tokenizer, pair=False)
        pieces = (tokenizer.decode([number]) for number in range(tokenizer.vocabulary_size))
        words = [word for word in pieces if word.isalnum() and len(tokenizer.encode(word)) == 1]
        Path(self.path("words.txt")).write_text(" ".join(words[:400]), encoding="utf-8")
        import tensorflow as tf  # Only now, so that our own import has turned oneDNN on.

        config = classifier.backbone.config
        device = "a GPU" if tf.config.list_physical_devices("GPU") else "the CPU"
        return f"{config.n_layer} layers of width {config.d_model}, on {device}."

    def texts(self, count: int, length: int) -> list[str]:
        """Returns texts that each fill a row of `length` tokens."""
        words = Path(self.path("words.txt")).read_text(encoding="utf-8").split()
        return list(map(" ".join, np.random.default_rng(0).choice(words, (count, length - 2))))

    def sst2(self, split: str) -> list[dict[str, str]]:
        """Returns the dev set, or `SST2_STEPS` batches' worth of the training set."""
        lines = Path(self.data_dir, f"{split}.tsv").read_text(encoding="utf-8").splitlines()[1:]
        if split == "train":
            lines = np.random.default_rng(0).choice(lines, SST2_STEPS * SST2_BATCH).tolist()
        return [dict(zip(("text", "label"), line.split("\t"), strict=True)) for line in lines]


def write_seeded_release(path: str, config: ModelConfig) -> None:
    """Writes new weights, and a vocabulary of made-up words."""
    import sentencepiece

    from xlnet_tf.checkpoints.bundle import Checkpoint
    from xlnet_tf.checkpoints.folder import write_description
    from xlnet_tf.checkpoints.weights import named_weights
    from xlnet_tf.model.language_model import XLNetLanguageModel

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"w{number}" for number in range(config.n_token - len(SPECIAL_SYMBOLS))),
        model_writer=(vocabulary := io.BytesIO()),
        model_type="word",
        vocab_size=config.n_token,
        control_symbols=list(SPECIAL_SYMBOLS[3:]),
        character_coverage=1.0,
        minloglevel=2,
    )
    write_description(path, config, vocabulary.getvalue(), None)
    model = XLNetLanguageModel(xlnet_tf.XLNetBackbone(config))
    random = np.random.default_rng(0)
    for weight in model.weights:  # A runtime would leave out a bias of zeros, or a gain of ones.
        if len(weight.shape) == 1:
            weight.assign_add(random.normal(0, 0.02, weight.shape))
    Checkpoint.write(f"{path}/xlnet_model.ckpt", named_weights(model))


# The work. Each function makes the public calls, as a user's program would, until it is stopped.


def predict(setup: Setup, lap: Lap, batch: int, length: int, **options: object) -> None:
    path = setup.path("classifier")
    model = xlnet_tf.load(
        path, batch, task=None, max_seq_length=_LONGEST, num_core_per_host=1, **options
    )
    repeat(functools.partial(model.predict, setup.texts(batch, length)), lap)


def predict_from_export(setup: Setup, lap: Lap, batch: int, length: int, name: str) -> None:
    model = xlnet_tf.load(setup.path(name))
    repeat(functools.partial(model.predict, setup.texts(batch, length)), lap)


def fine_tune(setup: Setup, lap: Lap, batch: int, length: int, **options: object) -> None:
    rows = [{"text": text, "label": n % 2} for n, text in enumerate(setup.texts(batch, length))]
    job = functools.partial(xlnet_tf.fine_tune, "classification", rows, max_seq_length=length)
    _train(job, setup, lap, train_batch_size=batch, iterations=1, **options)


def pretrain(setup: Setup, lap: Lap, batch: int, length: int, memory: int, targets: int) -> None:
    corpus, records = Path(setup.path("corpus.txt")), tempfile.mkdtemp(dir=setup.scratch)
    corpus.write_text("\n".join(setup.texts(2000, 20)), encoding="utf-8")
    flags = [f"--input_glob={corpus}", f"--sp_path={setup.path('classifier')}/spiece.model"]
    flags += [f"--seq_len={length}", f"--reuse_len={length // 2}", f"--num_predict={targets}"]
    flags += [f"--save_dir={records}", f"--bsz_per_host={batch}", "--nobi_data", "--nouse_tpu"]
    timing.run_module("run_scripts", "create_pretraining_data", *flags, "--nouncased")
    job = functools.partial(xlnet_tf.pretrain, record_info_dir=records, mem_len=memory)
    _train(job, setup, lap, train_batch_size=batch, iterations=1, dropout=0.1, dropatt=0.1)


def generate(setup: Setup, lap: Lap, length: int, new: int, export: str = "") -> None:
    model = xlnet_tf.XLNetGenerator.from_checkpoint(setup.path(export) if export else setup.release)
    prompts = random_ids(1, length).tolist()
    repeat(lambda: model.generate(prompts, sampler="greedy", max_new_tokens=new), lap)


def export_generator(setup: Setup) -> None:
    xlnet_tf.export(setup.release, setup.path("generator"), format="onnx", quantize="int8")


def predict_sst2(setup: Setup, lap: Lap) -> None:
    model = xlnet_tf.load(
        setup.path("classifier"), SST2_BATCH, max_seq_length=SST2_LENGTH, num_core_per_host=1
    )
    repeat(functools.partial(model.predict, [row["text"] for row in setup.sst2("dev")]), lap)


def fine_tune_sst2(setup: Setup, lap: Lap) -> None:
    rows = setup.sst2("train")
    job = functools.partial(xlnet_tf.fine_tune, "classification", rows, max_seq_length=SST2_LENGTH)
    _train(job, setup, lap, train_batch_size=SST2_BATCH, iterations=SST2_STEPS)


def random_ids(batch: int, length: int) -> np.ndarray:
    return np.random.default_rng(0).integers(10, 400, (batch, length), np.int32)


def _train(job: Callable[..., object], setup: Setup, lap: Lap, **options: object) -> None:
    """Starts a run that is stopped long before it would save anything."""
    options |= {"init_checkpoint": setup.release, "model_dir": tempfile.mkdtemp(dir=setup.scratch)}
    with timing.lap_at_each_logged_step(lap):
        job(train_steps=10_000, save_secs=10**6, num_core_per_host=1, **options)


class Workload(NamedTuple):
    title: str
    function: Callable[..., None]
    sizes: Mapping[str, int]
    laps_a_run: int = 1
    prepare: Callable[[Setup], None] | None = None
    """Writes what it reads, in a process whose time and memory do not count."""
    needs: tuple[str, ...] = ()
    """Modules."""

    def work(self, setup: Setup) -> Work:
        if self.prepare:
            timing.in_own_process(self.prepare, setup)
        return functools.partial(self.function, setup, **self.sizes)


_ROWS, _TOKENS = {"batch": 8, "length": 128}, {"length": 160, "new": 64}
_FOR_ONNX = "tf2onnx", "onnxruntime"
_in_bfloat16 = functools.partial(fine_tune, use_bfloat16=True)
_with_lora = functools.partial(fine_tune, lora_rank=8)
WORKLOADS = {
    "predict": Workload("predict, 8 x 128 full rows", predict, _ROWS),
    "predict-long": Workload("predict, 2 x 512", predict, {"batch": 2, "length": 512}),
    "predict-one": Workload("predict, 1 x 32", predict, {"batch": 1, "length": 32}, 10),
    "fine-tune": Workload("fine-tuning step, 8 x 128 full rows", fine_tune, _ROWS),
    "lora": Workload("fine-tuning step with LoRA of rank 8, 8 x 128", _with_lora, _ROWS),
    "bfloat16": Workload("fine-tuning step in bfloat16, 8 x 128", _in_bfloat16, _ROWS),
    "pretrain": Workload(
        "pretraining step, 1 x 512, memory 384, 85 targets",
        pretrain,
        {"batch": 1, "length": 512, "memory": 384, "targets": 85},
    ),
    "generate": Workload("generate 64 tokens after 160", generate, _TOKENS),
    "generate-int8": Workload(
        "generate 64 tokens after 160, from ONNX int8",
        functools.partial(generate, export="generator"),
        _TOKENS,
        prepare=export_generator,
        needs=_FOR_ONNX,
    ),
    "sst2-predict": Workload("predict SST-2 dev, text to labels, batch 32", predict_sst2, {}),
    "sst2-fine-tune": Workload("fine-tune on SST-2, 4 steps of 32", fine_tune_sst2, {}),
}


class Runtime(NamedTuple):
    """One way to predict with the classifier."""

    title: str
    predict: Callable[..., None]
    model: str
    """Its name in the scratch folder."""
    write: Callable[[Setup, str], object] | None = None
    needs: tuple[str, ...] = ()
    """Modules."""

    def work(self, setup: Setup, batch: int, length: int) -> Work:
        return functools.partial(self.predict, setup, batch=batch, length=length)


def _export(options: Mapping[str, str], setup: Setup, path: str) -> None:
    xlnet_tf.export(setup.path("classifier"), path, task=None, max_seq_length=_LONGEST, **options)


def _exported(title: str, needs: tuple[str, ...], **options: str) -> Runtime:
    name = "-".join(options.values())
    from_export = functools.partial(predict_from_export, name=name)
    return Runtime(title, from_export, name, functools.partial(_export, options), needs)


RUNTIMES = (
    _exported("xlnet-tf, ONNX int8", _FOR_ONNX, format="onnx", quantize="int8"),
    _exported("xlnet-tf, LiteRT int8", ("ai_edge_litert",), format="litert", quantize="int8"),
    _exported("xlnet-tf, ONNX float32", _FOR_ONNX, format="onnx"),
    Runtime("xlnet-tf, TensorFlow float32", predict, "classifier"),
    Runtime(
        "xlnet-tf, TensorFlow bfloat16", functools.partial(predict, use_bfloat16=True), "classifier"
    ),
)
