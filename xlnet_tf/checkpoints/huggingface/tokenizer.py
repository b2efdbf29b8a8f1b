"""The files in which transformers keeps a tokenizer."""

import base64
import dataclasses
import io
import itertools
from collections.abc import Mapping

import sentencepiece
from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto, NormalizerSpec

from xlnet_tf import files
from xlnet_tf.checkpoints.folder import VOCABULARY_FILE
from xlnet_tf.checkpoints.vocabulary import added_tokens, with_added_tokens
from xlnet_tf.errors import XLNetError
from xlnet_tf.options import Values

SETTINGS_FILE = "tokenizer_config.json"
TOKENIZER_FILE = "tokenizer.json"
ADDED_FILE = "added_tokens.json"
VOCABULARY_FILES = (VOCABULARY_FILE, TOKENIZER_FILE)
FILES = (*VOCABULARY_FILES, SETTINGS_FILE, ADDED_FILE)

_SYMBOLS = ("<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "<eod>", "<eop>")
_ROLES = dict(zip(("unk", "bos", "eos", "cls", "sep", "pad", "mask"), _SYMBOLS, strict=False))
_INPUTS = ["input_ids", "token_type_ids", "attention_mask"]
_COMMA_PENALTY = 100
"""Taken from the score of each piece like `1994,`, which XLNet's tokenizer splits."""
_MALFORMED = (AttributeError, LookupError, OverflowError, TypeError, ValueError, DecodeError)
_Kind = ModelProto.SentencePiece


@dataclasses.dataclass(frozen=True)
class Tokenizer:
    """What a folder's files say of its tokenizer."""

    vocabulary: bytes | None
    """As a `spiece.model`, with the tokens that were added to it."""
    casing: Mapping[str, bool]
    gives_segments: bool
    """Whether the model got `token_type_ids` from it."""
    packs_as_ours: bool
    """Whether it ends a row with `<sep>` and `<cls>`."""
    unmatched: list[str]
    """Added tokens that a vocabulary of ours cannot give the same ids."""

    @property
    def size_with_added(self) -> int:
        """The number of ids, if tokens were added and all of them are matched; or else 0."""
        if self.unmatched or not (self.vocabulary and added_tokens(self.vocabulary)):
            return 0
        return len(ModelProto.FromString(self.vocabulary).pieces)


def read(folder: str, n_token: int, is_of_version_5: bool) -> Tokenizer:
    """Reads the tokenizer of a model with `n_token` embeddings."""
    settings, whole, listed = (
        _json(folder, n) for n in (SETTINGS_FILE, TOKENIZER_FILE, ADDED_FILE)
    )
    # Version 4 gives XLNet segments, and 5 only if they are listed. Only 5 names its backend.
    usual = () if is_of_version_5 or "backend" in settings else _INPUTS
    try:
        names = {_text(settings.get(f"{role}_token", own)): own for role, own in _ROLES.items()}
        vocabulary, unmatched = _vocabulary(folder, whole, names), list[str]()
        if vocabulary:
            added = {i: names.get(t, t) for i, t in _added(settings, whole, listed) if i < n_token}
            vocabulary, unmatched = _with_added(vocabulary, added)
        is_generic = "XLNet" not in settings.get("tokenizer_class", "XLNet") and "model" in whole
        return Tokenizer(
            vocabulary,
            _casing(settings, whole),
            "token_type_ids" in settings.get("model_input_names", usual),
            not is_generic or [names.get(n, n) for n in _row(whole)] == ["A", "<sep>", "<cls>"],
            unmatched,
        )
    except XLNetError:
        raise
    except _MALFORMED:
        raise XLNetError(
            f"What {folder} holds is not an XLNet tokenizer. Put the model's {VOCABULARY_FILE} "
            f"there, in place of its {TOKENIZER_FILE} and {SETTINGS_FILE}."
        ) from None


def misplaced_symbols(vocabulary: bytes) -> list[str]:
    """Returns those of the symbols that every model needs which lack XLNet's ids."""
    first = dict(enumerate(piece.piece for piece in ModelProto.FromString(vocabulary).pieces[:5]))
    return [s for s in ("<unk>", "<cls>", "<sep>") if first.get(_SYMBOLS.index(s)) != s]


def renumbered(vocabulary: bytes) -> tuple[bytes, list[int]]:
    """Returns a vocabulary that opens with XLNet's symbols, and each piece's old id: -1 if new."""
    model = ModelProto.FromString(vocabulary)
    old = {piece.piece: (index, piece) for index, piece in enumerate(model.pieces)}
    symbols = [(old.pop(s, (-1,))[0], _Kind(piece=s, type=_kind_of(s))) for s in _SYMBOLS]
    ids, pieces = zip(*symbols, *old.values(), strict=True)
    specs = {name: getattr(model, name) for name in ("trainer_spec", "normalizer_spec")}
    return ModelProto(pieces=pieces, **specs).SerializeToString(), list(ids)


def write(folder: files.Path, vocabulary: bytes, ours: Values) -> None:
    model, added = ModelProto.FromString(vocabulary), added_tokens(vocabulary)
    size = len(model.pieces) - len(added)
    del model.pieces[size:]
    ids = {token: size + index for index, token in enumerate(added)}
    uncased, keep_accents = (bool(ours.get(name)) for name in ("uncased", "keep_accents"))
    settings: dict[str, object] = {
        # In version 5, XLNetTokenizer drops accents whatever its settings say.
        "tokenizer_class": "PreTrainedTokenizerFast" if keep_accents else "XLNetTokenizer",
        "do_lower_case": uncased,
        "keep_accents": keep_accents,
        "model_input_names": _INPUTS,
        "padding_side": "right" if ours.get("summary_type") == "first" else "left",
        **{f"{role}_token": symbol for role, symbol in _ROLES.items()},
    }
    if "max_seq_length" in ours:
        settings["model_max_length"] = ours["max_seq_length"]
    plain = model.SerializeToString() if added else vocabulary
    files.write_bytes(files.join(folder, VOCABULARY_FILE), plain)
    files.write_json(files.join(folder, SETTINGS_FILE), settings)
    whole = _as_tokenizer_json(model, ids, uncased, keep_accents)
    files.write_json(files.join(folder, TOKENIZER_FILE), whole, indent=None)
    if added:
        files.write_json(files.join(folder, ADDED_FILE), ids)


def _json(folder: str, name: str) -> dict:
    return files.read_json_object(path) if files.exists(path := files.join(folder, name)) else {}


def _text(token: str | dict | None) -> str | None:
    return token["content"] if isinstance(token, dict) else token


def _steps(whole: dict) -> dict[str, dict]:
    """Returns the steps of a `tokenizer.json`'s normalizer, by their type."""
    normalizer = whole.get("normalizer") or {"normalizers": []}
    return {step["type"]: step for step in normalizer.get("normalizers", [normalizer])}


def _row(whole: dict) -> list[str]:
    """Returns the parts of the row that a `tokenizer.json` makes of a text, which it calls A."""
    template = (whole.get("post_processor") or {}).get("single", ())
    return [part["id"] for entry in template for part in entry.values()]


def _casing(settings: dict, whole: dict) -> dict[str, bool]:
    """What `tokenizer.json` does outranks what the settings say."""
    if "model" in whole:
        steps = _steps(whole)
        uncased = "Lowercase" in steps or bool(settings.get("do_lower_case"))
        return {"uncased": uncased, "keep_accents": "StripAccents" not in steps}
    names = {"uncased": "do_lower_case", "keep_accents": "keep_accents"}
    return {ours: bool(settings[theirs]) for ours, theirs in names.items() if theirs in settings}


def _vocabulary(folder: str, whole: dict, names: Mapping[str | None, str]) -> bytes | None:
    """Returns the folder's `spiece.model`, or an equal one made of its `tokenizer.json`."""
    if files.exists(path := files.join(folder, VOCABULARY_FILE)):
        return files.read_bytes(path)
    if not whole:
        return None
    model, steps = ModelProto(), _steps(whole)
    if "Precompiled" in steps:
        charsmap = steps["Precompiled"]["precompiled_charsmap"]
        model.normalizer_spec.precompiled_charsmap = base64.b64decode(charsmap)
    elif "NFKC" in steps:
        model.normalizer_spec.CopyFrom(_normalizer("nmt_nfkc" if "Nmt" in steps else "nfkc"))
    for index, (piece, score) in enumerate(whole["model"]["vocab"]):
        piece = "<unk>" if index == whole["model"]["unk_id"] else names.get(piece, piece)
        if score < -_COMMA_PENALTY and piece.endswith(","):
            score += _COMMA_PENALTY
        model.pieces.add(piece=piece, score=score, type=_kind_of(piece, score))
    return model.SerializeToString()


def _normalizer(rule: str) -> NormalizerSpec:
    """SentencePiece hands out a rule's table only inside a vocabulary, so this makes a tiny one."""
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a"]),
        model_writer=written,
        model_type="char",
        normalization_rule_name=rule,
        minloglevel=2,
    )
    return ModelProto.FromString(written.getvalue()).normalizer_spec


