"""A LoRA adapter as peft saves it, and its sum with the weights of its base."""

import dataclasses
import math
import re
from collections.abc import Mapping

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.huggingface.tensors import read_tensors
from xlnet_tf.checkpoints.transformers_config import ADAPTER_FILES
from xlnet_tf.errors import XLNetError

CONFIG_FILE = "adapter_config.json"

_UNDERSTOOD = re.compile(
    r"r|lora_(alpha|bias|dropout)|use_(dora|rslora)|(alpha|rank|layers)_pattern|bias|revision"
    r"|(target|exclude)_modules|modules_to_save|layers_to_transform|base_model_name_or_path"
    r"|(peft|task)_type|peft_version|auto_mapping|inference_mode|init_lora_weights|eva_config"
    r"|megatron_core|qalora_group_size|ensure_weight_tying|fan_in_fan_out"
)
"""Any other setting that is on makes a variant of LoRA, which computes something else."""
_LEAVE_THE_BASE = (True, False, "gaussian", "eva", "orthogonal")
"""Of `init_lora_weights`. The others change the base's weights, and do not save them."""
_FACTOR = re.compile(r"(?P<layer>.*)\.lora_(?P<embedding>embedding_)?A(\.weight)?")


@dataclasses.dataclass(frozen=True)
class Adapter:
    folder: str
    config: dict

    @classmethod
    def of(cls, folder: str) -> "Adapter | None":
        """Returns the folder's adapter, if it has one."""
        if not files.exists(path := files.join(folder, CONFIG_FILE)):
            return None
        adapter = cls(folder, config := files.read_json_object(path))
        others = [key for key, value in config.items() if value and not _UNDERSTOOD.fullmatch(key)]
        others += ["peft_type"] * (config.get("peft_type") != "LORA")
        others += ["init_lora_weights"] * (
            config.get("init_lora_weights", 1) not in _LEAVE_THE_BASE
        )
        if others:
            raise adapter._unreadable(f"{others[-1]}={config.get(others[-1])!r:.60}")
        return adapter

    @property
    def base(self) -> str:
        """The path or the hub's name of the model that it was trained on."""
        return str(self.config.get("base_model_name_or_path") or "")

    def read(self) -> dict[str, np.ndarray]:
        """Returns its factors, and the layers that it holds whole, under the base's names."""
        if not (tensors := read_tensors(self.folder, ADAPTER_FILES)):
            raise XLNetError(f"{self.folder} has an {CONFIG_FILE}, and no {ADAPTER_FILES[0]}.")
        wrappers = re.compile(r"^base_model\.model\.|base_layer\.")
        return {wrappers.sub("", name): tensor for name, tensor in tensors.items()}

    def merged(self, tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Adds each pair of factors to its layer, and returns all that is not a factor."""
        tensors = dict(tensors)
        for found in filter(None, map(_FACTOR.fullmatch, list(tensors))):
            try:
                self._merge(found, tensors)
            except (KeyError, TypeError, ValueError, re.error):
                raise XLNetError(
                    f"The adapter in {self.folder} does not fit its base at {found['layer']}."
                ) from None
        for name in (name for name in tensors if ".lora_" in name):
            raise self._unreadable(f"the weight {name}")
        return tensors

    def _merge(self, found: re.Match[str], tensors: dict[str, np.ndarray]) -> None:
        layer, name_of_b = found["layer"], "B".join(found.string.rsplit("A", 1))
        a, b = tensors.pop(found.string), tensors.pop(name_of_b)  # [rank, in], [out, rank]
        own = (self.config.get("alpha_pattern") or {}).items()
        alphas = (alpha for key, alpha in own if re.fullmatch(rf"(.*\.)?({key})", layer))
        scale = next(alphas, self.config.get("lora_alpha", 8))
        scale /= math.sqrt(len(a)) if self.config.get("use_rslora") else len(a)
        weight = tensors[f"{layer}.weight"]
        weight = weight + scale * ((b @ a).T if found["embedding"] else b @ a)
        if not found["embedding"] and self.config.get("use_dora"):  # Trains each row's length.
            lengths = tensors.pop(f"{layer}.lora_magnitude_vector")
            weight *= (lengths / np.linalg.norm(weight, axis=1))[:, None]
        tensors[f"{layer}.weight"] = weight
        if (bias := tensors.pop(f"{layer}.lora_B.bias", None)) is not None:
            tensors[f"{layer}.bias"] = tensors[f"{layer}.bias"] + scale * bias

    def _unreadable(self, what: str) -> XLNetError:
        return XLNetError(
            f"The adapter in {self.folder} has {what}, and only LoRA and DoRA can be read. Merge "
            "it with peft, by `model.merge_and_unload().save_pretrained(FOLDER)`, save its "
            "tokenizer there too, and give that folder."
        )
