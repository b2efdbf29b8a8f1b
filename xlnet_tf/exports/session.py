"""An export loaded as the server loads it: into a Session, without any Python object."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from xlnet_tf import files
from xlnet_tf.exports.request import Arrays, Request


class LoadedExport:
    """Answers requests. `meta_graph` holds the export's ops and signatures."""

    def __init__(self, session: Any, meta_graph: Any) -> None:
        self._session = session
        self.meta_graph = meta_graph

    def __call__(self, request: Request) -> Arrays:
        signature = self.meta_graph.signature_def[request.signature]
        feeds = {signature.inputs[name].name: array for name, array in request.inputs.items()}
        return self._session.run({name: t.name for name, t in signature.outputs.items()}, feeds)


@contextlib.contextmanager
def load_export(version: files.Path) -> Iterator[LoadedExport]:
    """Loads an export on the CPU. One that reads text needs `text.graph` imported, for its ops."""
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    with contextlib.closing(tf.compat.v1.Session(graph=tf.Graph(), config=config)) as session:
        tags = [tf.saved_model.SERVING]
        yield LoadedExport(
            session, tf.compat.v1.saved_model.load(session, tags, os.fspath(version))
        )