def _kind_of(piece: str, score: float = 0) -> int:
    if piece in _SYMBOLS[:-1]:  # <eop> is typed into a corpus, so text can make it.
        return _Kind.UNKNOWN if piece == "<unk>" else _Kind.CONTROL
    return _Kind.NORMAL if score else _Kind.USER_DEFINED


def _added(settings: dict, whole: dict, listed: dict) -> list[tuple[int, str]]:
    """Returns the id and the text of each added token. Any of three files may list them."""
    by_id = settings.get("added_tokens_decoder", {})
    return [
        *((int(index), token["content"]) for index, token in by_id.items()),
        *((token["id"], token["content"]) for token in whole.get("added_tokens", ())),
        *((index, token) for token, index in listed.items()),
    ]


def _with_added(vocabulary: bytes, added: Mapping[int, str]) -> tuple[bytes, list[str]]:
    """Returns the vocabulary with these tokens, and those of them that did not get their ids."""
    size = len(ModelProto.FromString(vocabulary).pieces)
    beyond = [token for index, token in sorted(added.items()) if index >= size]
    for are_symbols, tokens in itertools.groupby(beyond, _SYMBOLS.__contains__):
        if are_symbols:  # Messages that are joined read as one.
            pieces = [_Kind(piece=symbol, type=_kind_of(symbol)) for symbol in tokens]
            vocabulary += ModelProto(pieces=pieces).SerializeToString()
        else:
            vocabulary = with_added_tokens(vocabulary, tokens)
    ours = added_tokens(vocabulary)
    found = dict(enumerate(ours, len(ModelProto.FromString(vocabulary).pieces) - len(ours)))
    return vocabulary, [t for i, t in added.items() if t not in _SYMBOLS and found.get(i) != t]


