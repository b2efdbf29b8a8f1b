"""Raw text to vectors, from any model."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.sources import several
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.export_folder import PortableExport
from xlnet_tf.inference.loading import build_model, text_handling
from xlnet_tf.inference.options import VectorSettings
from xlnet_tf.inference.pickling import Picklable
from xlnet_tf.inference.runtimes import open_runner
from xlnet_tf.inference.segment_reader import AXES, SegmentReader
from xlnet_tf.progress import progress_bar
from xlnet_tf.task import Prediction, Truncations, report
from xlnet_tf.text.segments import memory_options, segment_room
from xlnet_tf.text.units import Units, split_units


class XLNetVectorizer(Picklable):
    """Gives float32 vectors whose `width` is `d_model` for each chosen layer.

    >>> model = XLNetVectorizer.from_checkpoint("xlnet-base-cased", layers=[-2, -1], mem_len=384)
    >>> model.pooled(["A text.", "Another, of any length."])  # [2, width]
    >>> [words] = model.words(["A text."])
    >>> words["words"], words["vectors"]  # ["A", "text", "."], [3, width]
    """

    def __init__(self, source: ModelSource | PortableExport, **options: Any) -> None:
        given = dict(options)
        if isinstance(source, PortableExport):
            _check_export(source, options)
            options = {"max_seq_length": source.settings["max_seq_length"], **options}
        devices = {name: options.pop(name) for name in DeviceOptions.rules() if name in options}
        settings, self.tokenizer = text_handling(source, VectorSettings, options)
        self.settings = settings
        self.width = len(settings.layer_numbers(source.config.n_layer)) * source.config.d_model
        if isinstance(source, PortableExport):
            self._readers = _export_readers(source, settings)
        else:
            self._readers = _backbone_readers(source, settings, DeviceOptions(**devices))
        self.is_chief = self._readers[True].is_chief
        self.pickle_as(self.from_checkpoint, source, given)

    @classmethod
    def from_checkpoint(cls, path: files.Path, **options: object) -> "XLNetVectorizer":
        """Loads any model, whatever it was trained for.

        Args:
            path: Any name of a model; or an export of vectors in ONNX or LiteRT.
            **options: The flags of `extract_features`. `layers` are those whose outputs are joined,
                by default [-1]; `pooling` is "mean" or "cls"; `pretokenized` splits words at
                whitespace only; with `mem_len`, texts beyond `max_seq_length` are read whole.
                Also `batch_size`, and device options such as `use_bfloat16`.
        """
        return cls(PortableExport.find(path) or ModelSource.open(path), **options)

    def pooled(self, texts: Iterable[str]) -> np.ndarray:
        """Returns a vector a text, [texts, width]. A DataFrame stands for its column `text`."""
        vectors = [next(parts) for _, parts in self._with_bar(several(texts, "pooled"), "pooled")]
        return np.array(vectors, np.float32).reshape(-1, self.width)

    def words(self, texts: Iterable[str]) -> list[Prediction]:
        """Gives each text's `words`, their `starts`, `ends` and `vectors`, and `truncated`."""
        return self._listed(several(texts, "words"), "word")

    def tokens(self, texts: Iterable[str]) -> list[Prediction]:
        """Like `words`, for the vocabulary's pieces, which it lists as `tokens`."""
        return self._listed(several(texts, "tokens"), "token")

    def units(self, text: str, level: str) -> Units:
        """Returns what of `text` gets a vector, without running the model."""
        settings = self.settings
        most_ids = None if settings.mem_len else segment_room(settings.max_seq_length)
        return split_units(self.tokenizer, text, level, most_ids, settings.pretokenized)

    def names(self, units: Units, level: str) -> list[str]:
        """Returns each unit as text: a token is its piece, and any other a slice of the text."""
        if level == "token":
            return self.tokenizer.pieces(units.ids)
        return [units.text[start:end] for start, end in units.spans.tolist()]

    def stream(
        self, texts: Iterable[str], level: str
    ) -> Iterator[tuple[Units, Iterator[np.ndarray]]]:
        """Yields each text's units, with their vectors in one or more arrays [n, width]."""
        truncations = Truncations(f"max_seq_length {self.settings.max_seq_length}")
        reader = self._readers[level == "pooled"]
        for units, vectors in reader.read(self.units(text, level) for text in texts):
            truncations.add(units.text, units.truncated)
            yield units, vectors
        notes = truncations.notes().items()
        report({f"{note}, which mem_len would read whole": count for note, count in notes})

    def _with_bar(self, texts: Sequence[str], level: str) -> Iterable[tuple[Units, Iterator]]:
        return progress_bar("Extracting", self.stream(texts, level), total=len(texts))

    def _listed(self, texts: Sequence[str], level: str) -> list[Prediction]:
        return [
            {
                f"{level}s": self.names(units, level),
                "starts": units.spans[:, 0].tolist(),
                "ends": units.spans[:, 1].tolist(),
                "vectors": np.concatenate(list(vectors)),
                "truncated": units.truncated,
            }
            for units, vectors in self._with_bar(texts, level)
        ]


def _check_export(export: PortableExport, options: Mapping[str, object]) -> None:
    if export.description.task:
        raise XLNetError(
            f"{export.folder} gives a task's answers, not vectors. Export its model again with "
            f"{flag('backbone_only', True)}, or name that model's own folder."
        )
    export.refuse_fixed(options)


def _export_readers(export: PortableExport, settings: VectorSettings) -> dict[bool, SegmentReader]:
    runner = open_runner(export.folder, AXES, settings.batch_size)
    return {
        pooled: SegmentReader(runner, runner, export.config, settings, pooled, output)
        for pooled, output in ((False, "hidden"), (True, "pooled"))
    }


def _backbone_readers(
    source: ModelSource, settings: VectorSettings, devices: DeviceOptions
) -> dict[bool, SegmentReader]:
    """Returns the reader of pooled vectors under True, and that of each unit's under False."""
    # Only here, since an export needs no TensorFlow.
    from xlnet_tf.devices.strategies import connect
    from xlnet_tf.inference.runner import BatchRunner
    from xlnet_tf.model.summary import with_vectors

    config, length, replicas = source.config, settings.max_seq_length, connect(devices)
    options: dict = source.backbone_options() | memory_options(length, settings.mem_len)
    backbone = build_model(config, replicas, checkpoint=source.checkpoint, **options)
    layers = settings.layer_numbers(config.n_layer)

    def step(pooled: bool, batch: Mapping) -> dict:
        outputs = with_vectors(backbone, batch, layers, settings.pooling if pooled else None)
        wanted = ("vectors", "memory") if "memory" in batch else ("vectors",)
        return {name: outputs[name] for name in wanted}

    def reader(pooled: bool) -> SegmentReader:
        short, long = (
            BatchRunner(functools.partial(step, pooled), replicas, AXES, length, batch_size)
            for batch_size in (settings.batch_size, 1)
        )
        return SegmentReader(short, long, config, settings, pooled)

    return {pooled: reader(pooled) for pooled in (False, True)}
