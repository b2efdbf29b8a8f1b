"""The TFRecord container, holding `tf.train.Example`s of integers.

TensorFlow's own reader cannot start in the middle of a file, which resuming needs, and its writer
cannot run in a forked worker.
"""

import struct
from collections.abc import Iterator, Mapping

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from xlnet_tf import files
from xlnet_tf.errors import XLNetError
from xlnet_tf.files import tf

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_HEADER_BYTES = _LENGTH.size + _CHECKSUM.size
_LONGEST_RECORD = 1 << 26


def encode(features: Mapping[str, np.ndarray]) -> bytes:
    """Returns one record, as it stands in a file."""
    example = tf.train.Example()
    for name, values in features.items():
        example.features.feature[name].int64_list.value.extend(values.tolist())
    content = example.SerializeToString(deterministic=True)
    length = _LENGTH.pack(len(content))
    return length + _checksum(length) + content + _checksum(content)


def decode(content: bytes, lengths: Mapping[str, int]) -> dict[str, np.ndarray]:
    """Returns the features named in `lengths`, each of which must have that length."""
    try:
        stored = tf.train.Example.FromString(content).features.feature
    except DecodeError:
        raise XLNetError("it is not a tf.train.Example") from None
    features = {name: np.array(stored[name].int64_list.value, np.int64) for name in lengths}
    for name, values in features.items():
        if len(values) != lengths[name]:
            raise XLNetError(f"it has {len(values)} values of {name!r}, not {lengths[name]}")
    return features


def read(path: files.Path, offset: int = 0) -> Iterator[bytes]:
    """Yields the content of each record from the one at byte `offset` on, checksums verified."""
    with files.reading(path) as stream:
        stream.seek(offset)
        while header := stream.read(_HEADER_BYTES):
            packed_length, checksum = header[: _LENGTH.size], header[_LENGTH.size :]
            if checksum != _checksum(packed_length):
                raise _damaged(path, offset)
            [length] = _LENGTH.unpack(packed_length)
            content = stream.read(min(length, _LONGEST_RECORD))
            if stream.read(_CHECKSUM.size) != _checksum(content):
                raise _damaged(path, offset)
            yield content
            offset += _HEADER_BYTES + length + _CHECKSUM.size


def _checksum(content: bytes) -> bytes:
    """Returns TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(content)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _damaged(path: files.Path, offset: int) -> XLNetError:
    return XLNetError(f"{path} is cut off or damaged at byte {offset:,}. Copy or write it again.")
