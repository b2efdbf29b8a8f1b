"""The original's names for files of records, which spell out their settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

RECORDS_FOLDER = "tfrecords"
CORPUS_INFO = "corpus_info.json"

_INFO_NAME = re.compile(
    r"record_info-(?P<split>[a-z]+)-(?P<task>\d+)-(?P<pass_id>\d+)\.bsz-(?P<width>[1-9]\d*)"
    r"\.seqlen-(?P<seq_len>\d+)\.reuse-(?P<reuse_len>\d+)(?P<uncased>\.uncased)?"
    r"\.(?P<direction>bi|uni)\.alpha-(?P<mask_alpha>\d+)\.beta-(?P<mask_beta>\d+)"
    r"(\.fnp-(?P<num_predict>\d+))?\.json"
)


@dataclass(frozen=True)
class ShardName:
    """One task's output in one pass: a file of records, and the JSON that says it is whole."""

    split: str
    task: int
    pass_id: int
    width: int
    """Records in each written batch: `bsz_per_host`."""
    settings: Mapping[str, Any]
    """Fields of `RecordSettings`."""

    @classmethod
    def parse(cls, info_name: str) -> "ShardName | None":
        """Reads the name of a `record_info` file; None for any other file."""
        if not (match := _INFO_NAME.fullmatch(info_name)):
            return None
        numbers = ("seq_len", "reuse_len", "mask_alpha", "mask_beta", "num_predict")
        settings = {
            **{name: match[name] and int(match[name]) for name in numbers},
            "uncased": bool(match["uncased"]),
            "bi_data": match["direction"] == "bi",
        }
        task, pass_id, width = (int(match[name]) for name in ("task", "pass_id", "width"))
        return cls(match["split"], task, pass_id, width, settings)

    @property
    def records(self) -> str:
        return f"{self._stem}.tfrecords"

    @property
    def info(self) -> str:
        return f"record_info-{self._stem}.json"

    @property
    def _stem(self) -> str:
        settings = self.settings
        parts = [
            f"{self.split}-{self.task}-{self.pass_id}",
            f"bsz-{self.width}",
            f"seqlen-{settings['seq_len']}",
            f"reuse-{settings['reuse_len']}",
            settings["uncased"] and "uncased",
            "bi" if settings["bi_data"] else "uni",
            f"alpha-{settings['mask_alpha']}",
            f"beta-{settings['mask_beta']}",
            settings["num_predict"] and f"fnp-{settings['num_predict']}",
        ]
        return ".".join(filter(None, parts))