def _as_tokenizer_json(
    model: ModelProto, added: Mapping[str, int], uncased: bool, keep_accents: bool
) -> dict[str, object]:
    steps: list[dict[str, object]] = [
        {"type": "Replace", "pattern": {"String": pair}, "content": '"'} for pair in ("``", "''")
    ]
    steps += [] if keep_accents else [{"type": "NFKD"}, {"type": "StripAccents"}]
    steps += [{"type": "Lowercase"}] if uncased else []
    if charsmap := base64.b64encode(model.normalizer_spec.precompiled_charsmap).decode():
        steps.append({"type": "Precompiled", "precompiled_charsmap": charsmap})
    symbols = {p.piece: i for i, p in enumerate(model.pieces[:9]) if p.piece in _SYMBOLS}
    as_typed = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    marker = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}

    def row(*parts: tuple[str, int]) -> list[dict[str, object]]:
        kinds = dict.fromkeys(symbols, "SpecialToken")
        return [{kinds.get(name, "Sequence"): {"id": name, "type_id": s}} for name, s in parts]

    def penalty(piece: str) -> int:
        return _COMMA_PENALTY * (piece.endswith(",") and piece[-2:-1].isdigit())

    return {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": token in symbols, **as_typed}
            for token, index in (symbols | dict(added)).items()
        ],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{"type": "WhitespaceSplit"}, marker],
        },
        "post_processor": {
            "type": "TemplateProcessing",
            "single": row(("A", 0), ("<sep>", 0), ("<cls>", 2)),
            "pair": row(("A", 0), ("<sep>", 0), ("B", 1), ("<sep>", 1), ("<cls>", 2)),
            "special_tokens": {
                name: {"id": name, "ids": [symbols[name]], "tokens": [name]}
                for name in ("<cls>", "<sep>")
            },
        },
        "decoder": marker,
        "model": {
            "type": "Unigram",
            "unk_id": 0,
            "vocab": [[p.piece, p.score - penalty(p.piece)] for p in model.pieces],
        },
    }
