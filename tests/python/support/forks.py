"""`dbt` and `fcg` without their start-up: a server that has imported them forks for each command.

As a script this is the client, which hands its arguments, environment and open files to the fork and ends as it did.
"""

import json
import os
import socket
import sys

_server = []


def command(program):
    """The start of a command line that does what `dbt` or `fcg` does."""
    if not _server:
        _server.append(_start())
    return client(_server[0], program)


def client(address, program):
    return [sys.executable, "-I", "-S", __file__, address, program]


def _start():
    import atexit
    import subprocess
    from pathlib import Path

    env = {name: value for name, value in os.environ.items() if not name.startswith(("DBT_", "FCG_"))}
    # A fork ends without telling the server's tracker of dbt's semaphores, which it then removes itself.
    env["PYTHONWARNINGS"] = "ignore:resource_tracker"
    script = Path(__file__).with_name("fork_server.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, script], env=env, text=True, **pipes)
    atexit.register(server.communicate)
    address = server.stdout.readline().strip()
    assert address, "The fork server did not start."
    return address


def _ask(address, *args):
    files = [number for number in range(256) if _is_open(number)]
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], files)
        server.sendall(json.dumps([args, os.path.realpath("."), dict(os.environ)]).encode() + b"\n")
        status = int(server.recv(16))
    if status < 0:
        os.kill(os.getpid(), -status)
    return status


def _is_open(number):
    try:
        return bool(os.fstat(number))
    except OSError:
        return False


if __name__ == "__main__":
    sys.exit(_ask(*sys.argv[1:]))
