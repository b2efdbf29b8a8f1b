"""The workloads on transformers' PyTorch XLNet, at its best ordinary settings.

That is float32, no unused memory, a fused optimizer, and each batch padded to its longest row.
"""

import functools
import sys
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch
import transformers

from run_scripts import timing
from run_scripts.timing import Lap, repeat
from run_scripts.workloads import SST2_BATCH, SST2_LENGTH, Setup, random_ids

Inputs = Mapping[str, torch.Tensor]

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def predict(setup: Setup, lap: Lap, batch: int, length: int) -> None:
    repeat(functools.partial(_labels, _classifier(setup), _full_rows(batch, length)), lap)


def fine_tune(setup: Setup, lap: Lap, batch: int, length: int) -> None:
    labels = {"labels": _tensor(np.arange(batch) % 2)}
    _train(_classifier(setup), [_full_rows(batch, length) | labels], lap)


def pretrain(setup: Setup, lap: Lap, batch: int, length: int, memory: int, targets: int) -> None:
    model = _load(setup, "release", mem_len=memory, reuse_len=length // 2, use_mems_train=True)
    ranks = np.random.default_rng(0).permutation(length)
    is_target, inputs = ranks < targets, _full_rows(batch, length)
    hidden = is_target & ~(is_target[:, None] & (ranks < ranks[:, None]))  # [T, T]
    shape = (memory, batch, model.config.d_model)
    inputs |= {
        "perm_mask": _tensor(np.stack([hidden] * batch)).float(),
        "target_mapping": _tensor(np.stack([np.eye(length)[is_target]] * batch)).float(),
        "labels": inputs["input_ids"][:, _tensor(is_target)].contiguous(),
        "mems": [torch.randn(shape, device=_DEVICE) for _ in range(model.config.n_layer)],
    }
    _train(model, [inputs], lap)


def generate(setup: Setup, lap: Lap, length: int, new: int) -> None:
    model, prompt = _load(setup, "release"), _full_rows(1, length)["input_ids"]
    greedy = {"do_sample": False, "min_new_tokens": new, "max_new_tokens": new}
    repeat(functools.partial(model.generate, prompt, **greedy), lap)


def predict_sst2(setup: Setup, lap: Lap) -> None:
    model, tokenizer, rows = _classifier(setup), _tokenizer(setup), setup.sst2("dev")
    repeat(lambda: [_labels(model, batch) for batch, _ in _batches(tokenizer, rows)], lap)


def fine_tune_sst2(setup: Setup, lap: Lap) -> None:
    batches = _batches(_tokenizer(setup), setup.sst2("train"))
    _train(_classifier(setup), [{**batch, "labels": labels} for batch, labels in batches], lap)


def score_sst2(setup: Setup, lap: Lap) -> None:
    command = __name__, setup.release, setup.scratch, setup.data_dir
    repeat(functools.partial(timing.run_module, *command), lap)


def write_onnx(setup: Setup, path: str) -> None:
    """Exports the classifier for any batch and length."""
    inputs = {name: ids.cpu() for name, ids in _full_rows(2, 16).items()}
    inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
    names = ["input_ids", "attention_mask", "token_type_ids"]  # In the order of its arguments.
    axes = dict.fromkeys(names, {0: "batch", 1: "length"})  # noqa: RUF024
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _classifier(setup).cpu(),
            (),
            path,
            kwargs=inputs,
            input_names=names,
            dynamic_axes=axes,
            dynamo=False,
        )


def _load(setup: Setup, name: str, **settings: object) -> torch.nn.Module:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    is_release = name == "release"
    kind = (
        transformers.XLNetLMHeadModel if is_release else transformers.XLNetForSequenceClassification
    )
    # Its own default activation, which is one fused op, and quicker than the tanh form.
    settings |= {"ff_activation": "gelu", "dropout": 0.1}
    return kind.from_pretrained(setup.path(f"peer-{name}"), **settings).to(_DEVICE).eval()


def _classifier(setup: Setup) -> torch.nn.Module:
    return _load(setup, "classifier", use_mems_eval=False, use_mems_train=False)


def _tokenizer(setup: Setup) -> transformers.PreTrainedTokenizerBase:
    return transformers.AutoTokenizer.from_pretrained(setup.path("peer-classifier"))


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(_DEVICE)


def _full_rows(batch: int, length: int) -> dict[str, torch.Tensor]:
    ids = _tensor(random_ids(batch, length)).long()
    return {"input_ids": ids, "token_type_ids": torch.zeros_like(ids)}


def _batches(
    tokenizer: transformers.PreTrainedTokenizerBase, rows: Sequence[Mapping[str, str]]
) -> list[tuple[Inputs, torch.Tensor]]:
    options = {"padding": True, "truncation": True, "max_length": SST2_LENGTH}
    batches = []
    for start in range(0, len(rows), SST2_BATCH):
        own = rows[start : start + SST2_BATCH]
        texts, labels = [row["text"] for row in own], [int(row["label"]) for row in own]
        batch = tokenizer(texts, return_token_type_ids=True, return_tensors="pt", **options)
        batches.append((batch.to(_DEVICE), _tensor(np.array(labels, np.int64))))
    return batches


def _labels(model: torch.nn.Module, batch: Inputs) -> list[int]:
    with torch.inference_mode():
        return model(**batch).logits.argmax(-1).tolist()


def _train(model: torch.nn.Module, batches: Sequence[Inputs], lap: Lap) -> None:
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-5, fused=True)

    def step(batch: Inputs) -> float:
        loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    repeat(lambda: [step(batch) for batch in batches], lap)


if __name__ == "__main__":  # One pass, for `score_sst2`.
    predict_sst2(Setup(*sys.argv[1:]), lap=sys.exit)
