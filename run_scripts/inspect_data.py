"""Shows how data is understood, before any training.

    xlnet-tf inspect_data --train_file=train.csv --dev_file=dev.csv --label_column=topic \\
        --init_checkpoint=xlnet-base-cased
    xlnet-tf inspect_data --kind=tagging --train_file=train.conll

It takes the flags with which the task's own command reads files. With a model or a vocabulary, it
also counts tokens.
"""

import json
import sys
from collections.abc import Iterator

from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.reading import TASK_FLAGS, InspectionOptions, Summary, inspect_data
from xlnet_tf.options import Values, flags_of

_MOST_LABELS = 20
_MOST_CHARACTERS = 60


def run(given: Values) -> None:
    for summary in inspect_data(given):
        print(f"{summary.split}: {summary.size:,} examples in {summary.source}")
        for title, text in _entries(summary):
            print(f"  {title:<10}{text}")
        print(flush=True)


def _entries(summary: Summary) -> Iterator[tuple[str, str]]:
    def share(count: int) -> str:
        return f"{count:,} ({count / summary.size:.1%})"

    if labels := summary.labels:
        total = sum(labels.values())
        shares = [f"{label} {count / total:.1%}" for label, count in labels.items()]
        if len(shares) > _MOST_LABELS:
            shares[_MOST_LABELS - 2 : -2] = ["..."]
        yield "labels", f"{total:,} of {len(labels):,} kinds: {', '.join(shares)}"
    if summary.numbers:
        yield "labels", "least {:g}, median {:g}, greatest {:g}".format(*summary.numbers)
    if lengths := summary.lengths:
        yield "tokens", f"median {lengths.median}, 95% up to {lengths.p95}, most {lengths.longest}"
        yield "too long", f"{share(lengths.too_long)} for --max_seq_length={lengths.limit}"
        yield "<unk>", f"{lengths.unknown_share:.2%} of the tokens"
    else:
        yield "tokens", "not counted without --init_checkpoint or --spiece_model_file"
    yield "repeated", share(summary.repeated)
    if summary.in_train is not None:
        yield "in train", share(summary.in_train)
    for record in summary.examples:
        shown = {name: _short(value) for name, value in record.items() if value is not None}
        yield "example", json.dumps(shown, ensure_ascii=False)


def _short(value: object) -> object:
    if isinstance(value, str) and len(value) > _MOST_CHARACTERS:
        return f"{value[:_MOST_CHARACTERS]}..."
    return value


_SECTIONS = ("The task", "The data", "Reading files", "Long texts")
_OF_TASKS = {
    name: rule
    for name, rule in TASK_FLAGS.items()
    if rule.section in _SECTIONS or rule.stored == "with the model"
}

main = Command(__doc__, run, flags_of(InspectionOptions) | _OF_TASKS)

if __name__ == "__main__":
    sys.exit(main())
