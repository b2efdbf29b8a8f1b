"""The same workloads on transformers' PyTorch XLNet, at its best ordinary settings.

That is float32, no unused memory, a fused optimizer, and each batch padded to its longest row.
"""

import functools
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from run_scripts.benchmarking import workloads
from run_scripts.benchmarking.workloads import SST2_BATCH, SST2_LENGTH, Setup, Work, random_ids
from xlnet_tf.inference.runtimes import imported

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def predict(setup: Setup, batch: int, length: int, model: Any = None) -> Work:
    return functools.partial(_labels, model or classifier(setup), _full_rows(batch, length))


serve = predict


def fine_tune(setup: Setup, batch: int, length: int) -> Work:
    labels = {"labels": _tensor(np.ones(batch, np.int64))}
    return _steps(classifier(setup), [_full_rows(batch, length) | labels])


def pretrain(setup: Setup, batch: int, length: int, memory: int, targets: int) -> Work:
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
    return _steps(model, [inputs])


def generate(setup: Setup, length: int, new: int) -> Work:
    model, prompt = _load(setup, "release"), _full_rows(1, length)["input_ids"]
    return lambda: model.generate(prompt, do_sample=False, min_new_tokens=new, max_new_tokens=new)


def predict_sst2(setup: Setup) -> Work:
    model, tokenizer = classifier(setup), _tokenizer(setup)
    rows = workloads.sst2_rows(setup.data_dir, "dev")
    return lambda: [_labels(model, batch) for batch, _ in _batches(tokenizer, rows)]


def fine_tune_sst2(setup: Setup) -> Work:
    batches = _batches(_tokenizer(setup), workloads.sst2_rows(setup.data_dir, "train"))
    return _steps(classifier(setup), [{**batch, "labels": labels} for batch, labels in batches])


def score_sst2(setup: Setup) -> Work:
    command = [__name__, setup.release, setup.scratch, setup.data_dir]
    return functools.partial(workloads.run_process, *command)


def write_onnx(setup: Setup, path: str) -> None:
    """Exports the classifier for any batch and length; or quantizes that, for `*-int8.onnx`."""
    if (float_path := path.replace("-int8.onnx", ".onnx")) != path:
        imported("onnxruntime.quantization", "onnx").quantize_dynamic(float_path, path)
        return
    inputs = {name: ids.cpu() for name, ids in _full_rows(2, 16).items()}
    inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
    names = ["input_ids", "attention_mask", "token_type_ids"]  # In the order of its arguments.
    axes = dict.fromkeys(names, {0: "batch", 1: "length"})  # noqa: RUF024
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            classifier(setup).cpu(),
            (),
            path,
            kwargs=inputs,
            input_names=names,
            dynamic_axes=axes,
            dynamo=False,
        )


def _load(setup: Setup, name: str, **settings: Any) -> Any:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    is_release = name == "release"
    kind = (
        transformers.XLNetLMHeadModel if is_release else transformers.XLNetForSequenceClassification
    )
    # Its own default activation, which is one fused op, and quicker than the tanh form.
    settings |= {"ff_activation": "gelu", "dropout": 0.1}
    return kind.from_pretrained(setup.for_peer(name), **settings).to(_DEVICE).eval()


def classifier(setup: Setup) -> Any:
    return _load(setup, "classifier", use_mems_eval=False, use_mems_train=False)


def _tokenizer(setup: Setup) -> Any:
    return transformers.AutoTokenizer.from_pretrained(setup.for_peer("classifier"))


def _tensor(array: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(array).to(_DEVICE)


def _full_rows(batch: int, length: int) -> dict[str, Any]:
    ids = _tensor(random_ids(batch, length)).long()
    return {"input_ids": ids, "token_type_ids": torch.zeros_like(ids)}


def _batches(tokenizer: Any, rows: Sequence[tuple[str, str]]) -> list[tuple[Any, torch.Tensor]]:
    options = {"padding": True, "truncation": True, "max_length": SST2_LENGTH}
    batches = []
    for start in range(0, len(rows), SST2_BATCH):
        texts, labels = zip(*rows[start : start + SST2_BATCH], strict=True)
        batch = tokenizer(list(texts), return_token_type_ids=True, return_tensors="pt", **options)
        batches.append((batch.to(_DEVICE), _tensor(np.array(labels, np.int64))))
    return batches


def _labels(model: Any, batch: Mapping[str, Any]) -> list[int]:
    with torch.inference_mode():
        return model(**batch).logits.argmax(-1).tolist()


def _steps(model: Any, batches: Sequence[Mapping[str, Any]]) -> Work:
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-5, fused=True)

    def step(batch: Mapping[str, Any]) -> float:
        loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return lambda: [step(batch) for batch in batches]


if __name__ == "__main__":
    predict_sst2(Setup(*sys.argv[1:]))()
