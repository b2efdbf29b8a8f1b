"""Helpers that many tests share."""

import io
import json
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import sentencepiece

from xlnet_tf.checkpoints.config import ModelConfig
from xlnet_tf.jobs.defaults import AS_IN_2019

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
GOLDEN = ROOT / "tests" / "golden"
_OUR_SCRIPTS = {"train": "run_pretraining", "train_gpu": "run_pretraining"}

TINY = ModelConfig(
    n_layer=2,
    d_model=32,
    n_head=2,
    d_head=8,
    d_inner=48,
    ff_activation="gelu",
    untie_r=True,
    n_token=500,
)


def arguments(**flags):
    return [f"--{name}={value}" for name, value in flags.items()]


def run(command, **flags):
    """Runs a command in this process, and requires that it succeeds."""
    assert command([*arguments(**flags), "--verbose"]) == 0


def refusal(command, capsys, **flags):
    """Runs a command that must fail, and returns its error line."""
    capsys.readouterr()
    assert command(arguments(**flags)) == 1
    last_line = capsys.readouterr().err.strip().splitlines()[-1]
    assert last_line.startswith("Error: ")
    return last_line


def read_json(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def assert_original_flags(command, script, differing=()):
    """Holds a command to every flag and default of one of the original's scripts."""
    ours = command.flag_values()
    # A flag that follows the data has no default, and takes 2019's where `train_steps` is given.
    chosen = {"iterations": 1000, **AS_IN_2019.get(_OUR_SCRIPTS.get(script, script), {})}
    for name, (_, default) in read_json(GOLDEN / "flags.json")[script].items():
        assert name in ours, name
        if name not in differing:
            own = ours[name].default_unparsed
            assert (chosen.get(name) if own is None else own) == default, name


def write_vocabulary(folder):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter("\n".join(topics.values()).splitlines()[:4000]),
        model_writer=model,
        vocab_size=TINY.n_token,
        character_coverage=1.0,
        control_symbols=["<cls>", "<sep>", "<pad>", "<mask>", "<eod>"],
        user_defined_symbols=["<eop>"],
        num_threads=1,
        minloglevel=2,
    )
    (folder / "spiece.model").write_bytes(model.getvalue())
    return folder / "spiece.model"


def write_release(folder, vocabulary, config=TINY):
    """Writes a release with the variables of the official ones, and seeded weights."""
    from xlnet_tf.checkpoints.bundle import Checkpoint
    from xlnet_tf.checkpoints.folder import write_description

    layers, d, f = config.n_layer, config.d_model, config.d_inner
    heads = (config.n_head, config.d_head)
    shapes = {
        "word_embedding/lookup_table": (config.n_token, d),
        "mask_emb/mask_emb": (1, 1, d),
        "seg_embed": (layers, 2, *heads),
        **{f"r_{term}_bias": (layers, *heads) for term in "wrs"},
    }
    for layer in (f"layer_{i}" for i in range(layers)):
        shapes |= {f"{layer}/rel_attn/{name}/kernel": (d, *heads) for name in "qkvro"}
        shapes |= {f"{layer}/ff/layer_1/kernel": (d, f), f"{layer}/ff/layer_1/bias": (f,)}
        shapes |= {f"{layer}/ff/layer_2/kernel": (f, d), f"{layer}/ff/layer_2/bias": (d,)}
        for part in ("rel_attn", "ff"):
            shapes |= {f"{layer}/{part}/LayerNorm/{name}": (d,) for name in ("gamma", "beta")}
    shapes = {f"model/transformer/{name}": shape for name, shape in shapes.items()}
    shapes["model/lm_loss/bias"] = (config.n_token,)
    random = np.random.default_rng(0)
    weights = {
        name: random.normal(name.endswith("gamma"), 0.1, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    Checkpoint.write(folder / "xlnet_model.ckpt", weights)
    write_description(folder, config, vocabulary.read_bytes(), None)
    return folder
