"""How large a request to an export may be. Each limit is above real use, and bounds its memory."""

import dataclasses

MOST_TOKENS = 2048
"""Of ids and of memory, unless the export itself reads more."""

BYTES_A_TOKEN = 64
"""SentencePiece's longest pieces have 16 characters, of up to 4 bytes."""
LEAST_BYTES_READ = 128 << 10
"""Leaves room for runs of whitespace and of unknown characters, which give few tokens."""


@dataclasses.dataclass(frozen=True)
class Limits:
    """A request beyond any of these is refused."""

    tokens: int
    """In a row of ids."""
    memory: int
    """Positions in a row's memory."""
    bytes_read: int
    """Of a text. Only one that would be truncated anyway may have more."""
    rows: int = 4096
    options: int = 64
    """Of a multiple-choice question."""
    string_bytes: int = 16 << 20
    """A limit on their sum would refuse valid requests that a server has joined."""
    answer_values: int = 1 << 28
    """In all outputs together: 1 GiB of floats."""

    def rows_that_fit(self, values_a_row: int) -> int:
        """Returns how many rows are always answered, if none gives more than so many values."""
        return max(1, min(self.rows, self.answer_values // values_a_row))
