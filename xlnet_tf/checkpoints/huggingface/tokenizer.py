"""The files in which transformers keeps a tokenizer."""

import base64
from typing import Any

from sentencepiece import sentencepiece_model_pb2

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE
from xlnet_tf.config.task import TextSettings
from xlnet_tf.errors import XLNetError

SETTINGS_FILE = "tokenizer_config.json"
TOKENIZER_FILE = "tokenizer.json"

_CONTROL_IDS = range(1, 8)  # From <s> to <eod>.
_COMMA_PENALTY = 100  # What transformers 4 took from the score of each piece like `1994,`.


def write(folder: files.Path, vocabulary: bytes, text: TextSettings) -> None:
    files.write_bytes(files.join(folder, VOCABULARY_FILE), vocabulary)
    settings = {
        "tokenizer_class": "XLNetTokenizer",
        "do_lower_case": text.uncased,
        "keep_accents": text.keep_accents,
    }
    files.write_json(files.join(folder, SETTINGS_FILE), settings)


def read_settings(folder: str) -> dict[str, bool]:
    """Returns the fields of `TextSettings` that the folder states."""
    path = files.join(folder, SETTINGS_FILE)
    stored = files.read_json_object(path) if files.exists(path) else {}
    names = {"uncased": "do_lower_case", "keep_accents": "keep_accents"}
    return {ours: bool(stored[theirs]) for ours, theirs in names.items() if theirs in stored}


def read_vocabulary(folder: str) -> bytes | None:
    """Returns the folder's `spiece.model`, or an equal one made of what transformers 5 saves."""
    if files.exists(path := files.join(folder, VOCABULARY_FILE)):
        return files.read_bytes(path)
    if not files.exists(path := files.join(folder, TOKENIZER_FILE)):
        return None
    stored = files.read_json(path)
    try:
        return _as_sentencepiece(stored)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
        raise XLNetError(
            f"{path} is not an XLNet tokenizer. Put the model's {VOCABULARY_FILE} beside it."
        ) from None


def _as_sentencepiece(stored: Any) -> bytes:
    model = sentencepiece_model_pb2.ModelProto()
    kinds = model.SentencePiece
    for piece_id, (piece, score) in enumerate(stored["model"]["vocab"]):
        if piece_id == stored["model"]["unk_id"]:
            kind = kinds.UNKNOWN
        elif piece_id in _CONTROL_IDS:
            kind = kinds.CONTROL
        else:
            kind = kinds.NORMAL if score else kinds.USER_DEFINED
        if score < -_COMMA_PENALTY and piece.endswith(","):
            score += _COMMA_PENALTY
        model.pieces.add(piece=piece, score=score, type=kind)
    for step in stored["normalizer"]["normalizers"]:
        if step["type"] == "Precompiled":
            model.normalizer_spec.precompiled_charsmap = base64.b64decode(
                step["precompiled_charsmap"]
            )
    return model.SerializeToString()
