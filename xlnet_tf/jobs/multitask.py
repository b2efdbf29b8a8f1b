"""Fine-tuning of several tasks. Where one task has examples, this has each task's name with its."""

import logging
from typing import Any

from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.config.multitask import MultiTaskSettings
from xlnet_tf.data.mixing import mixing_shares
from xlnet_tf.errors import XLNetError, unknown
from xlnet_tf.jobs.fine_tuning import FineTuning, Part
from xlnet_tf.jobs.specs.multitask import NOT_OFFERED, MultiTaskSpec
from xlnet_tf.jobs.task_job import Examples
from xlnet_tf.metrics.scores import describe
from xlnet_tf.tasks.multitask import Batches, MultiTask, members, mixed

_log = logging.getLogger(__name__)


class MultiTaskJob(FineTuning):
    spec: MultiTaskSpec  # type: ignore[assignment]  # It never predicts, so it needs no more.
    task: MultiTask
    _not_inherited = NOT_OFFERED

    def _task_and_training_data(self) -> tuple[MultiTask, Examples]:
        stored = self.start.settings
        trained = members(stored) if "tasks" in stored else {}
        self._check_names(list(self.spec.members), list(trained))
        common = self.start.merged(self.spec, MultiTaskSettings, stored)
        shared = {k: v for k, v in common.to_dict().items() if k != "max_seq_length"}
        tasks, data = {}, []
        for name, spec in self.spec.members.items():
            kind = spec.kind.name
            own = trained.get(name, StoredTask(kind, shared))
            if own.kind != kind:
                raise XLNetError(f"The model's {name} is of kind {own.kind}, not {kind}.")
            # Heads of one name would be one layer.
            has_scope = any(hasattr(group, "head_scope") for group in spec.kind.task_options)
            head = {"head_scope": f"{kind}_{name}"} if has_scope else {}
            tasks[name], examples = self._make_task(spec, own.settings, **head)
            data.append((name, examples))
        return MultiTask(common, tasks), data

    def _check_names(self, names: list[str], trained: list[str]) -> None:
        if self.spec.trains:
            if trained and names != trained:  # Their order decides whose turn a step is.
                raise XLNetError(
                    f"{self.model_dir} holds a run of {', '.join(trained)}. Give those "
                    "tasks, in that order, or train into another --model_dir."
                )
        elif not trained:
            raise XLNetError("This model has no heads to score with. Fine-tune it first.")
        elif absent := [name for name in names if name not in trained]:
            raise unknown("task", absent[0], trained)

    def _read(self, split: str, labelled: bool) -> Examples:
        """Returns the split of each task that has it."""
        data = []
        for name, spec in self.spec.members.items():
            if spec.has(split):
                known = self.task.tasks[name].stored().settings
                data.append((name, self._read_task(spec, split, known, labelled).examples))
            else:
                _log.warning('%s has no "%s_file", so it is not scored.', name, split)
        if not data:
            raise XLNetError(f'There is nothing to score: no task has a "{split}_file".')
        return data

    def _batches(self, task: Any, examples: Examples, size: int) -> tuple[Batches, int]:
        sources, sizes = {}, []
        for name, own in examples:
            sources[name], num_rows = super()._batches(task.tasks[name], own, size)
            sizes.append(num_rows)
        shares = mixing_shares(sizes, task.settings.mixing_temperature)
        for name, num_rows, share in zip(sources, sizes, shares, strict=True):
            _log.info("%s has %d rows, and gets %.3g%% of the steps.", name, num_rows, 100 * share)
        return mixed(sources, shares), sum(sizes)

    def _parts(self, examples: Examples) -> list[Part]:
        tasks, models = self.task.tasks, self._model.models
        return [Part(name, tasks[name], models[name], own) for name, own in examples]

    def _scores(self, examples: Examples, step: int) -> dict[str, float]:
        scores = {}
        for part in self._parts(examples):
            scores[part.name] = self._assess(part, step)
            _log.info("%s: %s", part.name, describe(scores[part.name]))
        return self.task.score(scores)
