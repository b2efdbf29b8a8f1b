"""A pretrained model as a language model: it fills in, scores and continues text."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from xlnet_tf import files
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.data.sources import chunks, several
from xlnet_tf.devices.environment import start_tensorflow
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.inference.export_folder import GENERATOR, GENERATOR_FILE, PortableExport
from xlnet_tf.inference.exported_language_model import ExportedLanguageModel
from xlnet_tf.inference.likelihood import LanguageModel, Likelihoods
from xlnet_tf.inference.loading import check_language_model, text_handling
from xlnet_tf.inference.options import FillOptions, GeneratorSettings, SamplingOptions
from xlnet_tf.inference.pickling import Picklable
from xlnet_tf.inference.prompts import Prompt, Prompts, Text
from xlnet_tf.inference.runtimes import OnnxRunner
from xlnet_tf.inference.sampling import continued
from xlnet_tf.progress import progress_bar
from xlnet_tf.task import Prediction
from xlnet_tf.text.symbols import EOD_ID

_BATCHES_SORTED_TOGETHER = 16


class XLNetGenerator(Picklable):
    """Each method takes a list of texts, as strings or lists of ids, and returns a dict for each.

    >>> model = XLNetGenerator.from_checkpoint("xlnet-base-cased")
    >>> model.fill_in(["She opened the <mask> and went in."])
    >>> model.score(["She opened the door.", "She door the opened."])
    >>> model.generate(["She opened the door"], sampler="top_p", seed=1)
    """

    def __init__(self, source: ModelSource | PortableExport, **options: object) -> None:
        self.settings, self.tokenizer = text_handling(source, GeneratorSettings, options)
        self.pickle_as(self.from_checkpoint, source, options)
        if isinstance(source, PortableExport):
            self._runtime: LanguageModel = _of_export(source)
        else:
            check_language_model(source)
            start_tensorflow()
            from xlnet_tf.inference.keras_language_model import KerasLanguageModel

            self._runtime = in_keras = KerasLanguageModel(source, self.tokenizer, self.settings)
            self.model = in_keras.model
        self.prompts = Prompts(self.tokenizer, self.settings)
        self._likelihoods = Likelihoods(self._runtime, self.tokenizer)

    @classmethod
    def from_checkpoint(cls, path: files.Path, **options: object) -> "XLNetGenerator":
        """Loads a release, or a model from pretraining.

        Args:
            path: Any name of a model; or its export in ONNX, which needs no TensorFlow.
            **options: `preamble`, a paragraph to read before each text, which the released models
                need before short ones; `max_seq_length`; `batch_size`; and `uncased`.
        """
        return cls(PortableExport.find(path) or ModelSource.open(path), **options)

    def fill_in(self, texts: Iterable[Text], **options: object) -> list[Prediction]:
        """Gives `candidates`: for each `<mask>`, the likeliest pieces. Takes `num_candidates`."""
        prompts = [self.prompts.to_fill(text) for text in several(texts, "fill_in")]
        return _listed(self.candidates(prompts, FillOptions.from_keywords(options)), len(prompts))

    def score(self, texts: Iterable[Text]) -> list[Prediction]:
        """Gives `log_prob` and `perplexity`, and the `tokens` with their `token_log_probs`."""
        prompts = [self.prompts.to_score(text) for text in several(texts, "score")]
        return _listed(self.scores(prompts), len(prompts))

    def generate(self, prompts: Iterable[Text], **options: object) -> list[Prediction]:
        """Gives the `continuation`, its `ids`, and whether the model `ended` the document.

        Args:
            prompts: The texts to continue.
            **options: `max_new_tokens`; `sampler`, which is "top_k", "top_p", "greedy" or "beam";
                that sampler's `top_k`, `top_p` or `num_beams`; `temperature`; and `seed`.
        """
        sampling = SamplingOptions.from_keywords(options)
        encoded = [self.prompts.to_continue(text) for text in several(prompts, "generate")]
        return _listed(self.continuations(encoded, sampling), len(encoded))

    def candidates(self, prompts: Iterable[Prompt], options: FillOptions) -> Iterator[Prediction]:
        """`fill_in` as a stream."""
        count = options.num_candidates
        return self._stream(prompts, lambda batch: self._likelihoods.fill_in(batch, count))

    def scores(self, prompts: Iterable[Prompt]) -> Iterator[Prediction]:
        """`score` as a stream."""
        return self._stream(prompts, self._likelihoods.score)

    def continuations(
        self, prompts: Iterable[Prompt], options: SamplingOptions
    ) -> Iterator[Prediction]:
        """`generate` as a stream."""
        random = np.random.default_rng(options.seed)

        def answer(batch: Sequence[Prompt]) -> list[Prediction]:
            new_ids = continued(self._runtime, [prompt.whole for prompt in batch], options, random)
            return list(map(self._continuation, batch, new_ids))

        return self._stream(prompts, answer)

    def _continuation(self, prompt: Prompt, ids: list[int]) -> Prediction:
        ended = EOD_ID in ids
        ids = ids[: ids.index(EOD_ID)] if ended else ids
        # Decoded after the prompt, a new word keeps the space before it.
        start, whole = map(self.tokenizer.decode, (prompt.ids, prompt.ids + ids))
        return {"continuation": whole[len(start) :], "ids": ids, "ended": ended}

    def _stream(
        self, prompts: Iterable[Prompt], answer: Callable[[Sequence[Prompt]], list[Prediction]]
    ) -> Iterator[Prediction]:
        """Answers batches of like length, and yields in the prompts' order."""
        batch_size = self.settings.batch_size
        for chunk in chunks(prompts, batch_size * _BATCHES_SORTED_TOGETHER):
            answers: dict[int, Prediction] = {}
            by_length = sorted(enumerate(chunk), key=lambda numbered: len(numbered[1].ids))
            for batch in chunks(by_length, batch_size):
                numbers, batch_prompts = zip(*batch, strict=True)
                answers.update(zip(numbers, answer(batch_prompts), strict=True))
            yield from (answers[number] for number in range(len(chunk)))


def _of_export(export: PortableExport) -> LanguageModel:
    if GENERATOR not in export.description.signatures:
        raise XLNetError(
            f"{export.folder} holds no language model. Export a release or a model from "
            f"run_pretraining with {flag('format', 'onnx')}, and without {flag('backbone_only')}."
        )
    runner = OnnxRunner(files.join(export.folder, GENERATOR_FILE), axes={}, batch_size=1)
    return ExportedLanguageModel(runner.run, export.config)


def _listed(answers: Iterator[Prediction], total: int) -> list[Prediction]:
    return list(progress_bar("Working", answers, total=total))
