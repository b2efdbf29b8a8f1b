"""Answers requests as the server does, through a Session. It imports nothing of this project.

    python session_loader.py REQUESTS.pickle ANSWERS.pickle

REQUESTS lists (export, whether it reads text, [(signature, inputs), ...]).
"""

import importlib
import pickle
import sys
from pathlib import Path

import tensorflow.compat.v1 as tf


def answers(export, reads_text, requests):
    if reads_text:
        importlib.import_module("tensorflow_text")  # Stands for the ops that the server links.
    assert reads_text == ("tensorflow_text" in sys.modules)
    with tf.Session(graph=tf.Graph()) as session:
        signatures = tf.saved_model.load(session, ["serve"], export).signature_def
        return [
            session.run(
                {name: tensor.name for name, tensor in signatures[key].outputs.items()},
                {signatures[key].inputs[name].name: array for name, array in inputs.items()},
            )
            for key, inputs in requests
        ]


if __name__ == "__main__":
    found = [answers(*job) for job in pickle.loads(Path(sys.argv[1]).read_bytes())]
    assert "xlnet_tf" not in sys.modules
    Path(sys.argv[2]).write_bytes(pickle.dumps((tf.__version__, found)))
