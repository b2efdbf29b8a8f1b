"""The files in which transformers keeps a tokenizer."""

import base64
from typing import Any

from sentencepiece import sentencepiece_model_pb2

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values

SETTINGS_FILE = "tokenizer_config.json"
TOKENIZER_FILE = "tokenizer.json"
ADDED_FILE = "added_tokens.json"

_CONTROL_IDS = range(1, 8)  # From <s> to <eod>.
_COMMA_PENALTY = 100  # What transformers 4 took from the score of each piece like `1994,`.


def write(folder: files.Path, vocabulary: bytes, ours: Values) -> None:
    files.write_bytes(files.join(folder, VOCABULARY_FILE), vocabulary)
    settings = {
        "tokenizer_class": "XLNetTokenizer",
        "do_lower_case": ours.get("uncased", False),
        "keep_accents": ours.get("keep_accents", False),
    }
    files.write_json(files.join(folder, SETTINGS_FILE), settings)


def read_settings(folder: str) -> dict[str, bool]:
    """Returns the settings for cleaning text that the folder states."""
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


def note_added_tokens(source: str, target: str, vocabulary: bytes, n_token: int) -> None:
    """Lists in `target` the tokens that have a row in the model, and none in its vocabulary."""
    added = {}
    if files.exists(path := files.join(source, ADDED_FILE)):
        added = files.read_json_object(path)
    elif files.exists(path := files.join(source, TOKENIZER_FILE)):
        listed = files.read_json_object(path).get("added_tokens", ())
        added = {token["content"]: token["id"] for token in listed}
    if added:
        size = len(sentencepiece_model_pb2.ModelProto.FromString(vocabulary).pieces)
        if beyond := {token: id_ for token, id_ in added.items() if id_ in range(size, n_token)}:
            files.write_json(files.join(target, ADDED_FILE), beyond)


def refuse_added_tokens(folder: str) -> None:
    if files.exists(path := files.join(folder, ADDED_FILE)):
        raise XLNetError(
            f"This model has tokens that transformers added to its vocabulary, which SentencePiece "
            f"cannot make: {', '.join(files.read_json_object(path)):.200}. Use transformers' "
            "tokenizer, and give its ids to XLNetBackbone or XLNetClassifier."
        )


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
