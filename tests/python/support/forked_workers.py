"""`fcg stream run` without its imports: a process that has made them forks for each worker."""

import atexit
import gc
import json
import os
import subprocess
import sys
import traceback
from functools import cache


def start(args, cwd, env, log):
    """Returns the worker's process id, which no other process gets before the tests end."""
    return _ask("start", args, str(cwd), env, str(log))


def state(pid):
    """None while it runs, then "stopped" or its exit status, which is negative after a signal."""
    return _ask("state", pid)


def _ask(*order):
    print(json.dumps(order), file=_server().stdin, flush=True)
    return json.loads(_server().stdout.readline())


@cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, __file__], text=True, **pipes)
    atexit.register(server.communicate)
    return server


def _start(args, cwd, env, log):
    from fincrime_graph.cli import main

    if pid := os.fork():
        return pid
    try:
        for number in (1, 2):
            os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), number)
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        sys.argv = ["fcg", *args]
        main()
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
        os._exit(int(bool(end.code)))
    except BaseException:
        traceback.print_exc()
        os._exit(2)
    os._exit(0)


def _state(pid):
    if not (found := os.waitid(os.P_PID, pid, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT)):
        return None
    return {os.CLD_STOPPED: "stopped", os.CLD_EXITED: found.si_status}.get(found.si_code, -found.si_status)


def _serve():
    import fincrime_graph.cli.stream_run
    import fincrime_graph.detect.monitoring.reading  # noqa: F401
    from fincrime_graph.detect.stream import broker, worker

    # So long does a worker wait, when it is stopped during an outage.
    worker.STOP_SECONDS = broker.CLOSE_SECONDS = 1
    gc.freeze()
    for line in sys.stdin:
        name, *given = json.loads(line)
        print(json.dumps({"start": _start, "state": _state}[name](*given)), flush=True)


if __name__ == "__main__":
    _serve()
