"""`xlnet-tf inspect_records`"""

import contextlib
import logging
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xlnet_tf.cli.command import Command
from xlnet_tf.data.options import OutputOptions
from xlnet_tf.errors import XLNetError, flag
from xlnet_tf.options import Values, flags_of, option, resolve
from xlnet_tf.pretraining.options import SPLITS
from xlnet_tf.startup import import_tensorflow

if TYPE_CHECKING:
    from xlnet_tf.pretraining.records.record_set import RecordSet

_log = logging.getLogger(__name__)

_PICTURE_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class _InspectionOptions(OutputOptions):
    record_info_dir: tuple[str, ...] = option((), "Folders of records, with commas between them.")
    split: str = option("train", "Which records.", choices=SPLITS)
    sp_path: str = option("", "The SentencePiece model, if it does not lie with the records.")
    max_batches: int | None = option(None, "Check only so many batches of each file.", minimum=1)
    record: int = option(0, "The first record to show, counted from 0.", minimum=0)
    num_shown: int = option(2, "How many records to show as text.", minimum=0)
    picture: str = option("", "Draw the masks of --record in this .png, .svg or .pdf file.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.picture and not self.picture.lower().endswith(_PICTURE_FORMATS):
            raise XLNetError(f"{flag('picture')} must end in one of {', '.join(_PICTURE_FORMATS)}.")


def _run(given: Values) -> None:
    options = resolve(_InspectionOptions, given)
    options.require("record_info_dir")
    tf = import_tensorflow()
    from xlnet_tf.pretraining.records.display import check_replaceable_picture
    from xlnet_tf.pretraining.records.record_set import find_all_records
    from xlnet_tf.pretraining.records.survey import survey

    # The masks are made by a few ops, the first of which would take all of each GPU's memory.
    with contextlib.suppress(RuntimeError):  # The caller has started TensorFlow already.
        tf.config.set_visible_devices([], "GPU")
    if options.picture:
        check_replaceable_picture(options.picture, options.overwrite)
    for number, records in enumerate(find_all_records(options.record_info_dir, options.split)):
        if number:
            print()
        _print_table(_description(records))
        _show(records, options, draw=number == 0)
        _print_table(survey(records, options.max_batches))
        records.check_whole()
    print("No faults found.")


def _description(records: "RecordSet") -> dict[str, object]:
    recorded = {name: getattr(records.provenance, name) for name in ("vocab_size", "perm_size")}
    return {
        "files": len(records.files),
        "records": records.num_records,
        "bsz_per_host": " and ".join(map(str, sorted({file.width for file in records.files}))),
        **records.settings.to_dict(),
        **{name: value or "not recorded" for name, value in recorded.items()},
    }


def _show(records: "RecordSet", options: _InspectionOptions, draw: bool) -> None:
    from xlnet_tf.pretraining.records.display import show_record

    tokenizer = records.tokenizer(options.sp_path)
    if tokenizer is None:
        _log.info("The records have no vocabulary: %s shows words for the ids.", flag("sp_path"))
    first = show_record(records, options.record, tokenizer)
    for number in range(options.record, records.num_records)[: options.num_shown]:
        print(show_record(records, number, tokenizer).text(), end="\n\n")
    if options.picture and draw:
        first.draw(options.picture)
        _log.info("Drew the masks of record %d in %s", options.record, options.picture)


def _print_table(values: dict) -> None:
    for name, value in values.items():
        print(f"{name:<22}{value:.4g}" if isinstance(value, float) else f"{name:<22}{value}")
    print()


main = Command(
    "Checks pretraining records, and shows their settings, their text and their masks.",
    _run,
    flags_of(_InspectionOptions),
)

if __name__ == "__main__":
    sys.exit(main())
