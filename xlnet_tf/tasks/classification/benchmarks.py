"""The public data sets that `run_classifier --task_name` knows. Another one is another row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from xlnet_tf.options import Values


def _glue_files(suffix: str = "") -> dict[str, str]:
    return {"train": "train.tsv", "dev": f"dev{suffix}.tsv", "test": f"test{suffix}.tsv"}


@dataclass(frozen=True)
class Benchmark:
    """A data set's files, columns and labels."""

    text_columns: tuple[str, ...]
    label_column: str
    labels: tuple[str, ...]
    """In the order of the logits; empty for regression."""
    submission: str | None = None
    """The name that the GLUE server wants for test predictions."""
    metric: str = "eval_accuracy"
    splits: Mapping[str, str] = field(default_factory=_glue_files)
    """Each split's file or folder, inside `data_dir`."""
    header: tuple[str, ...] = ()
    """The columns of those files that have no header."""
    layout: str = "glue"
    """How the files are written: glue, zhang or imdb."""

    @property
    def pair(self) -> bool:
        return len(self.text_columns) == 2

    @property
    def hub_columns(self) -> tuple[str, ...]:
        """The texts' columns in Hugging Face's copy of GLUE."""
        if self.labels == _MNLI:
            return ("premise", "hypothesis")
        return _SENTENCES if self.text_columns[0].startswith("#") else self.text_columns

    @property
    def hub_order(self) -> tuple[str, ...]:
        """The classes in the order of their numbers there."""
        return ("entailment", "neutral", "contradiction") if self.labels == _MNLI else self.labels

    def hub_split(self, split: str) -> str:
        """Returns a split's name there, such as `validation_matched`."""
        return self.splits.get(split, split).removesuffix(".tsv").replace("dev", "validation")


def _zhangs(num_classes: int, *text_columns: str) -> Benchmark:
    """A set of Zhang, Zhao and LeCun (2015): CSV without a header, with classes from 1."""
    return Benchmark(
        text_columns,
        "label",
        tuple(str(number) for number in range(1, num_classes + 1)),
        splits={"train": "train.csv", "dev": "test.csv", "test": "test.csv"},
        header=("label", *text_columns),
        layout="zhang",
    )


_SENTENCES = ("sentence1", "sentence2")
_BINARY = ("0", "1")
_ENTAILMENT = ("entailment", "not_entailment")
_MNLI_TASKS = ("mnli_matched", "mnli_mismatched", "ax")
_MNLI = ("contradiction", "entailment", "neutral")

BENCHMARKS: Mapping[str, Benchmark] = {
    "cola": Benchmark(
        ("sentence",),
        "label",
        _BINARY,
        "CoLA.tsv",
        "eval_matthews",
        header=("source", "label", "mark", "sentence"),
    ),
    "sst-2": Benchmark(("sentence",), "label", _BINARY, "SST-2.tsv"),
    "mrpc": Benchmark(("#1 String", "#2 String"), "Quality", _BINARY, "MRPC.tsv", "eval_f1"),
    "sts-b": Benchmark(_SENTENCES, "score", (), "STS-B.tsv", "eval_pearsonr"),
    "qqp": Benchmark(("question1", "question2"), "is_duplicate", _BINARY, "QQP.tsv", "eval_f1"),
    "mnli_matched": Benchmark(
        _SENTENCES, "gold_label", _MNLI, "MNLI-m.tsv", splits=_glue_files("_matched")
    ),
    "mnli_mismatched": Benchmark(
        _SENTENCES, "gold_label", _MNLI, "MNLI-mm.tsv", splits=_glue_files("_mismatched")
    ),
    "qnli": Benchmark(("question", "sentence"), "label", _ENTAILMENT, "QNLI.tsv"),
    "rte": Benchmark(_SENTENCES, "label", _ENTAILMENT, "RTE.tsv"),
    "wnli": Benchmark(_SENTENCES, "label", _BINARY, "WNLI.tsv"),
    "ax": Benchmark(
        _SENTENCES, "label", _MNLI, "AX.tsv", "eval_matthews", splits={"test": "diagnostic.tsv"}
    ),
    "imdb": Benchmark(
        ("text",),
        "label",
        ("neg", "pos"),
        splits={"train": "train", "dev": "test", "test": "test"},
        layout="imdb",
    ),
    "yelp5": _zhangs(5, "text"),
    "yelp2": _zhangs(2, "text"),
    "amazon5": _zhangs(5, "title", "text"),
    "amazon2": _zhangs(2, "title", "text"),
    "ag_news": _zhangs(4, "title", "text"),
    "dbpedia": _zhangs(14, "title", "text"),
}


def head_scope(
    name: str, cls_scope: str | None, stored: Values, has_weight: Callable[[str], bool]
) -> str:
    """Names the head as the 2019 code did, except that MNLI's tasks share whichever is there."""
    if not BENCHMARKS[name].labels:
        return f"regression_{name}"
    if cls_scope:
        return f"classification_{cls_scope}"
    relatives = _MNLI_TASKS if name in _MNLI_TASKS else ()
    if stored.get("task_name") in (name, *relatives):
        return str(stored["head_scope"])
    own = f"classification_{name}"
    scopes = [own, *(f"classification_{relative}" for relative in relatives)] if relatives else []
    return next((scope for scope in scopes if has_weight(f"model/{scope}/logit/kernel")), own)
