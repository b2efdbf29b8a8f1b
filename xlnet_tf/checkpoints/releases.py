"""The authors' two releases, and the download that fetches one by its name."""

import dataclasses
import hashlib
import logging
import os
import pathlib
import time
from http import HTTPStatus

import requests

from xlnet_tf.checkpoints import archive, cache
from xlnet_tf.checkpoints.folder import CONFIG_FILES, VOCABULARY_FILE
from xlnet_tf.errors import XLNetError
from xlnet_tf.progress import progress_bar

_log = logging.getLogger(__name__)

PAUSES = (1, 2, 4)
"""Seconds before each further attempt. An attempt that gets further starts the count again."""

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_PUBLISHED_AT = "https://storage.googleapis.com/xlnet/released_models"
_WEIGHTS = "xlnet_model.ckpt.data-00000-of-00001"
_CONTENT = (CONFIG_FILES[0], VOCABULARY_FILE, "xlnet_model.ckpt.index", _WEIGHTS)


@dataclasses.dataclass(frozen=True)
class Release:
    url: str
    weights_sha256: str | None = None
    """Where none is known, the zip's checksums and the checkpoint's own are the only check."""


RELEASES = {
    "xlnet-base-cased": Release(
        f"{_PUBLISHED_AT}/cased_L-12_H-768_A-12.zip",
        "008eb47dc7cffeb3d69203151b49fafa5dd2770afe9d76b366a035934a1caba7",
    ),
    "xlnet-large-cased": Release(f"{_PUBLISHED_AT}/cased_L-24_H-1024_A-16.zip"),
}


def release_folder(name: str) -> str:
    """Returns the release's folder in the cache, after downloading it if need be."""
    return cache.cached(name, lambda folder: _fetch(name, folder))


def _fetch(name: str, folder: str) -> None:
    release, zip_path = RELEASES[name], cache.entry_path(f"{name}.zip")
    _log.info("Downloading %s into %s.", name, cache.cache_folder())
    instead = f"Hugging Face has a copy: give hf://xlnet/{name} in place of {name}."
    download = Download(release.url, zip_path, instead)
    download.finish()
    try:
        archive.unpack(zip_path, folder)
        if not _is_release(release, folder):
            raise XLNetError("Its files are not the published ones.")
    except XLNetError as error:
        download.remove()
        raise XLNetError(
            f"What came from {release.url} is damaged, and has been removed. "
            "Run again to download it anew."
        ) from error
    download.remove()  # Not after a full disk or an interrupt, which leave the download good.


def _is_release(release: Release, folder: str) -> bool:
    if not set(_CONTENT) <= set(os.listdir(folder)):
        return False
    with open(os.path.join(folder, _WEIGHTS), "rb") as weights:
        return release.weights_sha256 in (None, hashlib.file_digest(weights, "sha256").hexdigest())


class Download:
    """The bytes of `url` that have arrived in `path`, and the version that they are of.

    It goes on where it stopped, within a process and across processes. `instead` says what to do
    if the server refuses, as it would the next time too.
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
