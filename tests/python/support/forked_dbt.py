"""dbt's own command line without its imports: a process that has made them forks for each command."""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path

_IN_A_RUN = ("landing", "matching", "learned", "resolution", "entities", "screening", "graph", "lineage")
_idle = []


def dbt(args, cwd, env):
    """As `subprocess.run(["dbt", *args], …)` with its output captured."""
    server = _idle.pop() if _idle else _start(env)
    print(json.dumps([args, str(cwd), env]), file=server.stdin, flush=True)
    result = subprocess.CompletedProcess(args, *json.loads(server.stdout.readline()))
    _idle.append(server)
    return result


def _start(env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, __file__], env=env, text=True, **pipes)
    atexit.register(server.communicate)
    return server


def import_library():
    import fincrime_graph

    for module in pkgutil.walk_packages(fincrime_graph.__path__, "fincrime_graph."):
        if module.name.count(".") > 1 and set(module.name.split(".")[1:3]) & set(_IN_A_RUN):
            importlib.import_module(module.name)
    importlib.import_module("fincrime_graph.dbt_plugin")


def _command(args, cwd, env, outputs):
    from dbt.cli.main import cli

    for number, file in enumerate(outputs, start=1):
        os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["dbt", *args]
    cli(args, prog_name="dbt")


def _serve():
    from dbt.cli.main import dbtRunner
    from dbt_common.tests import enable_test_caching

    import_library()
    # dbt then keeps the syntax trees of macros, by their text.
    enable_test_caching()
    with tempfile.TemporaryDirectory() as scratch:
        root = str(Path(__file__).parents[3])
        places = [
            "--project-dir",
            root,
            "--profiles-dir",
            root,
            "--target-path",
            scratch,
            "--log-path",
            scratch,
        ]
        # The static parser would start threads, which a forked process then waits for in vain.
        assert dbtRunner().invoke(["parse", "--no-static-parser", "--log-level", "none", *places]).success
    gc.freeze()
    for line in sys.stdin:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            child = get_context("fork").Process(target=_command, args=(*json.loads(line), (out, err)))
            child.start()
            child.join()
            out.seek(0)
            err.seek(0)
            print(json.dumps([child.exitcode, out.read(), err.read()]), flush=True)


if __name__ == "__main__":
    _serve()
