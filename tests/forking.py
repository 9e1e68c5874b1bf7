"""Runs Python scripts in forks of one process that has imported JAX, which saves seconds on each.

    python forking.py SOCKET                 Serves, until its standard input closes.
    python -S forking.py SOCKET SCRIPT ...   As `python SCRIPT ...`, with our streams and folder.

The server starts no back end and no thread, so it is safe to fork. JAX reads its own environment
variables when it is imported, so a test that changes any but the number of devices must start a
process of its own.
"""

import json
import os
import socket
import sys

PRELOADED = (
    *("smd_jax.api.pair_model", "smd_jax.api.untrained", "smd_jax.training.fitting"),
    *("scipy.optimize", "scipy.sparse", "sklearn.linear_model", "tokenizers", "matplotlib.figure"),
)


def serve(listener):
    """Returns only in a fork, with the command that it is to run."""
    import gc
    import importlib
    import select

    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            _, streams, *_ = socket.recv_fds(connection, 1, 3)
            request = json.loads(connection.makefile().readline())
            if child := os.fork():
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                connection.sendall(bytes([status % 256]))
                os._exit(0)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
            os.chdir(request["folder"])
            os.environ.clear()
            os.environ.update(request["environment"])
            devices = int(os.environ.get("JAX_NUM_CPU_DEVICES", -1))
            sys.modules["jax"].config.update("jax_num_cpu_devices", devices)
            return request["command"]
        connection.close()
    sys.exit()


def run(script):
    """Ends as Python does, but does not free every module, which takes longer than most scripts."""
    import atexit
    import runpy

    sys.path[0], status = os.path.dirname(script), 0
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as stop:
        status = stop.code or 0
    if isinstance(status, str):
        print(status, file=sys.stderr)
        status = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def ask(address, command):
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], [0, 1, 2])
        request = {"command": command, "folder": os.getcwd(), "environment": dict(os.environ)}
        server.sendall(json.dumps(request).encode() + b"\n")
        return server.recv(1)[0]


if __name__ == "__main__":
    if sys.argv[2:]:
        sys.exit(ask(sys.argv[1], sys.argv[2:]))
    with socket.create_server(sys.argv[1], family=socket.AF_UNIX) as listener:
        print(flush=True)  # It is listening.
        sys.argv = serve(listener)
    run(sys.argv[0])
