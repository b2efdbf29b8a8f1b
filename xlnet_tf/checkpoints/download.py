"""A download that goes on where it stopped, within a process and across processes."""

import logging
import pathlib
import time
from http import HTTPStatus

import requests

from xlnet_tf.errors import XLNetError
from xlnet_tf.progress import progress_bar

_log = logging.getLogger(__name__)

PAUSES = (1, 2, 4)
"""Seconds before each further attempt. An attempt that gets further starts the count again."""

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16


class Download:
    """The bytes of `url` that have arrived in `path`, and the version that they are of.

    `instead` says what to do if the server refuses, as it would the next time too.
    """

    def __init__(self, url: str, path: str, instead: str) -> None:
        self.url, self._instead = url, instead
        self._file = pathlib.Path(path)
        self._etag = pathlib.Path(f"{path}.etag")

    def finish(self) -> None:
        """Fetches all that is missing. After an error, what has arrived is kept."""
        pauses, furthest = iter(PAUSES), self._arrived()
        while reason := self._attempt():
            if self._arrived() > furthest:
                pauses, furthest = iter(PAUSES), self._arrived()
            if (pause := next(pauses, None)) is None:
                raise XLNetError(
                    f"Cannot download {self.url}: {reason}. Run again to go on where it stopped, "
                    "or fetch the file in another way and give its path."
                )
            _log.info("The download stopped: %s. Trying again.", reason)
            time.sleep(pause)

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)
        self._etag.unlink(missing_ok=True)

    def _arrived(self) -> int:
        return self._file.stat().st_size if self._file.exists() else 0

    def _attempt(self) -> str | None:
        """Returns None once the file is whole, and otherwise a reason that may pass."""
        headers = {"Accept-Encoding": "identity"}
        if self._arrived() and self._etag.exists():
            # If the file has changed since, the server sends all of it.
            headers |= {"Range": f"bytes={self._arrived()}-", "If-Range": self._etag.read_text()}
        try:
            with requests.get(
                self.url, headers=headers, stream=True, timeout=_TIMEOUT_SECONDS
            ) as response:
                return self._receive(response)
        except requests.RequestException as error:
            return f"the connection failed ({type(error).__name__})"

    def _receive(self, response: requests.Response) -> str | None:
        status = response.status_code
        answer = f"the server answered {status} {response.reason}"
        if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return None  # All of it had arrived.
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            return answer
        if not response.ok:
            raise XLNetError(f"Cannot download {self.url}: {answer}. {self._instead}")
        if status != HTTPStatus.PARTIAL_CONTENT:
            self.remove()
            if etag := response.headers.get("ETag"):
                self._etag.write_text(etag)
        start, length = self._arrived(), int(response.headers.get("Content-Length", 0))
        total = start + length if length else None
        with (
            progress_bar(
                "Downloading", initial=start, total=total, unit="B", unit_scale=True
            ) as bar,
            self._file.open("ab") as out,
        ):
            for chunk in response.iter_content(_CHUNK_BYTES):
                bar.update(out.write(chunk))
        return "the connection closed early" if total and self._arrived() < total else None
