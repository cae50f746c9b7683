"""The program behind `warm_workers`: it imports JAX once, and forks a worker for each request.

It must never start a JAX backend, whose threads a fork would lose.
"""

import gc
import importlib
import os
import sys
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from graphtool.support import isolation

PRELOADED = ["graphtool.exporters.jax.export", "graphtool.exporters.python.target"]


def become_worker(streams, arguments, environment, folder):
    os.setsid()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = arguments
    isolation._serve()


def serve(tests):
    for name in PRELOADED:
        importlib.import_module(name)
    # A collection in a worker would otherwise copy every page of the server.
    gc.freeze()
    while (request := tests.recv()) is not None:
        action, *details = request
        if action == "wait":
            tests.send(os.waitstatus_to_exitcode(os.waitpid(*details, 0)[1]))
            continue
        streams = [recv_handle(tests) for _ in range(3)]
        pid = os.fork()
        if pid == 0:
            tests.close()
            become_worker(streams, *details)
        for stream in streams:
            os.close(stream)
        tests.send(pid)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
    os._exit(0)
