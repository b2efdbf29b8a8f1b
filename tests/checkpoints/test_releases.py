import hashlib
import http.server
import threading
from unittest import mock

import pytest

from tests.checkpoints.support import assert_same_weights, entries
from xlnet_tf.checkpoints import archive, releases
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.errors import XLNetError

NAME = "xlnet-base-cased"


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves `server.content` with ranges, after the mishaps of `server.script`.

    A mishap is a status, or the share of the whole file after which the connection drops.
    """

    def do_GET(self):
        server, content = self.server, self.server.content
        mishap = server.script.pop(0) if server.script else 1.0
        etag = f'"{hashlib.sha256(content).hexdigest()}"'
        resumes = server.has_ranges and self.headers["If-Range"] == etag
        start = int(self.headers["Range"].strip("bytes=-")) if resumes else 0
        server.starts.append(start)
        if isinstance(mishap, int) or start >= len(content):
            self.send_error(mishap if isinstance(mishap, int) else 416)
            return
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        self.wfile.write(content[start : int(mishap * len(content))])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(release, release_zip, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.has_ranges = release_zip.read_bytes(), True
        server.script, server.starts = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/release.zip"
        weights = (release / "xlnet_model.ckpt.data-00000-of-00001").read_bytes()
        published = releases.Release(server.url, hashlib.sha256(weights).hexdigest())
        monkeypatch.setitem(releases.RELEASES, NAME, published)
        monkeypatch.setattr(releases, "PAUSES", (0, 0))
        monkeypatch.setattr(releases, "_CHUNK_BYTES", 1024)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def leftovers(cache):
    return [path.name for path in cache.glob("*/*.zip*")]


def test_a_release_is_downloaded_once(server, release, cache):
    assert_same_weights(NAME, release)
    assert locate(NAME).folder.startswith(str(cache))
    assert server.starts == [0]
    assert (entries(cache), leftovers(cache)) == ([NAME], [])


def test_a_dropped_connection_goes_on_where_it_stopped(server, release):
    server.script = [0.2, 503, 0.4, 429, 0.6, 0.8]
    assert_same_weights(NAME, release)
    shares = [start / len(server.content) for start in server.starts]
    assert shares == pytest.approx([0, 0.2, 0.2, 0.4, 0.4, 0.6, 0.8], abs=0.01)


def test_the_bar_counts_every_byte_once(server):
    server.script = [0.5]
    with mock.patch.object(releases, "progress_bar") as bar:
        locate(NAME)
    assert [(call.kwargs["initial"], call.kwargs["total"]) for call in bar.call_args_list] == [
        (start, len(server.content)) for start in server.starts
    ]
    updates = bar.return_value.__enter__.return_value.update.call_args_list
    assert sum(call.args[0] for call in updates) == len(server.content)


@pytest.fixture
def _half_downloaded(server, cache):
    server.script = [0.5, 503, 503]
    with pytest.raises(XLNetError, match=r"Cannot download .* 503 .* Run again"):
        locate(NAME)
    assert not entries(cache)


@pytest.mark.usefixtures("_half_downloaded")
def test_the_next_run_goes_on_with_a_failed_download(server, release):
    assert_same_weights(NAME, release)
    assert server.starts[-1] / len(server.content) == pytest.approx(0.5, abs=0.01)


@pytest.mark.usefixtures("_half_downloaded")
@pytest.mark.parametrize("change", ["no ranges", "another file"])
def test_it_starts_again_where_it_cannot_go_on(server, release, change):
    if change == "no ranges":
        server.has_ranges = False
    else:
        server.content = b"a zip may start with anything" + server.content
    assert_same_weights(NAME, release)
    assert server.starts[-1] == 0


def test_an_interrupt_while_unpacking_keeps_the_download(server, release, cache):
    interrupt = mock.patch.object(archive, "unpack", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        locate(NAME)
    assert not entries(cache)
    assert_same_weights(NAME, release)
    assert server.starts == [0, len(server.content)]


@pytest.mark.parametrize("fault", ["a changed byte", "a login page", "other weights"])
def test_a_bad_download_is_refused_and_removed(server, release, cache, fault):
    good, published = server.content, releases.RELEASES[NAME]
    middle = len(good) // 2
    if fault == "a changed byte":
        server.content = good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :]
    elif fault == "a login page":
        server.content = b"<html>Please log in</html>"
    releases.RELEASES[NAME] = releases.Release(server.url, "00" if "weights" in fault else None)
    with pytest.raises(XLNetError, match="is damaged, and has been removed"):
        locate(NAME)
    assert (entries(cache), leftovers(cache)) == ([], [])
    server.content, releases.RELEASES[NAME] = good, published
    assert_same_weights(NAME, release)


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_is_not_tried_again_and_names_the_hubs_copy(server, status):
    server.script = [status]
    with pytest.raises(XLNetError, match=f"Cannot download {server.url}: .* {status}") as error:
        locate(NAME)
    assert f"give hf://xlnet/{NAME}" in str(error.value)
    assert "again" not in str(error.value)
    assert server.starts == [0]


def test_a_server_that_sends_nothing_is_given_up(server):
    server.script = [0.0] * 5
    with pytest.raises(XLNetError, match="the connection failed"):
        locate(NAME)
    assert len(server.starts) == 3
