"""What a `spiece.model` says beyond its pieces: how to clean text for it, and its added tokens.

Both lie in the file itself, so they go wherever it is copied. SentencePiece acts on neither.
"""

import contextlib
import unicodedata
from collections.abc import Iterable

from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto

_CASING = ("uncased", "keep_accents")
_STATED = " after xlnet_tf:"
"""In the name of the normalizer, which is only a description, before the choices that are true."""
_WORD_MARKER = "▁"
_NORMAL, _UNUSED = ModelProto.SentencePiece.NORMAL, ModelProto.SentencePiece.UNUSED


def with_casing(vocabulary: bytes, uncased: bool, keep_accents: bool) -> bytes:
    """Returns a new vocabulary that states how the text that it learned from was cleaned."""
    model = ModelProto.FromString(vocabulary)
    chosen = [name for name, is_on in zip(_CASING, (uncased, keep_accents), strict=True) if is_on]
    model.normalizer_spec.name += _STATED + ",".join(chosen)
    return model.SerializeToString()


def stated_casing(vocabulary: bytes) -> dict[str, bool]:
    """Returns `uncased` and `keep_accents`; or nothing, if the vocabulary does not state them."""
    _, is_stated, chosen = _parsed(vocabulary).normalizer_spec.name.partition(_STATED)
    return {name: name in chosen.split(",") for name in _CASING} if is_stated else {}


def casing_of(vocabulary: bytes) -> dict[str, bool]:
    """Returns the stated casing, or else the one that the pieces show."""
    if stated := stated_casing(vocabulary):
        return stated
    text = "".join(piece.piece for piece in _parsed(vocabulary).pieces if piece.type == _NORMAL)
    parts = unicodedata.normalize("NFKD", "".join(set(text)))
    return {"uncased": text.islower(), "keep_accents": any(map(unicodedata.combining, parts))}


def with_added_tokens(vocabulary: bytes, tokens: Iterable[str]) -> bytes:
    """Appends a piece for each token, but for one that is a word of the vocabulary already.

    The pieces are of the type that SentencePiece never makes: the tokenizer finds them itself.
    """
    model = ModelProto.FromString(vocabulary)
    known = {piece.piece for piece in model.pieces}
    new = [piece for token in dict.fromkeys(tokens) if (piece := _WORD_MARKER + token) not in known]
    for piece in new:
        model.pieces.add(piece=piece, type=_UNUSED)
    return model.SerializeToString() if new else vocabulary


def added_tokens(vocabulary: bytes) -> list[str]:
    """Returns the tokens that `with_added_tokens` appended. They have the last ids, in order."""
    tokens = []
    for piece in reversed(_parsed(vocabulary).pieces):
        if piece.type != _UNUSED or not piece.piece.startswith(_WORD_MARKER):
            break
        tokens.append(piece.piece.removeprefix(_WORD_MARKER))
    return tokens[::-1]


def _parsed(vocabulary: bytes) -> ModelProto:
    with contextlib.suppress(DecodeError):
        return ModelProto.FromString(vocabulary)
    return ModelProto()  # The tokenizer names a damaged one.
