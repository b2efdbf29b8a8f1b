"""The authors' two releases, downloaded by name."""

import dataclasses
import hashlib
import logging
import os

from xlnet_tf import files
from xlnet_tf.checkpoints import archive, cache
from xlnet_tf.checkpoints.download import Download
from xlnet_tf.checkpoints.folder import CONFIG_FILES, VOCABULARY_FILE
from xlnet_tf.errors import XLNetError

_log = logging.getLogger(__name__)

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
    return release.weights_sha256 in (None, _sha256(os.path.join(folder, _WEIGHTS)))


def _sha256(path: str) -> str:
    digest = hashlib.sha256()
    with files.reading(path) as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
