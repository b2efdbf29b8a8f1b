"""One split of a source that may be a whole data set: a `DatasetDict`, or a folder of splits."""

from collections.abc import Mapping

from xlnet_tf import files
from xlnet_tf.data import folders
from xlnet_tf.data.sources import Data, DataSet, Source, as_source
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import InMemory

_OTHER_NAMES = {"dev": ("validation", "valid", "val"), "validation": ("dev",)}


def split_of(source: Source, split: str, preferred: str = "") -> Source:
    """Returns a data set's split of that name, or a `preferred` one; and else the source."""
    if not (splits := splits_of(source)):
        return source
    if not (name := preferred if preferred in splits else _name_among(splits, split)):
        raise XLNetError(
            f"{source} has no {split} split. Give one of its own: {', '.join(splits)}."
        )
    found = splits[name]
    return found if isinstance(found, folders.SplitIn) else as_source(found, f"{source}[{name!r}]")


def has_split(source: Source, split: str) -> bool:
    """Whether `source` is a whole data set, with such a split."""
    return bool(_name_among(splits_of(source), split))


def splits_of(source: Source) -> Mapping[str, Data]:
    if isinstance(source, InMemory):
        return source.splits if isinstance(source, DataSet) else {}
    is_whole = not isinstance(source, folders.SplitIn) and files.is_folder(source)
    return folders.splits_in(source) if is_whole else {}


def _name_among(splits: Mapping[str, Data], split: str) -> str:
    return next((name for name in (split, *_OTHER_NAMES.get(split, ())) if name in splits), "")
