"""Real dbt runs without dbt's start-up: a process that has imported and parsed the project forks for each."""

import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager
from fnmatch import fnmatch

from forked_dbt import import_library


class WarmDbt:
    def __init__(self, server):
        self._server = server

    def start(self, day, env=None, kill=None, **variables):
        """`kill` is (patterns, seconds): die that long after file operations have matched each pattern in turn."""
        order = {"variables": {"business_date": str(day), **variables}, "env": env or {}, "kill": kill}
        print(json.dumps(order), file=self._server.stdin, flush=True)

    def wait(self):
        """The run's exit status, which is -9 if it was killed, and what it printed."""
        return json.loads(self._server.stdout.readline())

    def run(self, day, env=None, **variables):
        self.start(day, env, **variables)
        status, output = self.wait()
        assert status == 0, output
        return output

    def as_dbt_run(self, project, variables, progress, env, pass_fds):
        """Stands in for `dbt_process.dbt_run`, on this project's own files."""
        self.start(variables["business_date"], env, **variables)
        status, output = self.wait()
        return [output] if status else []


@contextmanager
def warm_dbt(project):
    """Seeds may be edited between its runs. Models and macros may not."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, __file__], cwd=project.root, env=project.env, text=True, **pipes
    ) as server:
        yield WarmDbt(server)


def _arm(patterns, seconds):
    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        if (
            patterns
            and event.startswith(("open", "os.re"))
            and fnmatch(f"{event} {arguments[0]}", patterns[0])
        ):
            patterns.pop(0)
            if not patterns:
                threading.Timer(seconds, die).start() if seconds else die()

    sys.addaudithook(watch)


def _run(runner, order, output):
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.update(order["env"])
    if order["kill"]:
        _arm(*order["kill"])
    result = runner.invoke(["run", "--vars", json.dumps(order["variables"]), "--log-level-file", "none"])
    sys.stdout.flush()
    return 0 if result.success else 1


def _serve():
    from dbt.cli.main import dbtRunner

    import_library()
    runner = dbtRunner(manifest=dbtRunner().invoke(["parse", "--quiet"]).result)
    for line in sys.stdin:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                os._exit(_run(runner, json.loads(line), writer))
            except BaseException:
                traceback.print_exc()
                os._exit(2)
        os.close(writer)
        with os.fdopen(reader) as pipe:
            output = pipe.read()
        print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output]), flush=True)


if __name__ == "__main__":
    _serve()
