"""The server of forks.py. A project that is the shipped one but for its seeds' rows is not parsed again."""

import atexit
import gc
import hashlib
import importlib
import json
import marshal
import os
import pkgutil
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
from fnmatch import fnmatch
from pathlib import Path

from dbt.cli.main import cli, dbtRunner
from dbt_common.clients.jinja import MacroFuzzEnvironment
from dbt_common.tests import enable_test_caching

import fincrime_graph
import forks
from fincrime_graph import dbt_process

ROOT = Path(__file__).parents[3]
# These import extras, which take long, start threads, or must be set up first.
_NOT_IMPORTED = {"cypher", "fraud", "stream", "workbench", "rdf", "sparql", "postgres", "spark", "main"}
_PARSED = ("*.yml", "models/**/*.*", "macros/**/*.*", "tests/data/**/*.*", "seeds/**/*.*", "dbt_packages/*")


def _import_library():
    for module in pkgutil.walk_packages(fincrime_graph.__path__, "fincrime_graph."):
        if not _NOT_IMPORTED & set(module.name.replace("_", ".").split(".")):
            importlib.import_module(module.name)


def _as_parsed(root):
    files = [file for pattern in _PARSED for file in root.glob(pattern) if file.name[0] != "."]
    return {
        file.relative_to(root): file.suffix in (".sql", ".py", ".yml") and file.read_bytes()
        for file in files
        if file.suffix != ".pyc"
    }


def _share_compiled_templates(folder):
    compile_anew = MacroFuzzEnvironment.compile

    def compile_once(self, source, *args, **options):
        file = folder / hashlib.sha1(f"{type(self)}{source!r}{args}{options}".encode()).hexdigest()
        if not file.exists():
            own = file.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
            own.write_bytes(marshal.dumps(compile_anew(self, source, *args, **options)))
            own.replace(file)
        return marshal.loads(file.read_bytes())

    MacroFuzzEnvironment.compile = compile_once


def _parse(scratch):
    # dbt then keeps the syntax trees of macros, by their text.
    enable_test_caching()
    places = {"project-dir": ROOT, "profiles-dir": ROOT, "target-path": scratch, "log-path": scratch}
    options = [f"--{name}={value}" for name, value in places.items()]
    # The static parser would start threads, which a forked process then waits for in vain.
    parsed = dbtRunner().invoke(["parse", "--no-static-parser", "--log-level=none", *options])
    assert parsed.success, parsed.exception
    return parsed.result


def _die_at(patterns, seconds):
    """That long after file operations have matched each pattern in turn."""

    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        if not (patterns and event.startswith(("open", "os.re"))):
            return
        if fnmatch(f"{event} {arguments[0]}", patterns[0]):
            patterns.pop(0)
            if not patterns:
                threading.Timer(seconds, die).start() if seconds else die()

    sys.addaudithook(watch)


def _run(program, args, manifest, shipped):
    sys.argv = [program, *args]
    if program == "fcg":
        return importlib.import_module("fincrime_graph.cli").main()
    if "DIE_AT" in os.environ:
        _die_at(*json.loads(os.environ["DIE_AT"]))
    known = args[0] in ("run", "build", "test") and "ALWAYS_PARSE" not in os.environ
    if known and _as_parsed(Path()) == shipped:
        return cli(args, prog_name="dbt", obj={"manifest": manifest})
    return cli(args, prog_name="dbt")


def _become(connection, *parsed):
    """Runs one command as the client would have, and never returns."""
    _, received, _, _ = socket.recv_fds(connection, 1, 256)
    (program, *args), folder, env = json.loads(connection.makefile().readline())
    if child := os.fork():
        for file in received:
            os.close(file)
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os._exit(0)
    status = 0
    atexit._clear()
    try:
        # Any further files are locks, which need only stay open.
        for number, file in enumerate(received[:3]):
            os.dup2(file, number)
            os.close(file)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(env)
        _run(program, args, *parsed)
    except SystemExit as end:
        status = end.code or 0
    except BaseException:
        status = 1
        traceback.print_exc()
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        os._exit(status)


def _serve(scratch):
    address = str(scratch / "socket")
    _import_library()
    _share_compiled_templates(scratch)
    parsed = _parse(scratch), _as_parsed(ROOT)
    dbt_process._DBT = forks.client(address, "dbt")
    gc.freeze()
    gc.set_threshold(100_000)
    with socket.create_server(address, family=socket.AF_UNIX) as server:
        print(address, flush=True)
        keepers = []
        while server in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as connection:
                if not (keeper := os.fork()):
                    _become(connection, *parsed)
            keepers = [each for each in [*keepers, keeper] if not os.waitpid(each, os.WNOHANG)[0]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        _serve(Path(folder))
