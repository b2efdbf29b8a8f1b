"""Ids together with their places in the raw text, in linear time."""

import functools
import re
from typing import NamedTuple

import numpy as np

from xlnet_tf.text.cleaning import QUOTE_PAIRS, clean
from xlnet_tf.text.symbols import WORD_MARKER
from xlnet_tf.text.tokenizer import XLNetTokenizer

_BECOMES_ONE_CHARACTER = re.compile("|".join([r"\s{2,}", *QUOTE_PAIRS]))
_NON_ASCII = re.compile(r"[^\x00-\x7f]")


class Pieces(NamedTuple):
    """A text's pieces. Piece i came from `text[starts[i]:ends[i]]`, in code points.

    A piece does not hold the whitespace before it, so a lone word marker is empty. It does hold
    the accents that cleaning dropped after it. Pieces cut from one character, like ½, each hold it.
    """

    ids: list[int]
    starts: np.ndarray
    ends: np.ndarray

    def overlapping(self, start: int, end: int) -> tuple[int, int] | None:
        """Returns the first and the last piece that overlap `text[start:end]`, if any does."""
        [found] = np.nonzero((self.starts < end) & (self.ends > start))
        return (int(found[0]), int(found[-1])) if len(found) else None


def encode_with_offsets(tokenizer: XLNetTokenizer, text: str) -> Pieces:
    """Returns the ids of `tokenizer.encode(text)`, with their offsets."""
    ids, starts, ends, offset = [], [], [], 0
    for part in tokenizer.split_at_added(text):
        if part in tokenizer.added_ids:
            pieces = Pieces([tokenizer.added_ids[part]], np.array([0]), np.array([len(part)]))
        else:
            pieces = _plain_pieces(tokenizer, part)
        ids += pieces.ids
        starts.append(pieces.starts + offset)
        ends.append(pieces.ends + offset)
        offset += len(part)
    return Pieces(ids, np.concatenate(starts), np.concatenate(ends))


def _plain_pieces(tokenizer: XLNetTokenizer, text: str) -> Pieces:
    cleaned = tokenizer.clean(text)
    ids, bounds = _encode_cleaned(tokenizer, cleaned)
    is_marker = np.equal(ids, tokenizer.processor.piece_to_id(WORD_MARKER))
    starts = np.minimum(_next_non_space(cleaned)[bounds[:-1]], bounds[1:])
    # Where SentencePiece itself expands a character, it gives all of it to the last piece.
    ends = np.where(is_marker, bounds[1:], np.maximum(bounds[1:], starts + 1))

    origins = _origins(tokenizer, text)
    raw_starts = origins[starts]
    raw_ends = np.maximum(origins[ends], origins[ends - 1] + 1)
    return Pieces(ids, raw_starts, np.where(ends > starts, raw_ends, raw_starts))


def characters_after_parts(tokenizer: XLNetTokenizer, whole_id: int) -> list[int]:
    """Returns how many characters follow each part of a piece like `1994,`, within that piece."""
    parts = tokenizer.pieces(tokenizer.comma_splits[whole_id])
    return [len("".join(parts[index + 1 :])) for index in range(len(parts))]


def _encode_cleaned(tokenizer: XLNetTokenizer, cleaned: str) -> tuple[list[int], np.ndarray]:
    """Returns n ids, and the n + 1 places in `cleaned` between which they lie."""
    pieces = tokenizer.processor.encode(cleaned, out_type="immutable_proto").pieces
    splits = tokenizer.comma_splits
    ids, bounds = [], [pieces[0].begin if len(pieces) else 0]
    for piece in pieces:
        piece_id, end = piece.id, piece.end
        if piece_id in splits:
            ids += splits[piece_id]
            following = characters_after_parts(tokenizer, piece_id)
            bounds += [max(end - count, piece.begin) for count in following]
        else:
            ids.append(piece_id)
            bounds.append(end)
    return ids, np.array(bounds)


def _next_non_space(cleaned: str) -> np.ndarray:
    """Returns the first place at or after each place, and after the end, that holds no space."""
    is_space = np.frombuffer(f"{cleaned}.".encode("utf-32-le"), "<u4") == ord(" ")
    places = np.where(is_space, len(cleaned), np.arange(len(is_space)))
    return np.minimum.accumulate(places[::-1])[::-1]


def _origins(tokenizer: XLNetTokenizer, text: str) -> np.ndarray:
    """Returns the place in `text` of each cleaned character, and last the end of its last word."""
    stripped = text.strip()
    widths = np.ones(len(stripped) + 1, int)  # How many cleaned characters each raw one makes.
    for match in _NON_ASCII.finditer(stripped):
        widths[match.start()] = _cleaned_width(match[0], tokenizer.uncased, tokenizer.keep_accents)
    for match in _BECOMES_ONE_CHARACTER.finditer(stripped):
        widths[match.start() + 1 : match.end()] = 0
    return np.repeat(np.arange(len(widths)), widths) + len(text) - len(text.lstrip())


@functools.lru_cache(maxsize=1 << 16)
def _cleaned_width(character: str, uncased: bool, keep_accents: bool) -> int:
    return len(clean(f"({character})", uncased, keep_accents)) - len("()")
