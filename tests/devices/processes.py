"""Commands in processes of their own: alone, or as two workers on loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time

from tests.support import ROOT

PATIENCE_SECONDS = 400

_RUN_ALL = """
import json, sys
from run_scripts.__main__ import main
for arguments in json.loads(sys.argv[1]):
    if status := main(arguments):
        sys.exit(status)
"""


@contextlib.contextmanager
def running(command_lines, workers=1, prelude="", stderr=None):
    """Yields processes that each run all of `command_lines`, and ends any that are left."""
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", prelude + _RUN_ALL, json.dumps(command_lines)],
            cwd=ROOT,
            stderr=stderr,
            env=os.environ | variables | {"PYTHONPATH": str(ROOT)},
        )
        for variables in (_cluster(workers) if workers > 1 else [{}])
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def statuses(processes):
    return [process.wait(PATIENCE_SECONDS) for process in processes]


def wait_until(condition, processes):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        assert all(process.poll() is None for process in processes)
        time.sleep(0.001)


def _cluster(workers):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(workers)
        ]
        cluster = {"worker": [f"localhost:{server.getsockname()[1]}" for server in servers]}
    return [
        {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})}
        for index in range(workers)
    ]
